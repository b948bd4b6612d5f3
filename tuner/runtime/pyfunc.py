"""The entry point that MLflow's pyfunc flavour calls."""

from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.exceptions import MlflowException

from .errors import TunerError
from .files import load_model
from .model import Model


class BadRowsError(MlflowException, TunerError):
    """MLflow's server shows the message of its own errors alone."""


class Served:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> Any:
        asked = params or {}
        try:
            if asked.get("probabilities") or asked.get("interval"):
                return self.model.predict_table(rows, interval=asked.get("interval") or None)
            return self.model.predict(rows)
        except TunerError as error:
            raise BadRowsError.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Model:
        return self.model


def _pass_rows_unchanged() -> None:
    """For this runtime's models alone, which check their own columns.

    Enforcing an input schema, MLflow would drop a column whose name differs by a space, refuse arrays, and copy every
    cell. It has no switch for that. If its function is gone, models still score rows that have the exact names.
    """
    enforce = getattr(mlflow.pyfunc, "_validate_prediction_input", None)
    if enforce is None:
        return

    def validate(rows: Any, params: Any, input_schema: Any, *others: Any, **named: Any) -> Any:
        is_ours = any(isinstance(loader, str) and loader == __name__ for loader in others)
        return enforce(rows, params, None if is_ours else input_schema, *others, **named)

    vars(mlflow.pyfunc)["_validate_prediction_input"] = validate


_pass_rows_unchanged()


def _load_pyfunc(path: str) -> Served:
    return Served(load_model(Path(path)))
