"""Finished trials. Optuna's storage owns them, and takes each in one transaction once its files are on disk.

A trial is therefore never stored as running, and a crash leaves nothing to repair.
"""

import json
import math
import shutil
import time
from collections.abc import Callable, Iterable
from dataclasses import fields
from datetime import datetime, timedelta
from itertools import count
from typing import Any

import numpy as np
import optuna
import sqlalchemy
from optuna.distributions import BaseDistribution
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from tuner.errors import TunerError, one_line
from tuner.runtime.files import load_model, save_model
from tuner.runtime.member import Member
from tuner.runtime.model import Model
from tuner.store.databases import open_storage
from tuner.store.home import Run, StudyFolder, read_json, write_json
from tuner.training.trial import OPTUNA_STATES, Trial, value_of

_NO_ATTRIBUTES = ("valid", "holdout", "member", "params", "state")  # held in memory only, or Optuna's own fields
_ATTRIBUTES = [field.name for field in fields(Trial) if field.name not in _NO_ATTRIBUTES]
_STOPPED_EARLY = "stopped_early"  # whether n_estimators was found, and not drawn
_RENAMED = {"untouched_loss": "holdout_loss"}  # from format 1
_OUTAGE_SECONDS = 60


def _from_optuna(stored: FrozenTrial) -> Trial:
    if "record" in stored.user_attrs:  # format 1 kept everything in this one text
        record = json.loads(stored.user_attrs["record"])
        return Trial(**{_RENAMED.get(name, name): value for name, value in record.items()})
    attributes, params = dict(stored.user_attrs), {name: value_of(label) for name, label in stored.params.items()}
    if attributes.pop(_STOPPED_EARLY):
        params.pop("n_estimators", None)
    if not params["plain"]:
        del params["plain"]
    state = next(name for name, each in OPTUNA_STATES.items() if each == stored.state)
    known = {name: value for name, value in attributes.items() if name in _ATTRIBUTES}
    return Trial(params, state, **known)


class TrialLog:
    def __init__(self, study: StudyFolder, run: Run, storage_url: str | None) -> None:
        self.study, self.generation = study, run.generation
        self._sign = run.signs[0]
        storage, pointer = open_storage(storage_url), study.generation_path(run.generation) / "optuna.json"
        self._storage = storage
        direction = StudyDirection.MAXIMIZE if run.metric["maximise"] else StudyDirection.MINIMIZE
        if name := read_json(pointer):
            self.optuna = optuna.create_study(
                storage=storage, study_name=name, direction=direction, load_if_exists=True
            )
            return
        for number in count(1):
            try:
                self.optuna = optuna.create_study(
                    storage=storage,
                    study_name=study.name if number == 1 else f"{study.name}#{number}",
                    direction=direction,
                )
            except optuna.exceptions.DuplicatedStudyError:
                continue
            write_json(pointer, self.optuna.study_name)
            return

    def trials(self) -> list[Trial]:
        stored = self.optuna.get_trials(deepcopy=False)
        return [_from_optuna(trial) for trial in stored if {"record", _STOPPED_EARLY} & set(trial.user_attrs)]

    def opened(self, sampler: BaseSampler, pruner: BasePruner) -> optuna.Study:
        name = self.optuna.study_name
        return optuna.load_study(study_name=name, storage=self._storage, sampler=sampler, pruner=pruner)

    def add(
        self,
        trial: Trial,
        params: dict[str, Any],
        distributions: dict[str, BaseDistribution],
        stages: dict[int, float],
        model: Model | None,
    ) -> None:
        folder = self.study.trial_path(self.generation, trial.number)
        shutil.rmtree(folder, ignore_errors=True)  # a killed run may have got this far
        if model is not None:
            save_model(model, folder / "model")
            np.savez(folder / "predictions.npz", valid=np.asarray(trial.valid), untouched=np.asarray(trial.holdout))
        attributes = {name: getattr(trial, name) for name in _ATTRIBUTES}
        attributes = {
            name: each for name, each in attributes.items() if not (isinstance(each, float) and math.isnan(each))
        }
        frozen = optuna.trial.create_trial(
            state=OPTUNA_STATES[trial.state],
            value=None if math.isnan(trial.loss) else self._sign * trial.loss,
            params=params,
            distributions=distributions,
            intermediate_values=stages,
            user_attrs=attributes | {_STOPPED_EARLY: "n_estimators" not in trial.params},
        )
        frozen.datetime_start = datetime.now() - timedelta(seconds=trial.seconds)
        self._through_outage(lambda: self.optuna.add_trial(frozen), lambda: len(self.trials()) > trial.number)

    def _through_outage(self, write: Callable[[], None], is_written: Callable[[], bool]) -> None:
        give_up, is_retry = time.time() + _OUTAGE_SECONDS, False
        while True:
            try:
                if not (is_retry and is_written()):
                    write()
                return
            except (optuna.exceptions.StorageInternalError, sqlalchemy.exc.SQLAlchemyError) as error:
                cause = error.__cause__ or error
                if time.time() > give_up or "disk" in str(cause):
                    raise TunerError(
                        f"The storage cannot take a trial ({one_line(cause)}). Once it can, the same command resumes."
                    ) from None
                is_retry = True
                time.sleep(0.5)

    def restore(self, trial: Trial) -> None:
        """Bring a complete trial's predictions and model back into memory, as far as they are on disk."""
        path = self.study.trial_path(self.generation, trial.number) / "predictions.npz"
        if path.exists():
            with np.load(path) as predictions:
                trial.valid, trial.holdout = predictions["valid"], predictions["untouched"]
            trial.member = self.member(trial)

    def member(self, trial: Trial) -> Member | None:
        folder = self.study.trial_path(self.generation, trial.number) / "model"
        return trial.member or (load_model(folder).members[0] if (folder / "model.json").exists() else None)

    def drop_files(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            shutil.rmtree(self.study.trial_path(self.generation, trial.number), ignore_errors=True)
