"""The tags by which tuner knows its own experiments, runs, registered models and versions."""

from collections.abc import Mapping

from tuner.store.uris import is_unity_catalog

MADE_BY_TUNER = "tuner_study"  # on an experiment or a registered model
RUN, TRIAL, ROLE, SINGLE_VERSION = "tuner.run", "tuner.trial", "tuner.role", "tuner.single_version"
COMPARABLE = "comparable"  # on a run: equal for runs on the same rows, folds and metric
FORMAT_1_CARD = "tuner.card"


def version_key(key: str) -> str:
    """Unity Catalog allows no dot in a tag's key."""
    return key.replace(".", "_") if is_unity_catalog() else key


def role_of(tags: Mapping[str, str]) -> str:
    """Only a single model is tagged, since `champion` on every version would read as the alias."""
    return version_tag(tags, ROLE) or "champion"


def version_tag(tags: Mapping[str, str], key: str) -> str:
    """Empty if the version lacks it."""
    return tags.get(key) or tags.get(key.replace(".", "_"), "")
