"""Signs that a study answers another question than its user meant. Each comes with the settings that would mend it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.data.audit import likely_missing_code
from tuner.data.dataset import Dataset
from tuner.data.findings import Finding

_OF_ONE_CLASS = ("f1", "average_precision")
_CLEAR_MAJORITY = 0.6


@dataclass(frozen=True)
class Doubt:
    finding: Finding
    changes: dict[str, Any]


def doubts(data: Dataset, metric: str, settings: dict[str, Any]) -> Iterator[Doubt]:
    name = data.target_name
    if data.task == "regression" and (code := likely_missing_code(data.target)) is not None:
        message = (
            f"{np.mean(data.target == code):.1%} of {name!r} is exactly {code:g}, far from its other values. If that "
            "means missing, the model and its score are wrong: list it in `missing_values`."
        )
        changes = {"missing_values": [*settings["missing_values"], f"{code:g}"]}
        yield Doubt(Finding("missing_code", [name], message), changes)
    is_by_default = data.task == "binary" and metric in _OF_ONE_CLASS and settings["positive_class"] is None
    if is_by_default and data.classes and (share := np.mean(data.target == data.positive)) > _CLEAR_MAJORITY:
        common, rare = data.classes[data.positive], data.classes[1 - data.positive]
        message = (
            f"{metric} is measured for {common!r}, which has {share:.0%} of the rows, so it says little about "
            f"finding {rare!r}. If that is the class of interest, make it the `positive_class`."
        )
        yield Doubt(Finding("positive_class", [name], message), {"positive_class": rare})
