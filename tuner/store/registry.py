"""The registered model: its versions, and moving `@champion` and `@single`."""

import json
from typing import Any

from tuner.errors import TunerError
from tuner.store import descriptions, entries, tags
from tuner.store.client import MlflowClient, MlflowException, all_pages, connect, is_absent
from tuner.store.home import Mirrored, Run, StudyFolder
from tuner.store.logged_models import Logged
from tuner.store.outages import asking_mlflow
from tuner.store.uris import is_unity_catalog


def registered_model(client: MlflowClient, name: str) -> Any:
    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if is_absent(error):
            return None
        raise


def versions_of(client: MlflowClient, name: str) -> list[Any]:
    """Oldest first."""
    versions = sorted(all_pages(client.search_model_versions, f"name = '{name}'"), key=lambda each: int(each.version))
    if is_unity_catalog():  # its search leaves out the tags
        return [client.get_model_version(name, version.version) for version in versions]
    return versions


def run_key_of(version: Any) -> str:
    return tags.version_tag(version.tags, tags.RUN)


def is_made_by_tuner(client: MlflowClient, model: Any) -> bool:
    """Format 1 tagged only the versions."""
    return tags.MADE_BY_TUNER in model.tags or any(map(run_key_of, versions_of(client, model.name)[:1]))


def _aliased(client: MlflowClient, model: Any, alias: str) -> Any:
    return client.get_model_version(model.name, model.aliases[alias]) if alias in model.aliases else None


def look_up(name: str, alias: str) -> tuple[bool, tuple[str, dict[str, str]] | None]:
    """Whether the model is registered, and the aliased version with its tags."""
    with asking_mlflow():
        client = connect()
        model = registered_model(client, name)
        version = model and _aliased(client, model, alias)
        return model is not None, version and (str(version.version), version.tags)


def register(client: MlflowClient, study: StudyFolder, run: Run, mirrored: Mirrored, logged: dict[str, Logged]) -> None:
    """Give the run's models versions, and move the aliases if its champion has earned them. Safe to repeat."""
    _claim(client, study.name)
    existing = versions_of(client, study.name)
    same_model = [version for version in existing if run_key_of(version) == run.outcome.get("same_model_as")]
    own = [version for version in existing if run_key_of(version) == run.key and version.run_id == mirrored.run_id]
    made = {tags.role_of(version.tags): str(version.version) for version in same_model or own}
    for role, model in logged.items():
        if role not in made:
            marks = {tags.version_key(tags.RUN): run.key}
            if role == "single":
                marks[tags.version_key(tags.ROLE)] = role
            created = client.create_model_version(
                study.name, model.source, mirrored.run_id, marks, model_id=model.model_id
            )
            made[role] = str(created.version)
            if model.model_id:  # by which the Models tab links to the version
                link = json.dumps([{"name": study.name, "version": made[role]}])
                client.set_logged_model_tags(model.model_id, {"mlflow.modelVersions": link})
    versions = {"champion": made["champion"], "single": made.get("single", made["champion"])}
    client.set_model_version_tag(
        study.name, versions["champion"], tags.version_key(tags.SINGLE_VERSION), versions["single"]
    )

    reigning = _aliased(client, client.get_registered_model(study.name), "champion")
    reigning_key = run_key_of(reigning) if reigning else None
    if mirrored.is_restoring:  # the alias goes back to where it was, whatever moved it there
        moves = study.remembered_champion() == run.key and reigning_key in (None, run.key)
    else:
        moves = mirrored.promoted = run.takes_alias_from(reigning_key)
    if moves:
        _move_aliases(client, study, versions["champion"])
    mirrored.versions, mirrored.is_restoring = versions, False


def describe_versions(client: MlflowClient, run: Run, versions: dict[str, str], facts: dict[str, Any]) -> None:
    """`facts` is the run's summary. A version that an earlier run made keeps that run's words."""
    if not facts["is_new_model"] or not versions:
        return
    for role in run.outcome["models"]:
        name, version, holdout = facts["name"], versions[role], entries.metric_key(run, "holdout")
        try:
            client.update_model_version(name, version, descriptions.of_version(facts, role, version))
        except MlflowException as error:
            if is_absent(error):  # someone deleted it
                continue
            raise
        if (score := entries.scores_of(run, role).get(holdout)) is not None:
            client.set_model_version_tag(name, version, tags.version_key(holdout), f"{score:.5g}")


def _claim(client: MlflowClient, name: str) -> None:
    model = registered_model(client, name)
    if model is None:
        try:
            client.create_registered_model(name, {tags.MADE_BY_TUNER: name}, descriptions.of_registered_model(name))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            _claim(client, name)
    elif not is_made_by_tuner(client, model):
        raise TunerError(f"The registered model {name!r} is someone else's. Tune under another `name`")
    elif tags.MADE_BY_TUNER not in model.tags:
        client.set_registered_model_tag(name, tags.MADE_BY_TUNER, name)


def _move_aliases(client: MlflowClient, study: StudyFolder, version: str) -> None:
    marks = client.get_model_version(study.name, version).tags
    client.set_registered_model_alias(study.name, "single", tags.version_tag(marks, tags.SINGLE_VERSION) or version)
    client.set_registered_model_alias(study.name, "champion", version)
    study.remember_champion(tags.version_tag(marks, tags.RUN))


def promote(study: StudyFolder, version: str) -> None:
    with asking_mlflow():
        client = connect()
        model = registered_model(client, study.name)
        if model is not None and not is_made_by_tuner(client, model):
            raise TunerError(f"tuner did not make the registered model {study.name!r}, and leaves it alone.")
        if model is None or version not in [str(each.version) for each in versions_of(client, study.name)]:
            raise TunerError(
                f"The model {study.name!r} has no version {version}. `tuner show {study.name}` lists them, and "
                "`tuner sync` registers any that MLflow lacks."
            )
        _move_aliases(client, study, version)
