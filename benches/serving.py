"""Loads `serve`, and implicit behind FastAPI and uvicorn, with the same requests over loopback. It needs wrk."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from harness import BINARY, PEER, ROOT, THREADS, Store, format_duration, print_row, run_process

CONNECTIONS, SECONDS, ROUNDS = 32, 5, 3
INGESTS, INGEST_ROWS = 100, 50


@contextmanager
def run_server(command: Sequence[object], **environment: str) -> Iterator[str]:
    """Runs a command in which `{port}` is replaced by a free port, and yields its address once it responds."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [str(argument).replace("{port}", str(port)) for argument in command]
    with subprocess.Popen(arguments, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not is_responding(f"http://127.0.0.1:{port}/openapi.json"):
                time.sleep(0.1)
            # Until all of uvicorn's workers are up, one of them would take every connection.
            time.sleep(3)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def is_responding(address: str) -> bool:
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).close()
    except OSError:
        return False
    return True


def start_load(address: str, paths: Path, rate: float = 0, seconds: int = SECONDS) -> subprocess.Popen[str]:
    """At about `rate` requests a second, or with 0 as fast as they are answered."""
    flags = f"-t1 -c{CONNECTIONS} -d{seconds}s --timeout 10s -s".split()
    delay_ms = 1000 * CONNECTIONS / rate if rate else 0
    command = ["wrk", *flags, str(ROOT / "benches/load.lua"), address, "--", str(paths), str(delay_ms)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def wait_for_result(load: subprocess.Popen[str]) -> Any:
    result = json.loads(load.communicate()[0].splitlines()[-1])
    return result | {"rate": result["requests"] / result["seconds"]}


def print_result(name: str, result: Any) -> None:
    print_row(
        name,
        f"{result['rate']:,.0f}/s",
        format_duration(result["p99"]),
        f"{result['failed']} of {result['requests']:,}",
    )


def prepare_inputs(dump: Path, directory: Path) -> tuple[Path, list[Path]]:
    """Holds out the newest rows as daily dumps, and writes one request path per user, shuffled."""
    rows = pd.read_csv(dump, dtype=str, keep_default_na=False).sort_values("time", kind="stable")
    first = len(rows) - INGESTS * INGEST_ROWS
    days = [directory / f"day-{number}.csv" for number in range(INGESTS)]
    rows[:first].to_csv(directory / "past.csv", index=False)
    for number, day in enumerate(days):
        rows[first + number * INGEST_ROWS :][:INGEST_ROWS].to_csv(day, index=False)
    users = rows.user[:first].drop_duplicates().sample(frac=1, random_state=1)
    (directory / "paths").write_text("".join(f"/recommend?user={quote(user)}&n=10\n" for user in users))
    return directory / "past.csv", days


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="a CSV with user, item, rating and time")
    parser.add_argument("--catalog", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        (past, days), store, paths = (
            prepare_inputs(args.reviews, directory),
            Store(directory / "store"),
            directory / "paths",
        )
        if args.catalog:
            store.run_command("catalog", args.catalog)
        store.run_command("ingest", past)
        run_process([*PEER, "fit", past, directory])
        serve = [BINARY, "--db", store.path, "--threads", THREADS, "serve", "--listen", "127.0.0.1:{port}"]
        uvicorn: list[object] = [sys.executable, "-m", "uvicorn", "peer_server:app", "--app-dir", ROOT / "benches"]
        uvicorn += ["--port", "{port}", "--workers", THREADS, "--log-level", "warning", "--no-access-log"]
        print_row("load", "requests", "p99", "failed")
        print_row(*["---"] * 4)
        with (
            run_server(serve) as cached,
            run_server([*serve, "--cache", 0]) as uncached,
            run_server(uvicorn, PEER_DIRECTORY=scratch, OPENBLAS_NUM_THREADS="1") as peer_address,
        ):
            rounds = [
                [wait_for_result(start_load(side, paths)) for side in (peer_address, uncached, cached)]
                for _ in range(ROUNDS)
            ]
            peer, *peaks = (
                sorted(side, key=lambda result: result["rate"])[ROUNDS // 2] for side in zip(*rounds, strict=True)
            )
            print_result("implicit, FastAPI and uvicorn, at its peak", peer)
            for name, address, peak in zip(["`serve --cache 0`", "`serve`"], [uncached, cached], peaks, strict=True):
                print_result(f"{name} at its peak: {peak['rate'] / peer['rate']:.1f}x", peak)
                # A connection's delay starts after its response, so the nominal rate is set above the target.
                print_result("at about half of that", wait_for_result(start_load(address, paths, 0.6 * peak["rate"])))
            load = start_load(cached, paths, 0.25 * peaks[0]["rate"], seconds=3600)
            try:
                store.time_appends(days)
                store.run_command("train")
            finally:
                load.send_signal(signal.SIGINT)
            print_result(f"`serve` during {INGESTS} ingests and a training", wait_for_result(load))


if __name__ == "__main__":
    main()
