"""Numbers, labels and levels mean what they say, however they are scaled, spelled or held."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import r2_score
from support import dataset, model_of, table, tune

import tuner
from tuner import TunerError
from tuner.config import make_config
from tuner.runtime.cells import to_number
from tuner.runtime.column import Column

BACKENDS = ["lightgbm", "xgboost", "histgb", "sklearn"]
RNG = np.random.default_rng(0)
FRAME = table(rows=400)


def read(values, name="x", **settings):
    """The column's type, and what the model is given for it."""
    data = dataset(FRAME.head(len(values)).assign(**{name: values}), **settings)
    column = data.schema.columns[data.schema.names.index(name)]
    return column, column.read(pd.Series(values))


@settings(max_examples=24)
@given(st.sampled_from(BACKENDS), st.integers(-250, 250), st.sampled_from([0, 1e3, 1e9, -4e12]))
def test_rescaling_or_shifting_a_column_leaves_predictions_unchanged(backend, power, offset):
    frame = FRAME.assign(a=(FRAME["a"] * 8).round() + 40)
    moved = frame.assign(a=(frame["a"] + offset) * 10.0**power)
    expected = model_of(frame, backend).predict(frame)
    assert r2_score(expected, model_of(moved, backend).predict(moved)) > 0.999


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "spelling",
    [
        lambda level: np.where(np.arange(400) == 7, 0, 4006381333900 + level),
        lambda level: np.where(np.arange(400) % 50 == 0, 0, 1.7e9 + level + RNG.random(400) / 2),
        lambda level: np.where(np.arange(400) % 2, level / 10, 1e12 + level),
        lambda level: np.where(np.arange(400) == 0, -9e300, level * 1e-12),
        lambda level: 10.0 ** (-90 * level - RNG.random(400)),
        lambda level: 10**18 + level,
    ],
    ids=["one zero", "epoch with zeros", "two clusters", "sentinel", "p-values", "past 64 bits"],
)
def test_outliers_and_sentinels_merge_no_values(backend, spelling):
    level = np.random.default_rng(1).integers(3, size=400)
    frame = pd.DataFrame({"x": spelling(level), "y": np.array([0.5, 9.5, 4.5])[level] + FRAME["b"] / 10})
    assert r2_score(frame["y"], model_of(frame, backend, settings={"keep": ["x"]}).predict(frame)) > 0.95


@pytest.mark.parametrize("offset", [10**15, 10**18, 1_700_000_000 * 10**9])
def test_long_whole_numbers_keep_their_order_in_a_file_too(offset, tmp_path):
    steps = RNG.integers(1000, size=400)
    frame = FRAME.assign(x=offset + steps)
    frame.to_csv(tmp_path / "t.csv", index=False)
    for source in (frame, tmp_path / "t.csv"):
        data = dataset(source)
        assert np.ptp(data.matrix[:, -1] - steps) == 0
        np.testing.assert_array_equal(data.schema.encode(frame), data.matrix)
    assert dataset(FRAME.assign(x=RNG.integers(10**15, 10**16, 400).astype(str))).roles["x"] == "left out: a row id"


def test_ordinary_numbers_are_left_as_they_are():
    frame = FRAME.assign(
        price=np.exp(10 + 3 * FRAME["a"]), share=np.exp(FRAME["b"]) / 1000, year=RNG.integers(1990, 2020, 400)
    )
    assert {(each.shift, each.scale, each.knots) for each in dataset(frame).schema.columns} == {(0, 1, None)}


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("$-", 0), ("$ -", 0), ("$(4,533.75)", -4533.75), ("($4,533.75)", -4533.75), ("$ (12)", -12), ("- €", 0)],
        *[("USD 12.50", 12.5), ("12 EUR", 12), ("R$ 1,200", 1200), ("(5) €", -5), ("1.5E+3", 1500)],
        *[("$((4)", None), ("$(4", None), ("-", None), ("ABC 12", None)],
    ],
)
def test_money(text, number):
    assert to_number(text) == number


def test_accounting_format_loses_no_row_of_the_target():
    amounts = (FRAME["a"] * 5000).round(2).mask(FRAME.index % 7 == 0, 0)
    for zero, sign in ((" $-   ", "$"), (" -   ", "")):
        spelled = [f" {sign}({-x:,.2f})" if x < 0 else f" {sign}{x:,.2f} " if x else zero for x in amounts]
        np.testing.assert_array_equal(dataset(FRAME[["b"]].assign(y=spelled)).target, amounts)


