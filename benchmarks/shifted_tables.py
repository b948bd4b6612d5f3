"""Tables whose new rows come later, or from new entities: public ones, and generated ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

LATER_SHARE = 0.2  # of the rows
NEW_ENTITY_SHARE = 0.25


@dataclass(frozen=True)
class Case:
    table: str
    score: str  # the key in `result.scores` that should describe `new`
    target: str
    train: pd.DataFrame
    new: pd.DataFrame


@dataclass(frozen=True)
class Source:
    name: str
    rows: pd.DataFrame = field(repr=False)
    target: str
    time: str | None = None
    entity: str | None = None

    def cases(self, seed: int) -> Iterator[Case]:
        if self.time:
            times = self.rows[self.time]
            yield self._case("later_rows", times > times.sort_values().iloc[int((1 - LATER_SHARE) * len(times))])
        if self.entity:
            entities = np.random.default_rng(seed).permutation(self.rows[self.entity].unique())
            held = entities[: round(NEW_ENTITY_SHARE * len(entities))]
            yield self._case(f"new_{self.entity}", self.rows[self.entity].isin(held))

    def _case(self, score: str, is_new: pd.Series) -> Case:
        return Case(self.name, score, self.target, self.rows[~is_new], self.rows[is_new])


def public_sources(folder: Path) -> list[Source]:
    def read(name: str, **options: Any) -> pd.DataFrame:
        return pd.read_csv(folder / name, **options).rename(columns=lambda column: " ".join(column.split()))

    air = read("raw/airquality.csv", na_values=[-200], parse_dates=["Date"]).dropna(subset="CO(GT)")
    houses = read("raw/kc_house_data.csv", parse_dates=["date"]).drop(columns="id")
    return [
        Source("state_product", read("dated/state_product.csv"), "gsp", "year", "state"),
        Source("cigarette_sales", read("dated/cigarette_sales.csv"), "sales", "year", "state"),
        Source("wages", read("dated/wages.csv"), "lwage", "year", "nr"),
        Source("pupils", read("dated/pupils.csv"), "math", None, "schoolid"),
        Source("diseases", read("dated/diseases.csv.gz"), "count", "year", "state"),
        Source("life_expectancy", read("raw/Life_Expectancy_Data.csv"), "Life expectancy", "Year", "Country"),
        Source("air_quality", air, "CO(GT)", "Date"),
        Source("house_prices", houses, "price", "date"),
    ]


def generated_sources(seed: int) -> list[Source]:
    rng = np.random.default_rng(seed)
    return [
        Source("generated_city_prices", _city_prices(rng), "price", "year", "city"),
        Source("generated_store_sales", _store_sales(rng), "units", "day", "store"),
    ]


def _panel(**levels: Any) -> pd.DataFrame:
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def _city_prices(rng: np.random.Generator, cities: int = 40) -> pd.DataFrame:
    """Monthly prices that grow at each city's own rate, with a season and a shared business cycle."""
    rows = _panel(city=range(cities), year=range(2005, 2020), month=range(1, 13))
    city, step = rows["city"].to_numpy(), (12 * (rows["year"] - 2005) + rows["month"] - 1).to_numpy()
    size = rng.normal(size=cities)
    level, growth = 0.2 * size + rng.normal(0, 0.2, cities), rng.normal(0.003, 0.001, cities)
    cycle = np.cumsum(rng.normal(0, 0.004, step.max() + 1))
    logarithm = level[city] + growth[city] * step + cycle[step] + 0.03 * np.sin(step * np.pi / 6)
    return rows.assign(
        city=[f"city {number}" for number in city],
        listings=np.exp(7 + size[city] + rng.normal(0, 0.2, len(rows))).round(),
        price=(120_000 * np.exp(logarithm + rng.normal(0, 0.04, len(rows)))).round(-2),
    )


def _store_sales(rng: np.random.Generator, stores: int = 30, days: int = 500) -> pd.DataFrame:
    """Daily counts, with each store's level on a random walk."""
    rows = _panel(store=range(stores), day=range(days))
    store, day = rows["store"].to_numpy(), rows["day"].to_numpy()
    area, promotion = rng.normal(size=stores), rng.random(len(rows)) < 0.2
    level = (0.3 * area + rng.normal(0, 0.3, stores))[:, None] + np.cumsum(rng.normal(0, 0.012, (stores, days)), 1)
    mean = np.exp(4 + level[store, day] + 0.3 * promotion + 0.25 * (day % 7 > 4))
    return rows.assign(
        store=[f"S{number:02}" for number in store],
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
        area=(900 + 200 * area[store]).round(-2),
        promotion=promotion,
        units=rng.poisson(mean),
    )
