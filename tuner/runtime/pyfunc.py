"""The entry point that MLflow's pyfunc flavour calls."""

from pathlib import Path
from typing import Any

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


def _load_pyfunc(path: str) -> Served:
    return Served(load_model(Path(path)))
