"""What a run asks of its workers, wherever they are."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol


class Pool(Protocol):
    @property
    def size(self) -> int: ...

    def deliver(self, problem: Any, matrix_path: Path) -> None:
        """Make the problem known to the workers, in place of any earlier one."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Run `function(cache, *arguments)` on a worker."""

    def abandon(self) -> None:
        """Stop whatever is running. The pool stays usable."""

    def close(self) -> None: ...


def result_or_none[Value](future: Future[Value]) -> Value | None:
    """None for a job that failed or is not done. One that has not started never will."""
    if future.cancel() or not future.done() or future.exception():
        return None
    return future.result()
