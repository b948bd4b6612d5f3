"""The registered model: its versions, and when `@champion` and `@single` move."""

import json
from dataclasses import dataclass
from typing import Any

from tuner.errors import TunerError
from tuner.store.aliases import ROLE_TAG, RUN_TAG
from tuner.store.client import MlflowClient, connect
from tuner.store.home import Mirrored, Run, StudyFolder

# isort: split
from mlflow import MlflowException

CARD_COLUMNS = 40  # a tag's length is limited
_CARD, _SINGLE = "tuner.card", "tuner.single_version"


@dataclass(frozen=True)
class Champion:
    """What a later run needs to know of the reigning model, on whichever machine it was made."""

    run_key: str
    target: str
    is_classifier: bool
    columns: list[str]  # the first `CARD_COLUMNS`
    members: list[dict[str, Any]]  # params, rounds, weight

    @classmethod
    def of(cls, run: Run, role: str = "champion") -> "Champion":
        members = run.outcome.get("models", {}).get(role, [])
        return cls(
            run.key,
            run.data["target"],
            run.data["task"] != "regression",
            sorted(run.data["columns"])[:CARD_COLUMNS],
            members[:10],
        )


def is_absent(error: Exception) -> bool:
    return isinstance(error, MlflowException) and error.error_code in (
        "RESOURCE_DOES_NOT_EXIST",
        "INVALID_PARAMETER_VALUE",
    )


def aliased_version(client: MlflowClient, name: str, alias: str = "champion") -> Any:
    try:
        return client.get_model_version_by_alias(name, alias)
    except MlflowException as error:
        if is_absent(error):
            return None
        raise


def reigning_champion(study: StudyFolder) -> Champion | None:
    try:
        version = aliased_version(connect(), study.name)
    except MlflowException:
        run = study.last_known_champion()
        return None if run is None else Champion.of(run)
    return Champion(**json.loads(version.tags[_CARD])) if version and _CARD in version.tags else None


def register(client: MlflowClient, study: StudyFolder, run: Run, mirrored: Mirrored) -> None:
    """Give the run's models versions, and move the aliases if its champion has earned them. Safe to repeat."""
    assert mirrored.run_id is not None
    try:
        client.create_registered_model(study.name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    made = {
        version.tags.get(ROLE_TAG): str(version.version)
        for version in client.search_model_versions(f"run_id = '{mirrored.run_id}'")
    }
    artifacts = client.get_run(mirrored.run_id).info.artifact_uri
    for role in run.outcome["models"]:
        card = vars(Champion.of(run, role))
        tags = {RUN_TAG: run.key, ROLE_TAG: role, _CARD: json.dumps(card, ensure_ascii=False)}
        made[role] = made.get(role) or str(
            client.create_model_version(study.name, f"{artifacts}/{role}", mirrored.run_id, tags).version
        )
    mirrored.versions = {"champion": made["champion"], "single": made.get("single", made["champion"])}
    client.set_model_version_tag(study.name, made["champion"], _SINGLE, mirrored.versions["single"])
    reigning = aliased_version(client, study.name)
    mirrored.promoted = reigning is None or reigning.tags.get(RUN_TAG, "") in (
        run.key,
        run.outcome["at_least_as_good_as"],
    )
    if mirrored.promoted:
        promote(study, made["champion"])


def promote(study: StudyFolder, version: str) -> None:
    client = connect()
    try:
        tags = client.get_model_version(study.name, version).tags
    except MlflowException as error:
        if is_absent(error):
            raise TunerError(
                f"The model {study.name!r} has no version {version}. `tuner show {study.name}` lists them."
            ) from None
        raise
    client.set_registered_model_alias(study.name, "single", tags.get(_SINGLE, version))
    client.set_registered_model_alias(study.name, "champion", version)
    if study.path.exists():
        study.remember_champion(tags.get(RUN_TAG, ""))


def version_tags(name: str, alias: str) -> dict[str, str] | None:
    """None if the alias is unset, or the store does not answer."""
    try:
        version = aliased_version(connect(), name, alias)
    except MlflowException:
        return None
    return version and version.tags
