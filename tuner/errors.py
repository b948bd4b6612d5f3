"""Errors that are the caller's to fix, and help in wording them."""

import re
import warnings

from tuner.runtime.errors import TunerError, did_you_mean

__all__ = ["TunerError", "TunerWarning", "did_you_mean", "one_line", "redact", "warn"]


class TunerWarning(UserWarning):
    """The call went on, but not as the caller would assume."""


def warn(message: str) -> None:
    # With no registry, Python shows it every time, and not only the first.
    warnings.warn_explicit(redact(message), TunerWarning, "tuner", 0)


def redact(text: str) -> str:
    """Hide the passwords and tokens of every URL in `text`."""
    text = re.sub(r"(://[^/:\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b((?:ssl)?password|passwd|pwd|token|secret)=[^&\s]*", r"\1=***", text)


def one_line(error: BaseException) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    return redact(f"{type(error).__name__}: {first_line}")[:400]
