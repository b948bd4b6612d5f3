"""A file as people save it gives the same dataset as the clean one."""

import gzip

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset, kinds, table

from tuner import TunerError
from tuner.data import limits
from tuner.runtime.cells import to_number
from tuner.runtime.column import Column

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "größe": RNG.uniform(500, 90_000, 60).round(2),
        "city": RNG.choice(["Köln", "São Paulo", "Leeds, UK"], 60),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 400, 60), "D"),
        "member": RNG.random(60) < 0.5,
        "y": RNG.normal(50, 10, 60).round(1),
    }
)
TEXT = CLEAN.to_csv(index=False)


def write_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Sales"]}).to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)


WRITERS = {
    "semicolons.csv": lambda path: CLEAN.to_csv(path, index=False, sep=";", decimal=","),
    "tabs.tsv": lambda path: CLEAN.to_csv(path, index=False, sep="\t"),
    "thousands.csv": lambda path: CLEAN.assign(größe=CLEAN["größe"].map("${:,.2f}".format)).to_csv(path, index=False),
    "bom.csv": lambda path: path.write_text(TEXT, encoding="utf-8-sig"),
    "windows.csv": lambda path: path.write_text(TEXT, encoding="cp1252", newline="\r\n"),
    "utf16.txt": lambda path: path.write_text(TEXT, encoding="utf-16"),
    "titled.csv": lambda path: path.write_text(
        "Sales report\nExported,2024\n\n" + TEXT + "\n,,,,\nTotal,,,,3000\n", "utf-8"
    ),
    "margins.csv": lambda path: path.write_text("".join(f",{line},\n" for line in TEXT.splitlines()), "utf-8"),
    "padded.csv": lambda path: CLEAN.rename(columns=" {} ".format).to_csv(path, index=False),
    "day_first.csv": lambda path: CLEAN.to_csv(path, index=False, date_format="%d/%m/%Y"),
    "month_first.csv": lambda path: CLEAN.to_csv(path, index=False, date_format="%m/%d/%y"),
    "month_names.csv": lambda path: CLEAN.to_csv(path, index=False, date_format="%b %d, %Y"),
    "compact.csv": lambda path: CLEAN.to_csv(path, index=False, date_format="%Y%m%d"),
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "packed.csv.zip": lambda path: CLEAN.to_csv(path, index=False),
    "table.parquet": lambda path: CLEAN.to_parquet(path),
    "rows.jsonl": lambda path: CLEAN.to_json(path, orient="records", lines=True, date_format="iso"),
    "book.xlsx": write_workbook,
}


def assert_same(data, expected):
    assert data.schema.names == expected.schema.names
    np.testing.assert_array_equal(data.matrix, expected.matrix)
    np.testing.assert_allclose(data.target, expected.target)
    np.testing.assert_array_equal(data.keys, expected.keys)
    assert [column.levels for column in data.schema.columns] == [column.levels for column in expected.schema.columns]


@pytest.mark.parametrize("name", WRITERS)
def test_every_spelling_gives_the_same_dataset(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_same(dataset(tmp_path / name), dataset(CLEAN))


def test_polars_and_numpy():
    assert_same(dataset(polars.from_pandas(CLEAN)), dataset(CLEAN))
    assert dataset(RNG.normal(size=(30, 3)), target=2).schema.names == ["0", "1"]


@given(st.floats(-1e9, 1e9).map(lambda value: round(value, 2)), st.sampled_from(["", ",", " ", "'"]), st.booleans())
def test_numbers_round_trip(value, thousands, decimal_comma):
    text = f"{value:,.2f}".replace(",", thousands)
    text = text.translate(str.maketrans(".,", ",.")) if decimal_comma else text
    assert to_number(text, "," if decimal_comma else ".") == value


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("d,y\n" + "".join(f"0{n}/02/2024,{n}\n" for n in range(1, 9)), {"day_first": True}, "day_first"),
        ("d;y\n" + "".join(f"1,{n}00;{n}\n" for n in range(1, 9)), {"decimal": ","}, "decimal"),
    ],
)
def test_what_is_ambiguous_is_asked(text, settings, message, tmp_path):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(TunerError, match=message):
        dataset(path)
    assert len(dataset(path, **settings).target) == 8


