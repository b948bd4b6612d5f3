"""Tuning and scoring straight from SQLite and PostgreSQL."""

import io
import os
import shutil
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from support import cli, dataset, free_port, shell, table

from tuner import TunerError
from tuner.data import sql

PASSWORD = "s3cr3t-Xq"
QUERY = "select a, b, c, kind, y from orders where kind not like '%:x%' order by id"
FRAME = table().assign(id=10**18 + np.arange(700))
QUICK = ["--trials", 1, "--backends", "lightgbm", "--n-jobs", 1, "--cv", 2, "--max-rounds", 60]


@pytest.fixture(scope="module")
def postgresql():
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    folder, port = Path(tempfile.mkdtemp()), free_port()
    (folder / "password").write_text(PASSWORD)
    owner = {"user": "postgres", "cwd": folder} if os.geteuid() == 0 else {}
    if owner:
        shutil.chown(folder, "postgres")
    shell(
        programs[-1] / "initdb",
        "-N",
        "-U",
        "me",
        "-A",
        "scram-sha-256",
        "--pwfile",
        folder / "password",
        folder / "data",
        **owner,
    )
    control = [programs[-1] / "pg_ctl", "-D", folder / "data", "-l", folder / "log"]
    shell(*control, "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start", **owner)
    yield filled(f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/postgres")
    shell(*control, "-m", "immediate", "stop", **owner)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    return filled(f"sqlite:///{tmp_path_factory.mktemp('my shop') / 'shop.db'}")


def filled(url):
    engine = sqlalchemy.create_engine(sql.with_driver(sqlalchemy.make_url(url)), poolclass=sqlalchemy.NullPool)
    FRAME.to_sql("orders", engine, index=False)
    return url


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def url(request):
    return request.getfixturevalue(request.param)


def test_a_query_in_batches_is_the_table(url, monkeypatch):
    monkeypatch.setattr(sql, "_BATCH_ROWS", 7)  # some hold no blank, and some nothing else
    query = QUERY.replace(" c,", " c, case when id % 1000 > 50 then id % 7 end as n,")
    frame = FRAME.assign(n=(FRAME["id"] % 7).where(FRAME.index > 50))[["a", "b", "c", "n", "kind", "y"]]
    assert dataset(url, query=query).fingerprint() == dataset(frame).fingerprint()


def test_tuning_and_scoring_leave_the_password_nowhere(url, own_home):
    tuned = cli("tune", url, "--query", QUERY, "--target", "y", *QUICK)
    done = cli("predict", "y", url, "--query", "select * from orders order by id", "--carry", "id")
    assert (tuned.status, done.status) == (0, 0), tuned.err + done.err
    scored = pd.read_csv(io.StringIO(done.out))
    assert scored["id"].tolist() == FRAME["id"].tolist()
    assert np.corrcoef(scored["prediction"], FRAME["y"])[0, 1] > 0.9
    assert PASSWORD not in tuned.out + tuned.err + cli("show", "y", "--json").out + cli("show", "y", "--code").out
    assert not [file for file in own_home.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    "query",
    [
        "delete from orders",
        "delete from orders returning *",
        "with gone as (delete from orders returning *) select * from gone",
        "select * from orders; commit; delete from orders; commit",
        "commit; drop table orders",
        "select * into copied from orders",
        "vacuum into 'copied.db'",
    ],
)
def test_a_query_cannot_write(url, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TunerError, match="one SELECT statement"):
        dataset(url, query=query)
    assert len(dataset(url, query=QUERY).target) == 700
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_postgresql_is_read_only_and_streams_its_own_types(postgresql):
    query = "select current_setting('transaction_read_only'), (select count(*) from pg_cursors)"
    assert next(sql.query_batches(postgresql, query)).iloc[0].tolist() == ["on", 1]
    query = """select a::numeric(9, 4), b > 0 as flag, date '2020-01-01' + (id % 900)::int as day,
        interval '7 hours' * (id % 50) as span, md5(id::text)::uuid as token, y::numeric from orders order by id"""
    data = dataset(postgresql, query=query)
    assert list(data.roles.values()) == ["number", "boolean", "date", "duration", "left out: a row id", "target"]
    assert Decimal(str(data.target[0])) == Decimal(str(FRAME["y"][0]))


@pytest.mark.slow
def test_the_password_can_come_from_the_environment(postgresql, monkeypatch):
    without = postgresql.replace(f":{PASSWORD}", "")
    refused = cli("tune", postgresql.replace(PASSWORD, "wr0ng one"), "--query", QUERY, "--target", "y")
    assert (refused.status, "wr0ng" in refused.err, "authentication" in refused.err) == (2, False, True)
    monkeypatch.setenv(sql.PASSWORD_VARIABLE, PASSWORD)
    assert len(dataset(without, query=QUERY).target) == 700


@pytest.mark.parametrize(
    ("source", "query", "message"),
    [
        (None, None, "needs `query`"),
        (None, "select * from order_lines", "no such table"),
        (None, "select * from orders where 0", "no row"),
        (None, "select a, a, y from orders", "Two columns"),
        ("sqlite:///absent.db", QUERY, "no file absent.db"),
        ("orders.csv", QUERY, "needs a database"),
        ("https://me:s3cr3t@127.0.0.1/orders.csv", None, "download it first"),
        ("postgresql://me:s3@cr3t@127.0.0.1/shop", QUERY, "%40"),
        ("postgresql://me:s3cr3t/shop", QUERY, "not of the form"),
        ("mysql://me:s3cr3t@127.0.0.1/shop", QUERY, "not installed"),
    ],
)
def test_mistakes_get_one_message(sqlite, source, query, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TunerError, match=message) as caught:
        dataset(source or sqlite, query=query)
    assert "cr3t" not in str(caught.value)
    assert not list(tmp_path.iterdir())
