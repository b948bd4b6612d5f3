"""What is wrong with a table's inputs and rows, and what is done about it."""

from dataclasses import dataclass, field

import numpy as np

from tuner.data.column_types import Typed
from tuner.data.findings import Finding
from tuner.data.identifiers import is_row_id
from tuner.data.leaks import joint_leak, leak_of, spells_its_label
from tuner.data.structure import Survey
from tuner.data.target import Target
from tuner.errors import TunerError

_RARE_CLASS_ROWS = 10
_FEW_ROWS = 100
_FEWEST_VALUES, _CODE_SHARE = 10, 0.005  # of a target in which a code for missing can stand out


def leaks_in(
    inputs: list[Typed], texts: list[str], target: Target, y: np.ndarray, sample: np.ndarray
) -> dict[str, str | None]:
    """By name, as `leak_of` gives them."""
    leaks, labels = {}, [str(label) for label in target.classes or []]
    for typed in inputs:
        leak = leak_of(typed, y, sample, bool(labels))
        if not leak and labels and typed.column.name in texts and spells_its_label(typed, y, sample, labels):
            leak = "near"
        leaks[typed.column.name] = leak
    return leaks


@dataclass
class Audit:
    findings: list[Finding]
    roles: dict[str, str] = field(default_factory=dict)  # of the columns that are no inputs, and at last of all

    def note(self, kind: str, columns: list[str], message: str) -> None:
        self.findings.append(Finding(kind, columns, message))

    def screened(
        self, inputs: list[Typed], leaks: dict[str, str | None], keep: list[str], texts: list[str]
    ) -> list[Typed]:
        """The inputs without row ids and copies of the target."""
        for typed in inputs:
            name = typed.column.name
            is_copy = leaks[name] == "copy"
            if name not in keep and (is_copy or (name not in texts and is_row_id(typed))):
                kind, what = ("target_leak", "a copy of the target") if is_copy else ("id_column", "a row id")
                self.note(kind, [name], f"{name!r} is {what} and was left out. To use it, list it in `keep`.")
                self.roles[name] = f"left out: {what}"
        inputs = [typed for typed in inputs if typed.column.name not in self.roles or typed.column.name in keep]
        if not inputs:
            reasons = "; ".join(f"{name!r}: {role}" for name, role in self.roles.items())
            raise TunerError(f"No column is left to predict from ({reasons}). Add inputs, or name one in `keep`.")
        return inputs

    def suspects(self, survey: Survey, alone: list[str], keep: list[str]) -> list[str]:
        """The columns that nearly give the target away, `alone` or together, unless `keep` vouches for them."""
        sets = [[name] for name in alone]
        if not alone:
            sets = [joint_leak(survey.inputs, survey.target, survey.sample, survey.is_classification)]
        for names in filter(None, sets):
            listed = ", ".join(map(repr, names))
            what = f"{listed} nearly gives" if len(names) == 1 else f"Together, {listed} give"
            if set(names) <= set(keep):
                self.note("vouched_for", names, f"{what} the target away, and `keep` says that this is no leak.")
            else:
                remedy = "`drop` what is not known before the outcome, or vouch for it with `keep`."
                self.note("target_leak", names, f"{what} the target away. {remedy}")
        return [name for names in sets for name in names if name not in keep]

    def note_rows(self, target: Target, y: np.ndarray, name: str, copies: int) -> None:
        if copies:
            message = (
                f"{copies:,} rows have the same inputs and target as another, ids aside. Such duplicates stay on one "
                "side of every split."
            )
            self.note("duplicate_rows", [], message)
        sizes = np.bincount(y, minlength=len(target.classes)).tolist() if target.classes else []
        if rare := [
            f"{label!r} ({size})"
            for label, size in zip(target.classes or [], sizes, strict=True)
            if size < _RARE_CLASS_ROWS
        ]:
            self.note(
                "rare_class", [name], f"Too few rows to learn or evaluate these classes well: {', '.join(rare[:10])}."
            )
        if len(y) < _FEW_ROWS:
            self.note(
                "few_rows", [], f"{len(y)} rows give a very uncertain score: read its interval, not only its value."
            )


def likely_missing_code(target: np.ndarray) -> float | None:
    """A frequent value such as -200 or 9999, farther from the other values than they are from each other."""
    values, counts = np.unique(target, return_counts=True)
    if len(values) < _FEWEST_VALUES:
        return None
    for end, others in ((0, values[1:]), (-1, values[:-1])):
        is_code = values[end] < 0 if end == 0 else set(f"{values[end]:.0f}") == {"9"}
        is_apart = np.abs(others - values[end]).min() > np.ptp(others)
        if is_code and is_apart and counts[end] >= max(_CODE_SHARE * len(target), 2):
            return float(values[end])
    return None
