"""Long calls release the GIL, show progress and stop on Ctrl-C."""

import contextlib
import fcntl
import multiprocessing
import signal
import sqlite3
import subprocess
import sys

import pytest
from conftest import FAST_SETTINGS, read_command_rows

import parvecmf

# Each call would run for hours. The thread that echoes standard input runs only if the call has released the GIL.
SCRIPT = """
import signal, sys, threading, parvecmf
signal.signal(signal.SIGINT, signal.default_int_handler)
store = parvecmf.Store(sys.argv[1])
threading.Thread(target=lambda: print(input(), flush=True)).start()
try:
    store.{call}
except KeyboardInterrupt:
    print(len(store.recommend("user-7")))
"""


def interrupt_call(store, call, phase):
    command = [sys.executable, "-c", SCRIPT.format(call=call), store.path]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes, text=True) as child:
        try:
            assert any(line.startswith(phase) for line in child.stderr)
            print("still here", file=child.stdin, flush=True)
            assert child.stdout.readline() == "still here\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "5\n"
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("call", "phase"),
    [
        ("train(epochs=10_000, dims=1024, sample=0)", "text"),
        ("train(infer_epochs=10_000, dims=256, sample=0)", "infer"),
        ("train(model='paper', iterations=10_000, dims=256)", "factors"),
        ("evaluate(epochs=10_000, dims=1024, sample=0)", "evaluate"),
    ],
)
def test_ctrl_c_cancels_call_and_leaves_store_unchanged(empty_store, reviews, call, phase):
    empty_store.ingest(reviews, **FAST_SETTINGS)
    before = empty_store.recommend("user-7")
    interrupt_call(empty_store, call, phase)
    assert (
        empty_store.recommend("user-7").equals(before)
        and empty_store.status()["settings"]["dims"] == FAST_SETTINGS["dims"]
    )
    assert read_command_rows(empty_store, "check")[0]["problems"] == []


def test_lock_wait_is_interruptible_and_optional(shop):
    with open(shop.path / "writer.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        interrupt_call(shop, "train()", "wait")
        with pytest.raises(parvecmf.LockedError):
            parvecmf.Store(shop.path, wait=False).train()


def test_forget_behind_open_reader_is_interruptible(empty_store, reviews):
    empty_store.ingest(reviews, **FAST_SETTINGS)
    with contextlib.closing(sqlite3.connect(empty_store.path / "reviews.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM reviews").fetchall()
        interrupt_call(empty_store, "forget('user-1')", "wait for readers")
        assert "still on disk" in read_command_rows(empty_store, "status")[0]["advice"]
    empty_store.hide("tea")
    assert "still on disk" not in empty_store.status()["advice"]


def count_lists(store):
    return len(store.recommend(all=True, n=1))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_process_can_read_but_not_write(shop):
    expected = count_lists(shop)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_lists, [shop]).get(60) == expected
        with pytest.raises(parvecmf.InvalidRequestError, match="spawn"):
            pool.apply_async(shop.train).get(60)
