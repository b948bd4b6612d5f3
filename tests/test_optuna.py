"""The study as Optuna's own tools see it, and the user's sampler and pruner."""

import optuna
import pytest
from optuna.trial import TrialState
from optuna.visualization import matplotlib as plots
from support import cli, table, tune


@pytest.fixture(scope="module")
def result():
    return tune(table(), backends=["lightgbm", "xgboost"], trials=12, cv=3, max_rounds=100)


def test_the_study_holds_true_parameters_stages_and_states(result):
    study = result.study
    assert [trial.state.name.lower() for trial in study.trials] == result.trials["state"].tolist()
    assert TrialState.PRUNED in {trial.state for trial in study.trials}
    assert study.best_value == result.trials["score"].min()
    assert study.best_trial.intermediate_values[study.best_trial.last_step] == pytest.approx(study.best_value)
    for trial, (_, row) in zip(study.trials, result.trials.iterrows(), strict=True):
        assert trial.params == row[list(trial.params)].to_dict()
        assert ("smoothing" in trial.params) == (row["backend"] == "lightgbm")
        assert trial.distributions["subsample"] == optuna.distributions.FloatDistribution(0.5, 1)
        assert trial.user_attrs["fold_rounds"]
    assert (type(study.sampler).__name__, type(study.pruner).__name__) == ("BudgetSampler", "RacePruner")


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("plot", ["intermediate_values", "optimization_history", "param_importances", "timeline"])
def test_optunas_plots_draw_it(result, plot):
    assert getattr(plots, f"plot_{plot}")(result.study).has_data()


@pytest.mark.slow
def test_the_users_sampler_chooses_and_sees_earlier_runs():
    class Recording(optuna.samplers.RandomSampler):
        def before_trial(self, study, trial):
            self.seen = [each.state for each in study.trials[:-1]]

    def run(**settings):
        sampler = optuna.samplers.PartialFixedSampler({"max_depth": 3, "learning_rate": 0.2}, inner := Recording(1))
        return tune(table(), sampler=sampler, max_rounds=30, **settings), inner

    with pytest.warns(optuna.exceptions.ExperimentalWarning):
        first, _ = run()
        second, inner = run(name=first.name, trials=3)
    assert (set(second.trials["max_depth"]), set(second.trials["learning_rate"])) == ({3}, {0.2})
    assert len(inner.seen) == 2
    assert TrialState.FAIL not in inner.seen
    assert isinstance(second.study.sampler, optuna.samplers.PartialFixedSampler)
    assert second.native_params()
    assert cli("report", first.name).status == 0


def test_a_sampler_that_runs_out_ends_the_search():
    fixed = {"loss": "squared", "learning_rate": 0.2, "subsample": 1.0, "min_samples_leaf": 5, "max_features": 1.0}
    fixed |= {"l2": 1.0, "max_bins": 63, "smoothing": 0.0, "extra_trees": False, "max_leaves": 8, "max_depth": [1, 2]}
    sampler = optuna.samplers.GridSampler({"max_depth": [1, 2]})
    result = tune(table(), sampler=sampler, space=fixed, plain=True, trials=9, max_rounds=10)
    assert sorted(result.trials["max_depth"]) == [1, 2]


@pytest.mark.parametrize(("limits", "state"), [({"lower": -0.01}, "pruned"), ({"lower": -5}, "complete")])
@pytest.mark.slow
def test_the_users_pruner_decides_in_the_studys_direction(limits, state):
    pruner = optuna.pruners.ThresholdPruner(**limits)
    result = tune(table("binary"), metric="accuracy", pruner=pruner, trials=4, max_rounds=30)
    assert result.trials["state"].tolist() == ["complete", *[state] * 3]
