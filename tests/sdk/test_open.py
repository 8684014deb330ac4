"""What is particular to `likewise.open()`. Most of its calls are tested as a server's are."""

import gc
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import psutil
import pytest

import likewise
from support.burdens import SCALED_SERIES, series
from support.processes import LIKEWISE
from support.waiting import eventually

ROWS = [{"id": number, "x": number, "y": number % 3} for number in range(30)]


def run_script(folder, text):
    (folder / "script.py").write_text(f"import likewise\nROWS = {ROWS}\n{textwrap.dedent(text)}")
    return subprocess.run(
        [sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, timeout=120
    )


def test_a_script_needs_no_guard_and_its_process_is_left_as_it_was(tmp_path):
    run = run_script(
        tmp_path,
        """
        import gc, logging, os, signal, sys, psutil

        def settings():
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            loggers = [logging.getLogger(name) for name in (None, "likewise")]
            logs = [(each.level, each.handlers[:], each.propagate) for each in loggers]
            return handlers, logs, sys.getswitchinterval(), gc.get_freeze_count(), {**os.environ}

        print("began")
        before, process, client = settings(), psutil.Process(), likewise.open()
        cases = client.create("line", ROWS)
        assert cases.retrieve({"x": 7})[0].id == "7"
        assert not process.children() and not process.net_connections("inet")
        cases.feedback([likewise.Triplet(0, 3, 1)] * 5)
        assert cases.train().feedback_count == 5
        assert settings() == before and os.listdir() == ["script.py"]
        print(*(child.pid for child in process.children()))
        """,
    )
    assert (run.returncode, run.stderr) == (0, "")
    began, trainer = run.stdout.split()
    assert began == "began" and not psutil.pid_exists(int(trainer))


def test_an_interrupt_ends_a_call_and_the_client_goes_on(tmp_path):
    run = run_script(
        tmp_path,
        """
        def rows():
            yield from ({"x": number} for number in range(100_000))
            raise KeyboardInterrupt

        with likewise.open() as client:
            cases = client.create("line", ROWS)
            try:
                cases.upsert(rows())
            except KeyboardInterrupt:
                print(cases.count(), cases.upsert([{"id": "new", "x": 1}]), cases.count())
        """,
    )
    assert (run.stdout, run.stderr) == ("30 ['new'] 31\n", "")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no timer signal")
def test_ctrl_c_at_any_moment_of_a_call_is_a_keyboard_interrupt(tmp_path):
    run = run_script(
        tmp_path,
        """
        import random, signal

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with likewise.open() as client:
            values = [random.random() for _ in range(20_000)]
            cases = client.create("line", {"x": values, "y": values}, {"solution": "y"})
            for call in (
                lambda: cases.retrieve({"x": 0.5}),
                lambda: cases.predict({"x": 0.5}),
                lambda: cases.retrieve_many([{"x": 0.5}] * 2),
                lambda: cases.update([{"id": 1, "x": 0.5}]),
            ):
                call()
                for _ in range(100):
                    try:
                        signal.setitimer(signal.ITIMER_REAL, random.uniform(0.001, 0.003))
                        for _ in range(500):
                            call()
                    except KeyboardInterrupt:
                        pass
            print(cases.count())
        """,
    )
    assert (run.returncode, run.stdout) == (0, "20000\n"), run.stderr
    assert "call failed" not in run.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_process_opens_its_own(tmp_path):
    run = run_script(
        tmp_path,
        """
        import multiprocessing

        def child():
            try:
                cases.count()
            except likewise.FailedPrecondition as error:
                print(error)
            with likewise.open() as own:
                print(len(own.create("line", ROWS).retrieve_many(ROWS * 10)))

        cases = likewise.open().create("line", ROWS)
        cases.retrieve_many(ROWS * 10)
        (process := multiprocessing.get_context("fork").Process(target=child)).start()
        process.join()
        """,
    )
    assert "opened before the process forked" in run.stdout and run.stdout.endswith("300\n")


@pytest.mark.sqlite_only
def test_it_and_a_server_open_each_other_s_folder_but_never_both(start_server, tmp_path):
    with likewise.open(tmp_path / "data") as client:
        model = client.create("line", ROWS).set_weights({"y": 1})
        with pytest.raises(likewise.Unavailable, match="in use"):
            start_server(tmp_path / "data")
        with pytest.raises(likewise.FailedPrecondition, match="in use"):
            likewise.open(tmp_path / "data")
        with pytest.raises(likewise.Unavailable, match="in use"):  # a refusal frees no lock
            start_server(tmp_path / "data")
    server = start_server(tmp_path / "data")
    assert server.client["line"].model() == model
    server.client["line"].delete([0])
    with pytest.raises(likewise.FailedPrecondition, match="in use"):
        likewise.open(tmp_path / "data")
    server.stop()
    with likewise.open(str(tmp_path / "data")) as client:
        assert client["line"].count() == 29


def test_a_folder_stays_locked_after_its_holder_has_copied_it(tmp_path):
    with likewise.open(folder := tmp_path / "data") as client:
        cases = client.create("line", ROWS)
        client.backup(tmp_path / "backup")
        shutil.copytree(folder, tmp_path / "copy")
        assert "is in use" in run_script(tmp_path, "likewise.open('data').close()").stderr
        restore = [*LIKEWISE, "restore", "backup", "--data", "data"]
        assert (
            "in use" in subprocess.run(restore, cwd=tmp_path, capture_output=True, text=True).stderr
        )
        cases.upsert([{"id": "later", "x": 1}])
        shutil.copytree(folder, tmp_path / "as-after-a-kill")
    with likewise.open(tmp_path / "as-after-a-kill") as client:
        assert client["line"].count() == 31


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_process_neither_frees_nor_keeps_the_folder(tmp_path):
    run = run_script(
        tmp_path,
        """
        import os, shutil, subprocess, sys, time

        client = likewise.open("data")
        shutil.copytree("data", "copy")
        if not (child := os.fork()):
            client.close()
            os.close(1), os.close(2)
            time.sleep(60)
            os._exit(0)
        subprocess.run([sys.executable, "-c", "import likewise; likewise.open('data')"])
        print(child, flush=True)
        os._exit(0)
        """,
    )
    child = psutil.Process(int(run.stdout))
    try:
        assert "is in use" in run.stderr
        likewise.open(tmp_path / "data").close()
    finally:
        child.kill()


def test_a_client_that_is_dropped_lets_its_folder_go(tmp_path):
    cases = likewise.open(tmp_path).create("line", ROWS)
    gc.collect()
    assert cases.count() == 30
    del cases
    gc.collect()
    with likewise.open(tmp_path) as client:
        assert client.list() == ["line"]


def test_a_backup_of_memory_is_restored_as_a_folder(tmp_path):
    with likewise.open() as client:
        client.create("line", ROWS)
        client.backup(tmp_path / "backup")
    subprocess.run([*LIKEWISE, "restore", "backup", "--data", "data"], cwd=tmp_path, check=True)
    with likewise.open(tmp_path / "data") as client:
        assert [case["x"] for case in client["line"].scan()] == [*range(30)]


def test_several_are_apart_and_threads_share_one():
    def work(number):
        cases = (first, second)[number % 2]["line"]
        cases.upsert([{"id": number, "x": number}])
        return cases.retrieve({"x": number}, k=1)[0].id

    with likewise.open() as first, likewise.open(limits={"k": 5}) as second:
        for client in (first, second):
            client.create("line", ROWS[:2])
        with ThreadPoolExecutor(8) as threads:
            assert [*threads.map(work, range(100))] == [*map(str, range(100))]
        assert (first["line"].count(), first["line"].get([3])) == (51, [None])
        assert len(first["line"].retrieve({"x": 1}, k=6)) == 6
        with pytest.raises(likewise.ResourceExhausted, match="limit k is 5"):
            second["line"].retrieve({"x": 1}, k=6)


def test_a_deadline_and_closing_end_calls():
    client, (slow,) = likewise.open(), series(1, 3000)
    cases = client.create("curves", series(1000, 3000), SCALED_SERIES)
    for call in (
        cases.retrieve,
        lambda query, timeout: cases.retrieve_many([query], timeout=timeout),
    ):
        with pytest.raises(likewise.DeadlineExceeded, match="Likewise did not answer in time"):
            call(slow, timeout=0.1)
    with ThreadPoolExecutor(3) as threads, client:
        calls = [threads.submit(cases.retrieve, slow), threads.submit(cases.retrieve_many, [slow])]
        calls.append(threads.submit(list, cases.watch_models()))
        eventually(lambda: all(call.running() for call in calls))
    assert all(isinstance(call.exception(), likewise.FailedPrecondition) for call in calls)
    with pytest.raises(likewise.FailedPrecondition, match="closed"):
        cases.count()
    client.close()


@pytest.mark.parametrize(
    "query",
    [
        {"size": 2, "name": "a"},
        {"size": float("nan"), "name": "é"},
        {"day": date(2020, 1, 2), "moment": datetime(2020, 1, 1, tzinfo=UTC), "tags": {"x"}},
        {"day": {"$gte": date(2020, 1, 2)}, "ok": True},
        {"$like": ["1", "2"]},
        {"size": float("inf")},
        {"size": 2**70},
        {"name": "\ud800"},
        {"nmae": "a"},
        {1: 2},
        "a",
        {},
    ],
    ids=ascii,
)
def test_what_is_not_encoded_comes_out_as_what_is(client, name, query):
    rows = [
        {"id": 1, "size": 1, "name": "a", "day": date(2020, 1, 1), "tags": ["x"], "ok": True},
        {"id": 2, "size": 2.5, "name": "é", "day": date(2021, 1, 1), "tags": ["x", "y"]},
        {"id": 3, "moment": datetime(2020, 1, 1, 12, tzinfo=UTC), "day": date(2022, 1, 1)},
    ]

    def outcome(client):
        try:
            return repr(client.create(name, rows).retrieve(query, explain=True))
        except likewise.Error as error:
            return repr(error)

    with likewise.open() as in_process:
        assert outcome(in_process) == outcome(client)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"folder": 5}, "path of a folder"),
        ({"folder": ""}, "path of a folder"),
        ({"folder": __file__}, "Cannot use"),
        ({"limits": {"kk": 5}}, "no limit"),
        ({"limits": ["k=5"]}, "limits is a dict"),
        ({"timeout": -1}, "number of seconds"),
    ],
)
def test_bad_arguments_are_refused(arguments, reason):
    with pytest.raises((likewise.InvalidArgument, likewise.FailedPrecondition), match=reason):
        likewise.open(**arguments)