def test_a_file_without_a_header(tmp_path):
    table().to_csv(path := tmp_path / "t.csv", header=False, index=False)
    with pytest.raises(TunerError, match="header = false"):
        dataset(path)
    assert len(dataset(path, "column_5").target) == 700


def test_marks_are_missing_among_numbers_and_levels_among_categories(tmp_path):
    frame = (
        table()
        .astype({"a": object})
        .assign(region=RNG.choice(["NA", "EU", "None"], 700), code=RNG.choice(["00123", "00456"], 700))
    )
    frame.loc[:11, "a"], frame.loc[:4, "b"], frame.loc[20:22, "y"] = [" ", "?", "n/a"] * 4, -200, [-200, np.nan, np.nan]
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    data = dataset(path, missing_values=[-200])
    columns = {column.name: column for column in data.schema.columns}
    assert np.isnan(data.matrix[:, :2]).sum(axis=0).tolist() == [12, 5]
    assert (set(columns["region"].levels), set(columns["code"].levels)) == ({"NA", "EU", "None"}, {"00123", "00456"})
    assert len(data.target) == 697
    assert "missing_target" in kinds(data)


def test_case_does_not_split_a_level_or_hide_a_column():
    frame = table()
    data = dataset(frame.assign(kind=frame["kind"].mask(frame.index < 9, frame["kind"].str.upper())), target="Y")
    assert sorted(data.schema.columns[3].levels) == ["blue", "green", "grey", "red"]
    np.testing.assert_array_equal(data.schema.encode(frame.rename(columns=str.upper)), data.matrix)


def test_a_last_row_that_only_resembles_a_summary_stays(tmp_path):
    frame = table()[["kind", "a", "y"]]
    frame.loc[699, "kind"] = "Average"
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert len(dataset(path).target) == 700


def test_a_type_can_be_overruled():
    assert (
        dataset(table().assign(zip=RNG.integers(5, size=700)), types={"zip": "category"}).roles["zip"]
        == "category, 5 levels"
    )


def test_large_values_stay_apart():
    assert len(np.unique(dataset(table().assign(a=1e12 + table()["a"])).matrix[:, 0])) > 600


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,y\n", "no row"),
        ("a,a,y\n" + "1,2,3\n" * 9, "Two columns are named 'a'"),
        ("a,y\n" + "".join(f"{n},5\n" for n in range(9)), "nothing to predict"),
        ("a,yy\n" + "1,2\n" * 9, "Did you mean 'yy'"),
        ("a,y\n" + "1,2\n3,4\n" * 9 + "1,5,7\n", "more cells than the header"),
        (",".join(f"c{n}" for n in range(10_001)) + ",y\n", "limit is 10,000"),
        ("a,y\n" + "".join(f"{n % 7},c{n % 501}\n" for n in range(2000)), "limit is 500"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_tables_get_a_clear_error(text, message, tmp_path):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(TunerError, match=message):
        dataset(path)


def test_a_table_beyond_memory_is_refused():
    with pytest.raises(TunerError, match="GB of memory"):
        limits.check_memory(10**11, 100)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("Grade", [1, 2, 3, 4, 5] * 40, "regression"),
        ("y", [55, 60, 62, 70, 75, 80, 85, 90, 91, 95], "regression"),
        ("y", [0] * 800 + [1] * 100 + [2] * 20 + [3] * 3, "regression"),
        ("y", [0, 1, 2] * 50, "multiclass"),
        ("account_type", [0, 1, 2, 3] * 10, "multiclass"),
        ("y", [-1, 1] * 10, "binary"),
    ],
)
def test_the_task_is_inferred(name, values, task):
    assert dataset(pd.DataFrame({"x": RNG.normal(size=len(values)), name: values}), name).task == task


def test_a_real_float_is_not_read_by_the_files_decimal_comma():
    assert Column("a", "number", decimal=",").read(pd.Series([1.234, "1.234", None])).tolist()[:2] == [1.234, 1234]


def test_labels_are_kept_as_they_are():
    assert dataset(table().assign(y=RNG.choice([" NA", " EMEA", " APAC"], 700))).classes == [" APAC", " EMEA", " NA"]
