import math

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from tuner.store.rdb import BulkStorage

DISTRIBUTIONS = {"a": FloatDistribution(0, 1), "b": IntDistribution(1, 9), "c": CategoricalDistribution(["x", "y"])}


def trial(**changes):
    fields = {
        "value": 1.5,
        "params": {"a": 0.25, "b": 3, "c": "y"},
        "distributions": DISTRIBUTIONS,
        "intermediate_values": {1: 2.0, 7: math.inf},
        "user_attrs": {"record": "text"},
    }
    return optuna.trial.create_trial(**fields | changes)


def read_back(storage_class, path, trials):
    optuna.create_study(study_name="s", storage=storage_class(f"sqlite:///{path}")).add_trials(trials)
    return optuna.load_study(study_name="s", storage=f"sqlite:///{path}").trials


def test_optuna_reads_bulk_trials_as_its_own(tmp_path):
    trials = [trial(), trial(value=None, state=optuna.trial.TrialState.FAIL, intermediate_values={})]
    ours = read_back(BulkStorage, tmp_path / "ours.db", trials)
    assert ours == read_back(optuna.storages.RDBStorage, tmp_path / "theirs.db", trials)


def test_a_parameter_may_gain_a_choice(tmp_path):
    wider = trial(params={"c": "z"}, distributions={"c": CategoricalDistribution(["z", "x", "y"])})
    assert [each.params["c"] for each in read_back(BulkStorage, tmp_path / "s.db", [trial(), wider])] == ["y", "z"]
