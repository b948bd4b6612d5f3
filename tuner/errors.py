"""Errors that are the caller's to fix, and help in wording them."""

import re

from tuner.runtime.errors import TunerError, did_you_mean

__all__ = ["TunerError", "did_you_mean", "one_line", "redact"]


def redact(text: str) -> str:
    """Hide the passwords and tokens of every URL in `text`."""
    text = re.sub(r"(://[^/:\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b((?:ssl)?password|passwd|pwd|token|secret)=[^&\s]*", r"\1=***", text)


def one_line(error: BaseException) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    return redact(f"{type(error).__name__}: {first_line}")[:400]