@pytest.mark.parametrize("value", ["12 approx", float("inf")])
def test_a_target_that_cannot_be_read_is_an_error(value):
    frame = FRAME.astype({"y": object})
    frame.loc[5, "y"] = value
    with pytest.raises(TunerError, match=f"one value is '?{value}.*missing_values"):
        dataset(frame)
    assert len(dataset(frame, missing_values=[value]).target) == 399


@pytest.mark.parametrize(
    "spelling",
    [
        lambda span: span,
        str,
        lambda span: str(span.to_pytimedelta()),
        lambda span: span.isoformat(),
        lambda span: f"{span // pd.Timedelta(hours=1)}:{span.components.minutes:02}",
        lambda span: f"{span.components.days}d {span.components.hours} hrs {span.components.minutes} mins",
    ],
)
def test_durations_are_seconds(spelling):
    spans = pd.Series(pd.to_timedelta(RNG.integers(9000, size=400), "min"))
    column, numbers = read(spans.map(spelling))
    assert column.kind == "duration"
    for seconds in (numbers, column.read(spans), column.read(spans.astype(str))):
        np.testing.assert_array_equal(seconds, spans.dt.total_seconds())


@pytest.mark.parametrize(
    ("values", "kind"),
    [([f"{row}{seat}" for row in range(1, 30) for seat in "DH"], "category"), (["9:30", "24:00", "18:05"], "time")],
)
def test_seats_and_times_of_day_are_no_durations(values, kind):
    assert read(RNG.choice(values, 400))[0].kind == kind


def test_serials_are_dates_in_a_column_named_as_one():
    days = RNG.integers(44_000, 46_000, 400)
    dates = pd.Series(pd.Timestamp("1899-12-30") + pd.to_timedelta(days, "D"))
    from_serials, numbers = read(days, "Order Date")
    from_dates, expected = read(dates, "due")
    for each in (numbers, from_serials.read(dates.astype(str)), from_dates.read(pd.Series(days))):
        np.testing.assert_array_equal(each, expected)
    assert {read(days, name)[0].kind for name in ("price", "sales_to_date")} == {"number"}
    with pytest.raises(TunerError, match="holds dates"):
        from_dates.read(pd.Series([12]))


@pytest.mark.parametrize(
    "labels",
    [["3.1", "3.10"], [10**18 + 1, 10**18 + 2], ["1", "2", "None"], [b"no", b"yes"], ["1", "1.0", "2"]],
    ids=str,
)
def test_labels_stay_distinct_and_come_back_as_given(labels, tmp_path):
    frame = FRAME.assign(y=pd.qcut(FRAME["y"], len(labels), labels=False).map(dict(enumerate(labels))))
    model = model_of(frame)
    assert model.classes_.tolist() == labels
    assert np.mean(model.predict(frame) == frame["y"]) > 0.8
    if labels[0] != b"no" and "1.0" not in labels:  # which a file cannot hold, or tell from 1
        frame.to_csv(tmp_path / "t.csv", index=False)
        assert dataset(tmp_path / "t.csv").classes == labels


@pytest.mark.parametrize(
    "levels",
    [["3.1", "3.9", "3.10"], ["aB3", "Ab3", "xY1", "Xy1", "qRs", "QrS", "qRS"]],
    ids=["versions", "cased codes"],
)
def test_levels_stay_distinct(levels, tmp_path):
    FRAME.assign(x=RNG.choice(levels, 400)).to_csv(tmp_path / "t.csv", index=False)
    column = dataset(tmp_path / "t.csv").schema.columns[-1]
    assert [column.levels[int(code)] for code in column.read(pd.Series(levels))] == levels


def arrow(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(pyarrow.array(values)))


