"""Time and entities: found where they matter, and only there."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold
from support import city_prices, dataset, drifting, kinds, stores, table

from tuner.data.spelling import looks_like_periods
from tuner.runtime.periods import first_day


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("day", lambda day: day),
        ("sold", lambda day: day.dt.strftime("%Y-%m-%d")),
        ("Year", lambda day: day.dt.year),
        ("period", lambda day: day.dt.year * 100 + day.dt.month),
        ("quarter", lambda day: day.dt.to_period("Q").astype(str)),
        ("quarter", lambda day: day.dt.to_period("Q").dt.strftime("Q%q %Y")),
        ("week", lambda day: day.dt.strftime("%G-W%V")),
        ("fiscal", lambda day: day.dt.strftime("FY%y")),
        ("season", lambda day: day.dt.year.map(lambda year: f"{year}-{year % 100 + 1}")),
        ("week_no", lambda day: (day - day.min()).dt.days // 7),
        ("ts", lambda day: (day - pd.Timestamp("1970")).dt.total_seconds() // 86400 * 86400),
    ],
)
def test_time_is_found_however_it_is_stored_and_in_any_row_order(name, spelling):
    frame = drifting(2000).sample(frac=1, random_state=0)
    data = dataset(frame.assign(**{name: spelling(frame.pop("day"))}))
    assert (data.time_column, kinds(data)["time_order"]) == (name, [name])


def test_a_monthly_date_has_no_weekday():
    frame = drifting()
    assert len(dataset(frame.assign(day=frame["day"].dt.strftime("%Y-%m"))).places("day")) == 2


def test_a_year_and_its_month_are_one_timeline():
    data = dataset(city_prices())
    assert (data.time_column, list(data.entities)) == ("year", ["city"])
    assert len(np.unique(data.time)) == 12 * city_prices()["year"].nunique()


@pytest.mark.parametrize("name", ["year_built", "birth_date"])
def test_a_year_that_describes_a_thing_is_no_timeline(name):
    frame = drifting()
    assert dataset(frame.assign(**{name: frame.pop("day").dt.year})).time_column is None


@settings(max_examples=15)
@given(st.integers(100, 4000), st.sampled_from(["regression", "binary", "multiclass"]), st.integers(0, 1000))
def test_a_date_and_a_store_that_tell_nothing_raise_no_alarm(rows, task, seed):
    rng = np.random.default_rng(seed + 1)
    days, shops = pd.to_timedelta(rng.integers(900, size=rows), "D"), rng.integers(30, size=rows).astype(str)
    data = dataset(table(task, rows, seed).assign(day=pd.Timestamp("2020") + days, store=np.char.add("s", shops)))
    assert (data.time_column, data.entities) == (None, {})


def test_none_opts_out():
    assert dataset(drifting(), time_column="none").time is None
    assert dataset(stores(), group="none").entities == {}


def test_the_users_own_folds_and_tables_say_what_new_rows_are_like():
    frame = drifting(2000)
    assert dataset(frame, cv=KFold(3, shuffle=True, random_state=0)).time is None
    assert dataset(frame[::2], test=frame[1::2]).time is None
    assert dataset(frame[:1600], test=frame[1600:]).time_column == "day"


def test_a_test_table_of_new_stores_makes_the_store_the_group():
    data = dataset(stores(), test=stores(500, first=100, count=20))
    assert (data.group_column, data.entities) == ("store", {})


@pytest.mark.parametrize(
    ("text", "day"),
    [("2018Q3", "2018-07-01"), ("H2 FY2018", "2018-07-01"), ("2020-W01", "2019-12-30"), ("1999/00", "1999-01-01")],
)
def test_a_period_is_its_first_day(text, day):
    assert pd.Timestamp(first_day(text), unit="D") == pd.Timestamp(day)


@pytest.mark.parametrize("texts", [["2011-11", "2011-12"], ["2018Q5", "2018Q6"], ["Q1", "Q2"], ["2018", "2019"]])
def test_months_codes_and_numbers_are_no_periods(texts):
    assert not looks_like_periods(texts)


def test_an_entity_stored_as_a_number_is_a_category():
    frame = stores()
    data = dataset(frame.assign(store=frame["store"].str[1:].astype(int)))
    assert list(data.entities) == ["store"]
    assert data.places("store")[0] in data.schema.categorical


def test_a_stated_group_decides_the_folds_of_a_panel():
    data = dataset(city_prices(), group="city")
    assert (data.group_column, data.time_column, data.time) == ("city", "year", None)


@pytest.mark.parametrize("what", ["level", "effect"])
def test_a_mild_drift_in_noisy_rows_is_found(what):
    rng = np.random.default_rng(0)
    share, x = np.linspace(-0.5, 0.5, 1500), rng.normal(size=1500)
    y = x + 0.8 * share * (x if what == "effect" else 1) + rng.normal(size=1500)
    day = pd.Timestamp("2020") + pd.to_timedelta(np.arange(1500) // 3, "D")
    assert dataset(pd.DataFrame({"day": day, "x": x, "y": y})).time_column == "day"