def test_it_serves_after_the_main_thread_has_ended_and_holds_no_exit_up(tmp_path):
    run = run_script(
        tmp_path,
        """
        import atexit, threading

        def late():
            threading.main_thread().join()
            print(len(cases.upsert([{"x": 1}])), len(cases.retrieve_many(ROWS * 10)))

        client = likewise.open()
        cases = client.create("line", ROWS)
        curves = client.create("curves", [{"x": [n, *range(3000)]} for n in range(50)],
                               {"attributes": {"x": "series"}, "measures": {"x": {"scale": 1}}})
        slow = [{"x": [*range(3000)]}] * 300
        threading.Thread(target=curves.retrieve_many, args=(slow,), daemon=True).start()
        threading.Thread(target=late).start()
        atexit.register(lambda: print(cases.count()))
        """,
    )
    assert (run.returncode, run.stdout) == (0, "1 300\n31\n")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no timer signal")
def test_a_signal_s_handler_may_close_it_in_mid_call(tmp_path):
    run = run_script(
        tmp_path,
        """
        import signal

        for _ in range(5):
            client = likewise.open()
            cases = client.create("line", ROWS)
            signal.signal(signal.SIGALRM, lambda *_: client.close())
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            try:
                while True:
                    cases.retrieve({"x": 1})
            except likewise.FailedPrecondition:
                print("closed")
        """,
    )
    assert (run.stdout, run.stderr) == ("closed\n" * 5, "")


def test_importing_all_of_it_leaves_the_built_in_open_alone():
    assert "open" not in likewise.__all__