DAYS = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(RNG.integers(900, size=400), "D"))
PLAIN = FRAME.assign(
    part=RNG.choice([0.1, 0.2, 0.7], 400),
    day=DAYS,
    span=DAYS - DAYS.min(),
    n=RNG.integers(9, size=400),
    on=FRAME["b"] > 0,
)
HELD = {
    "arrow": PLAIN.convert_dtypes(dtype_backend="pyarrow").assign(day=arrow(DAYS.dt.date)),
    "nullable": PLAIN.convert_dtypes(),
    "objects": PLAIN.astype(object),
    "decimals": PLAIN.assign(
        a=PLAIN["a"].map(lambda value: Decimal(str(value))),
        b=arrow(PLAIN["b"].map(lambda value: Decimal(str(value)))),
        c=PLAIN["c"].astype("double[pyarrow]"),
    ),
    "sparse": PLAIN.astype({"a": "Sparse[float]", "n": "Sparse[int]"}),
}


@pytest.mark.parametrize("name", HELD)
def test_every_way_of_holding_values_gives_the_same_matrix(name):
    expected = dataset(PLAIN)
    np.testing.assert_array_equal(dataset(HELD[name]).matrix, expected.matrix)
    np.testing.assert_array_equal(expected.schema.encode(HELD[name]), expected.matrix)


@pytest.mark.parametrize("name", [*HELD, "categorical"])
def test_a_row_alone_scores_as_in_a_batch(name):
    frame = HELD.get(name, PLAIN.assign(part=PLAIN["part"].astype("float32").astype("category")))
    model = model_of(frame.assign(y=PLAIN["y"] + 9 * PLAIN["part"]))
    together = model.predict(frame)
    np.testing.assert_allclose(model.predict(PLAIN), together)

    @settings(max_examples=8)
    @given(st.integers(0, 399))
    def check(row):
        for alone in (frame.iloc[[row]], frame.iloc[row], frame.iloc[[row]].to_dict("records")):
            assert model.predict(alone) == pytest.approx(together[row])

    check()


def test_a_decimal_is_not_read_by_the_files_decimal_comma():
    for values in (pd.Series([Decimal("1.500")] * 2), arrow([Decimal("1.500")] * 2)):
        assert Column("a", "number", decimal=",").read(values).tolist() == [1.5, 1.5]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_blank_that_training_never_met_is_the_median(backend):
    frame = FRAME.assign(a=FRAME["a"] + 50)
    model, median = model_of(frame, backend), np.sort(frame["a"])[200]
    np.testing.assert_array_equal(model.predict(frame.assign(a=None)), model.predict(frame.assign(a=median)))


def test_an_array_without_its_target_is_not_shifted():
    array = np.column_stack([FRAME["y"], FRAME[["a", "b"]], np.arange(400)])
    model = model_of(array, settings={"target": np.int64(0)})
    assert model.schema.names == ["1", "2"]
    for rows in (array, array[:, 1:], array[:, 1:3]):
        assert r2_score(FRAME["y"], model.predict(rows)) > 0.8


def test_a_sparse_matrix_and_numpy_settings():
    rows = sparse.random_array((300, 30), density=0.3, format="csr", rng=0)
    y = 10 * rows[:, [3]].toarray().ravel() + rows[:, [5]].toarray().ravel() + RNG.normal(0, 0.3, 300)
    settings = {"seed": np.int64(5), "drop": np.array(["x0"]), "space": {"max_depth": range(2, 4)}}
    fitted = tuner.TunedRegressor(
        trials=np.int32(1), backends=np.array(["lightgbm"]), cv=np.int64(2), n_jobs=1, settings=settings
    )
    assert fitted.fit(rows, y).score(rows, y) > 0.9
    assert fitted.result_._settings["seed"] == 5
    np.testing.assert_array_equal(fitted.model_.predict(rows), fitted.predict(rows))
    with pytest.raises(TunerError, match="GB of memory"):
        tuner.tune(sparse.csr_array((10**8, 9000)), np.zeros(1))
    assert make_config(FRAME, {"target": "y", "missing_values": range(2)}).missing_values == ["0", "1"]


def test_a_metric_cannot_write_to_our_arrays():
    def careless(y, p):
        p -= y
        y *= 0
        return np.abs(p).mean()

    assert r2_score(FRAME["y"], tune(FRAME, metric=careless, trials=1).model.predict(FRAME)) > 0.85


@pytest.mark.parametrize("offset", [0, 1e12])
def test_explanations_add_up_at_any_offset(offset):
    model = model_of(FRAME.assign(y=FRAME["y"] + offset), derived="kernel")
    np.testing.assert_allclose(model.explain(FRAME).sum(axis=1), model.predict(FRAME), rtol=0, atol=2e-3)
