"""The name that a run goes under. It never takes over another problem, or anything that tuner did not make."""

from contextlib import suppress
from itertools import count

from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.errors import TunerError
from tuner.evaluation.cards import Card
from tuner.store import experiments, registry
from tuner.store.aliases import holder_of
from tuner.store.cards import card_of, champion_held_by, quantile_of
from tuner.store.client import connect
from tuner.store.home import StudyFolder
from tuner.store.outages import UnavailableError, asking_mlflow
from tuner.store.uris import is_unity_catalog, tracking_uri

_SHARED_COLUMNS = 0.5  # of the wider table's, for two tables to count as one


def find_study(config: StudyConfig, data: Dataset, metric: str) -> StudyFolder:
    """A default name that is taken gets a suffix, and one that the user gave is refused."""
    _check_databricks_names(config)
    for number in count(1):
        study = StudyFolder(config.name or config.default_name + f"-{number}" * (number > 1))
        obstacle = _obstacle(study, config, data, quantile_of(metric, config.quantile))
        if obstacle is None:
            return study
        if config.name:
            raise TunerError(f"The name {config.name!r} belongs to {obstacle}. Choose another `name`.")
    raise AssertionError


def _check_databricks_names(config: StudyConfig) -> None:
    if tracking_uri().startswith("databricks") and not (config.experiment or "").startswith("/"):
        raise TunerError("On Databricks an experiment is a workspace path. Set `experiment`, as in /Users/me/orders.")
    if is_unity_catalog() and (config.name or "").count(".") != 2:
        raise TunerError("In Unity Catalog a model is named CATALOG.SCHEMA.MODEL. Set `name` in that form.")


def _obstacle(study: StudyFolder, config: StudyConfig, data: Dataset, quantile: float) -> str | None:
    runs = [run for run in study.runs() if run.state != "failed"]
    finished = [run for run in runs if run.state == "finished"]
    cards = [card_of(run) for run in (finished or runs)[-1:]]
    # If MLflow is away, the mirror checks ownership before it writes.
    with suppress(UnavailableError), asking_mlflow():
        client = connect()
        model = registry.registered_model(client, study.name)
        if model is not None and not registry.is_made_by_tuner(client, model):
            return "a registered model that tuner did not make"
        experiment = None if config.experiment else client.get_experiment_by_name(study.name)
        if experiment is not None and not experiments.is_made_by_tuner(client, experiment):
            return "an MLflow experiment that tuner did not make, which `experiment` can name if you want to log there"
        versions = registry.versions_of(client, study.name) if model is not None and not finished else []
        for newest in [version for version in versions if registry.run_key_of(version)][-1:]:  # a colleague's
            card = champion_held_by(study, holder_of(study, str(newest.version), newest.tags)).card
            cards += [card] if card else []
    for card in cards:
        if difference := _difference(card, data, quantile):
            return f"a study that predicts {card.target!r}{difference}, until `tuner delete` removes it"
    return None


def _difference(card: Card, data: Dataset, quantile: float) -> str | None:
    if card.target != data.target_name:
        return f", not {data.target_name!r}"
    if card.task != data.task:
        return f" as {card.task}, not {data.task}"
    if card.quantile not in (None, quantile):
        return f" at quantile {card.quantile:g}, not {quantile:g}"
    theirs, ours = set(card.columns) - {card.target}, set(data.roles) - {card.target}
    if len(theirs & ours) < _SHARED_COLUMNS * max(len(theirs), len(ours)):
        return " from other columns"
    return None
