"""Writes the example tables in studies/data: generated ones, and three that scikit-learn ships."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

NOISE_SD = 4
SLOW_RESTAURANTS = ["pizzeria", "grill"]
RESTAURANTS = [*SLOW_RESTAURANTS, "bakery", "burgers", "curry", "noodles", "sushi"]
CITIES = ["Leeds", "Lyon", "Porto", "Turin", "Utrecht"]


def deliveries(n_rows: int, seed: int = 0) -> pd.DataFrame:
    """Rush hour and rain slow each kilometre, and the slow restaurants fall behind when they are busy."""
    rng = np.random.default_rng(seed)
    hours = np.arange(10, 24)
    demand = 1 + _peak(hours, 12.5, 1.2) + 1.5 * _peak(hours, 19, 1.5)
    orders = pd.DataFrame(
        {
            "distance_km": rng.gamma(3, 1.2, n_rows).clip(0.3, 12).round(1),
            "hour": rng.choice(hours, n_rows, p=demand / demand.sum()),
            "weekend": rng.random(n_rows) < 2 / 7,
            "rain_mm": np.where(rng.random(n_rows) < 0.3, rng.exponential(3, n_rows), 0).round(1),
            "vehicle": rng.choice(["bicycle", "scooter", "car"], n_rows),
            "restaurant": rng.choice(RESTAURANTS, n_rows),
            "items": 1 + rng.poisson(2.5, n_rows),
            "order_value": rng.gamma(4, 7, n_rows).round(2),
            "city": rng.choice(CITIES, n_rows),
        }
    )
    is_delayed = rng.random(n_rows) < 0.02  # a wrong address, or a flat tyre
    noise = rng.normal(0, 2.5, n_rows) + is_delayed * rng.exponential(10, n_rows)
    orders["minutes"] = (usual_minutes(orders) + noise).clip(5).round(1)
    for name in ("rain_mm", "order_value"):
        orders[name] = orders[name].mask(rng.random(n_rows) < 0.03)
    return orders


def usual_minutes(orders: pd.DataFrame) -> pd.Series:
    hour, vehicle = orders["hour"], orders["vehicle"]
    rush = _peak(hour, 17.5, 1.2) * ~orders["weekend"]
    rain = 1 - np.exp(-orders["rain_mm"] / 2)
    per_km = vehicle.map({"bicycle": 4.0, "scooter": 2.6, "car": 2.0})
    per_km += rush * vehicle.map({"bicycle": 0.3, "scooter": 1.5, "car": 5.0})
    per_km += rain * vehicle.map({"bicycle": 2.5, "scooter": 2.0, "car": 0.3})
    is_slow = orders["restaurant"].isin(SLOW_RESTAURANTS)
    mealtime = _peak(hour, 12.5, 1) + _peak(hour, 19.5, 1.2)
    kitchen = 4 * np.sqrt(orders["items"]) * (1 + is_slow * (0.5 + 2 * mealtime)) + 4 * mealtime
    return 6 + kitchen + per_km * orders["distance_km"]


def _peak(hour: np.ndarray | pd.Series, centre: float, width: float) -> np.ndarray:
    return np.exp(-(((hour - centre) / width) ** 2) / 2)


def linear_deliveries(n_rows: int, seed: int = 0, missing_share: float = 0.03) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    orders = pd.DataFrame(
        {
            "distance_km": rng.normal(4, 2, n_rows).clip(0.3).round(2),
            "prep_minutes": rng.normal(15, 5, n_rows).clip(3).round(1),
            "traffic": rng.integers(1, 11, n_rows),
            "order_value": rng.gamma(4, 7, n_rows).round(2),
            "weekend": rng.random(n_rows) < 2 / 7,
            "restaurant": rng.choice([f"R{number:02}" for number in range(1, 41)], n_rows),
            "city": rng.choice(CITIES, n_rows),
            "time_slot": rng.choice(["morning", "lunch", "afternoon", "dinner", "night"], n_rows),
        }
    )
    orders["minutes"] = (linear_minutes(orders) + rng.normal(0, NOISE_SD, n_rows)).clip(10, 120).round(1)
    for name in ("prep_minutes", "traffic", "order_value", "time_slot"):
        orders[name] = orders[name].mask(rng.random(n_rows) < missing_share)
    return orders.astype({"traffic": "Int64"})


def linear_minutes(orders: pd.DataFrame) -> pd.Series:
    return 8.6 + 7.3 * orders["distance_km"] + 0.8 * orders["prep_minutes"] + 1.5 * orders["traffic"]


def policies(n_rows: int, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "driver_age": rng.integers(18, 85, n_rows),
            "power_kw": rng.gamma(9, 9, n_rows).round(),
            "area": rng.choice(["city", "suburb", "country"], n_rows),
            "years": np.where(rng.random(n_rows) < 0.5, 1, rng.uniform(0.02, 1, n_rows)).round(3),
        }
    )
    return rows.assign(claims=rng.poisson(claim_rate(rows) * rows["years"]))


def claim_rate(rows: pd.DataFrame) -> pd.Series:
    youth = 2 * np.exp(-(rows["driver_age"] - 18) / 10)
    return 0.15 * (1 + youth) * (rows["power_kw"] / 80) * rows["area"].map({"city": 1.6, "suburb": 1, "country": 0.6})


def searches(n_queries: int, seed: int = 0) -> pd.DataFrame:
    """Some queries have better results than others, which says nothing about the order within one."""
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(n_queries), rng.integers(8, 30, n_queries))
    n_rows = len(query)
    rows = pd.DataFrame(
        {
            "query": [f"q{seed}-{number}" for number in query],
            "device": rng.choice(["phone", "desktop"], n_queries)[query],
            "match": rng.beta(2, 2, n_rows).round(3),
            "price": rng.lognormal(3, 0.7, n_rows).round(2),
            "stars": rng.integers(1, 6, n_rows),
            "delivery_days": rng.integers(1, 8, n_rows),
            "brand": rng.choice(list("ABCDEFGH"), n_rows),
        }
    )
    haste = np.where(rows["device"] == "phone", 0.3, 0.05)
    appeal = (
        rows["match"] * (1 + rows["stars"]) - 0.8 * np.abs(np.log(rows["price"] / 20)) - haste * rows["delivery_days"]
    )
    appeal += 0.6 * (rows["brand"] < "C") + rng.normal(0, 0.7, n_queries)[query] + rng.normal(0, 0.8, n_rows)
    return rows.assign(relevance=np.digitize(appeal, [1.5, 2.5, 3.5]))


def tickets(n_rows: int, seed: int = 0) -> pd.DataFrame:
    """Each message has an order number of its own, and `not` turns a mood around."""
    rng = np.random.default_rng(seed)
    things = ["parcel", "invoice", "charger", "refund", "account", "screen", "courier", "battery", "order", "app"]
    moods = dict.fromkeys(["fine", "working", "helpful", "perfect", "correct", "quick"], -1.0)
    moods |= dict.fromkeys(["broken", "late", "missing", "wrong", "damaged", "useless"], 1.0)
    asides = {"thanks a lot": -0.8, "please call me": 0.6, "this is the third time": 1.8, "no hurry": -1.2}
    asides |= {"I want to cancel": 1.5, "kind regards": 0.0, "see the photo": 0.2, "just letting you know": -0.5}
    messages, anger = [], np.zeros(n_rows)
    for row in range(n_rows):
        parts = [f"About order {rng.integers(10**6, 10**7)}"]
        for mood in rng.choice(list(moods), rng.integers(1, 4)):
            is_negated = rng.random() < 0.25
            parts.append(f"the {rng.choice(things)} is {'not ' if is_negated else ''}{mood}")
            anger[row] += -moods[mood] if is_negated else moods[mood]
        aside = rng.choice(list(asides))
        anger[row] += asides[aside]
        messages.append(", ".join([*parts, aside]) + ".")
    rows = pd.DataFrame({"ticket": [f"T-{seed}{row:05}" for row in range(n_rows)], "message": messages})
    rows = rows.assign(plan=rng.choice(["free", "plus"], n_rows), hours_open=rng.exponential(20, n_rows).round(1))
    urgency = 1.3 * anger + (rows["plan"] == "plus") + rows["hours_open"] / 20 + rng.logistic(size=n_rows)
    return rows.assign(escalated=np.where(urgency > 2.5, "yes", "no"))


def workbooks() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)

    def table(n_rows: int, **ranges: tuple[int, int]) -> pd.DataFrame:
        return pd.DataFrame({name: rng.integers(low, high + 1, n_rows) for name, (low, high) in ranges.items()})

    price = table(60, Cost=(20, 200), Advertising=(0, 50), Demand=(100, 1000))
    price["Price"] = (
        1.4 * price["Cost"] + 0.3 * price["Advertising"] + 0.03 * price["Demand"] + rng.normal(0, 6, 60)
    ).round(2)
    grade = table(120, **{"Hours": (0, 20), "Attendance_%": (50, 100), "Previous_Score": (35, 95)})
    grade["Grade"] = (grade @ [1.2, 0.25, 0.5] + rng.normal(0, 4, 120)).round().clip(0, 100).astype(int)
    profit = table(200, Price=(10, 60), Advertising=(100, 3000), Units=(50, 900))
    profit["Profit"] = (
        (profit["Price"] - 8) * profit["Units"] - profit["Advertising"] + rng.normal(0, 500, 200)
    ).round()
    response = table(30, Dosage=(5, 100), Age=(18, 85), Weight=(45, 120))
    dose = response["Dosage"] / response["Weight"]
    response["Response"] = (100 * dose / (dose + 0.5) - 0.2 * response["Age"] + rng.normal(0, 3, 30)).round(1)
    return {"product_price": price, "student_grade": grade, "shop_profit": profit, "patient_response": response}


def main() -> None:
    folder = Path(__file__).parent / "data"
    orders = deliveries(8000)
    orders.to_csv(folder / "generated_deliveries.csv", index=False)
    late = orders.assign(late=np.where(orders["minutes"] > 40, "late", "on time")).drop(columns="minutes")
    late.to_csv(folder / "generated_late_deliveries.csv", index=False)
    deliveries(5, seed=1).drop(columns="minutes").to_csv(folder / "generated_new_orders.csv", index=False)
    linear_deliveries(8000).to_csv(folder / "generated_linear_deliveries.csv", index=False)
    policies(8000).to_csv(folder / "generated_policies.csv", index=False)
    searches(300).to_csv(folder / "generated_searches.csv", index=False)
    tickets(3000).to_csv(folder / "generated_tickets.csv", index=False)
    with closing(sqlite3.connect(folder / "generated_shop.db")) as database:
        deliveries(2000, seed=2).to_sql("orders", database, if_exists="replace", index=False)
    for name, table in workbooks().items():
        table.to_excel(folder / f"generated_{name}.xlsx", index=False)
    datasets.load_diabetes(as_frame=True, scaled=False).frame.to_csv(folder / "diabetes.csv", index=False)
    for name, bunch in (
        ("breast_cancer", datasets.load_breast_cancer(as_frame=True)),
        ("wine", datasets.load_wine(as_frame=True)),
    ):
        bunch.frame.assign(target=bunch.target_names[bunch.target]).to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
