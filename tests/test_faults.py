"""Real processes, killed and crowded."""

import json
import os
import random
import re
import signal
import subprocess
import time
from contextlib import closing

import numpy as np
import optuna
import psutil
import pytest
from support import TUNER, cli, mlflow_runs, problem_of, table, wait_until

from tuner.execution.local import LocalPool
from tuner.store.databases import open_storage
from tuner.store.home import StudyFolder

pytestmark = pytest.mark.slow
KILLS = int(os.environ.get("KILLS", 3))


@pytest.fixture
def start(own_home):
    table(rows=1500).to_csv(data := own_home.parent / "orders.csv", index=False)
    return lambda *options, **how: subprocess.Popen(
        [*TUNER, "tune", data, "--target", "y", "--json", *map(str, options)], stdout=subprocess.PIPE, text=True, **how
    )


def stored(name="orders"):
    try:
        return [trial.params for trial in optuna.load_study(study_name=name, storage=open_storage(None)).trials]
    except KeyError:
        return []


def assert_whole(name, count):
    parents, children = mlflow_runs(name)
    assert sorted(int(run.data.tags["tuner.trial"]) for run in children) == list(range(count))
    assert len({str(params) for params in stored(name)}) == count
    assert all(run.info.status == "FINISHED" for run in parents + children)


def kill(process):
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children), 15)


def test_kills_at_random_times_lose_and_repeat_nothing(start):
    rng, kept, name, studies = random.Random(0), [], "orders0", 0
    kills = 0
    while True:
        process = start("--trials", 24, "--name", name, "--cv", 2, stderr=subprocess.PIPE)
        if rng.random() < 0.85:
            process.stderr.readline()  # most kills should land after the imports, however slow the machine
        try:
            process.wait(rng.uniform(0, 4) if kills < KILLS else 200)
        except subprocess.TimeoutExpired:
            kill(process)
            kills += 1
        assert stored(name)[: len(kept)] == kept
        kept = stored(name)
        if process.returncode != -signal.SIGKILL:
            assert process.returncode == 0
            assert_whole(name, 24)
            if kills >= KILLS:
                return
            studies += 1
            name, kept = f"orders{studies}", []


def test_a_killed_timed_run_resumes(start):
    process, study = start("--time-budget", 10), StudyFolder("orders")
    wait_until(lambda: study.runs() and study.runs()[0].elapsed > 4)
    kill(process)
    spent = study.runs()[0].elapsed
    output, messages = start("--time-budget", 10, stderr=subprocess.PIPE).communicate()
    assert json.loads(output)["run"] == 1
    assert int(re.search(r"(\d+) s left", messages)[1]) <= round(10 - spent)
    assert_whole("orders", len(stored()))


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGTERM], [signal.SIGTERM] * 2])
def test_ctrl_c_or_sigterm_delivers_the_best_model_so_far(start, signals):
    process = start("--time-budget", 500, start_new_session=True)
    wait_until(lambda: len(stored()) >= 2)
    for number in signals:
        os.killpg(process.pid, number)
        time.sleep(0.05)
    result = json.loads(process.communicate(timeout=90)[0])
    assert "interrupted" in [finding["kind"] for finding in result["findings"]]
    assert result["promoted"]
    assert os.path.exists(result["report_path"])
    assert "not_refitted" not in [finding["kind"] for finding in result["findings"]]
    assert_whole("orders", len(stored()))


def test_sync_ends_the_mlflow_run_of_a_killed_process_which_can_still_resume(start):
    process = start("--trials", 30)
    wait_until(lambda: len(stored()) >= 3)
    kill(process)
    assert cli("sync").status == 0
    parents, children = mlflow_runs("orders")
    assert [run.info.status for run in parents] == ["KILLED"]
    assert [run.info.status for run in children] == ["FINISHED"] * len(stored())
    assert json.loads(start("--trials", 30).communicate()[0])["run"] == 1
    assert_whole("orders", 30)


def test_a_second_ctrl_c_leaves_at_once(start):
    process = start("--time-budget", 500, start_new_session=True)
    wait_until(lambda: len(stored()) >= 2)
    for _ in range(2):
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(0.2)
    assert process.wait(30) == 130


def test_eight_processes_share_one_fresh_store(start, own_home):
    (own_home / "mlflow.db").unlink()
    processes = [start("--trials", 3, "--name", f"s{n}", "--n-jobs", 1, "--cv", 2, "--quiet") for n in range(8)]
    assert [process.wait(300) for process in processes] == [0] * 8
    for number in range(8):
        assert_whole(f"s{number}", 3)


def test_a_disk_that_takes_no_more_is_a_clear_error(start):
    import resource

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = start("--trials", 3, preexec_fn=small_files, stderr=subprocess.PIPE)
    message = process.communicate()[1]
    assert process.returncode == 2
    assert "Traceback" not in message
    assert start("--trials", 3).wait() == 0
    assert_whole("orders", 3)


def test_a_worker_that_is_killed_just_as_its_job_ends_costs_no_later_job(tmp_path):
    problem, _ = problem_of(table())
    np.save(tmp_path / "matrix.npy", problem.matrix)
    with closing(LocalPool(1)) as pool:
        pool.deliver(problem, tmp_path / "matrix.npy")
        first = pool.submit(lambda cache: os.getpid()).result()
        pool._busy.update(pool._workers)  # as `abandon` saw it
        pool.abandon()
        pool._busy.clear()
        assert pool.submit(lambda cache: os.getpid()).result() != first
