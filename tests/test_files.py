"""Valid files are read, sizes are judged unpacked, and scoring keeps rows and ids as they are."""

import csv
import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli, dataset, kinds, table, tune

from tuner import TunerError
from tuner.data import limits, reading

FRAME = table(rows=120)
IDS = [1234567890123456789, None, 1001]


@pytest.fixture(scope="module")
def study():
    return tune(table(), trials=1)


def scored(study, path, *options):
    done = cli("predict", study.name, path, *options)
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out), dtype=str, keep_default_na=False)


def assert_is_frame(data):
    np.testing.assert_array_equal(data.schema.encode(FRAME), data.matrix)
    np.testing.assert_array_equal(data.target, FRAME["y"])


@settings(max_examples=20)
@given(
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ",")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "NA", "#N/A"]),
    st.sampled_from([str, str.upper, " {} ".format]),
    st.permutations(list(FRAME)),
)
def test_respelling_a_file_leaves_predictions_unchanged(
    study, tmp_path_factory, marks, encoding, quoting, end, blank, heading, order
):
    path = tmp_path_factory.mktemp("respelled") / "rows.csv"
    options = {"encoding": encoding, "quoting": quoting, "lineterminator": end, "na_rep": blank}
    FRAME[order].rename(columns=heading).to_csv(path, index=False, sep=marks[0], decimal=marks[1], **options)
    np.testing.assert_allclose(scored(study, path)["prediction"].astype(float), study.model.predict(FRAME))


@pytest.mark.parametrize("cell", ["x" * 1_000_000, "Smith, John ", 'a "b\n' * 50_000], ids=["long", "quoted", "lines"])
def test_a_long_or_quoted_cell_is_no_damage(cell, tmp_path):
    frame = pd.concat([FRAME] * 40, ignore_index=True).assign(note=None)
    frame.loc[4, "note"] = cell
    frame.to_csv(tmp_path / "t.csv", index=False)
    limit = csv.field_size_limit()
    assert len(dataset(tmp_path / "t.csv").target) == len(frame)
    assert csv.field_size_limit() == limit


def test_a_zip_from_a_mac(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name, content in {"t/": "", "t/t.csv": FRAME.to_csv(index=False), "__MACOSX/t/._t.csv": "\0"}.items():
            archive.writestr(name, content)
    assert_is_frame(dataset(tmp_path / "t.zip"))


def test_a_parquet_folder(study, tmp_path):
    FRAME.to_parquet(folder := tmp_path / "orders", partition_cols=["kind"])
    (folder / "_SUCCESS").touch()
    assert sorted(dataset(folder).schema.names) == ["a", "b", "c", "kind"]
    assert sorted(scored(study, folder)["prediction"].astype(float)) == pytest.approx(
        sorted(study.model.predict(FRAME))
    )
    (folder / "kind=red" / "cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(TunerError, match="Cannot read"):
        dataset(folder)


def test_a_hidden_sheet_and_a_far_cell_are_left_out(tmp_path, monkeypatch):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        table(seed=1).to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert_is_frame(dataset(path))
    book = openpyxl.load_workbook(path)
    book["Data"]["XFD1048576"] = "x"
    book.save(path)
    assert_is_frame(data := dataset(path))
    assert "footer_rows" in kinds(data)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.jsonl.gz"])
def test_the_limit_is_judged_on_the_unpacked_size(name, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 3e8)
    first, row = (b"a,y\n", b"1,2\n") if "csv" in name else (b"", b'{"a":1,"y":2}\n')
    (tmp_path / name).write_bytes(gzip.compress(first) + gzip.compress(row * 10**6) * 60)
    with pytest.raises(TunerError, match="GB of memory"):
        dataset(tmp_path / name)


def test_a_name_is_found_however_its_words_are_parted(tmp_path):
    (path := tmp_path / "t.csv").write_text("Prices\n" + FRAME.rename(columns={"y": "Avg Price"}).to_csv(index=False))
    assert dataset(path, "avg_price").target_name == "Avg Price"
    with pytest.raises(TunerError, match="no column 'avg_price'"):
        dataset(FRAME.rename(columns={"y": "Avg Price", "a": "AvgPrice"}), "avg_price")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.parquet", lambda frame, path: frame.astype({"id": "Int64"}).to_parquet(path)),
        ("t.parquet", lambda frame, path: frame.astype({"id": "Int64"}).set_index("id").to_parquet(path)),
        ("t.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("t.csv", lambda frame, path: frame.to_csv(path, index=False)),
        ("t.xlsx", lambda frame, path: frame.assign(id=[str(IDS[0]), *IDS[1:]]).to_excel(path, index=False)),
    ],
)
def test_carried_ids_are_unchanged(study, name, write, tmp_path):
    write(FRAME.head(3).assign(id=pd.Series(IDS, dtype=object)), path := tmp_path / name)
    assert scored(study, path, "--carry", "id")["id"].tolist() == [str(IDS[0]), "", "1001"]
    records = json.loads(cli("predict", study.name, path, "--carry", "id", "--json").out)["predictions"]
    assert [record["id"] and int(record["id"]) for record in records] == IDS


def test_a_named_range_index_is_carried_across_batches(study, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CELLS", 500)
    FRAME.set_axis(pd.RangeIndex(1000, 1120, name="order")).to_parquet(tmp_path / "t.parquet")
    assert scored(study, tmp_path / "t.parquet", "--carry", "order")["order"].astype(int).tolist() == [
        *range(1000, 1120)
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_blank_row_within_a_file_is_scored_and_those_after_it_are_not(study, name, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CELLS", 500)
    frame = FRAME.mask(pd.Series(FRAME.index.isin([5, 99, 100])), axis=0)
    padded = frame.reindex(range(350))
    (padded.to_csv if name == "t.csv" else padded.to_excel)(tmp_path / name, index=False)
    np.testing.assert_allclose(scored(study, tmp_path / name)["prediction"].astype(float), study.model.predict(frame))
