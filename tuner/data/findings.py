from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Something about the data or the search that the user should know, and what was done about it."""

    kind: str
    columns: list[str]
    message: str
