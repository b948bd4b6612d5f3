"""Writes the example tables in studies/data: generated ones, and three that scikit-learn ships."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

NOISE_SD = 4


def deliveries(n_rows: int, seed: int = 0, missing_share: float = 0.03) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    orders = pd.DataFrame(
        {
            "distance_km": rng.normal(4, 2, n_rows).clip(0.3).round(2),
            "prep_minutes": rng.normal(15, 5, n_rows).clip(3).round(1),
            "traffic": rng.integers(1, 11, n_rows),
            "order_value": rng.gamma(4, 7, n_rows).round(2),
            "weekend": rng.random(n_rows) < 2 / 7,
            "restaurant": rng.choice([f"R{number:02}" for number in range(1, 41)], n_rows),
            "city": rng.choice(["Leeds", "Lyon", "Porto", "Turin", "Utrecht"], n_rows),
            "time_slot": rng.choice(["morning", "lunch", "afternoon", "dinner", "night"], n_rows),
        }
    )
    orders["minutes"] = (expected_minutes(orders) + rng.normal(0, NOISE_SD, n_rows)).clip(10, 120).round(1)
    for name in ("prep_minutes", "traffic", "order_value", "time_slot"):
        orders[name] = orders[name].mask(rng.random(n_rows) < missing_share)
    return orders.astype({"traffic": "Int64"})


def expected_minutes(orders: pd.DataFrame) -> pd.Series:
    return 8.6 + 7.3 * orders["distance_km"] + 0.8 * orders["prep_minutes"] + 1.5 * orders["traffic"]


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
    late = orders.assign(late=np.where(orders["minutes"] > 45, "late", "on time")).drop(columns="minutes")
    late.to_csv(folder / "generated_late_deliveries.csv", index=False)
    deliveries(5, seed=1).drop(columns="minutes").to_csv(folder / "generated_new_orders.csv", index=False)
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
