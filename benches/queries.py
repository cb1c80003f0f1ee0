"""Times single queries on a store through the command, HTTP and Python. It needs the package installed.

python benches/queries.py STORE USER ITEM
"""

import http.client
import json
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import parvecmf
from harness import BINARY, THREADS, Store

REPEAT_COUNT = 7


def list_queries(user: str, item: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each query's positional arguments come first."""
    text = {"text": "smooth dark roast"}
    return {
        "`recommend USER`": ("recommend", {"users": user}),
        "the same, `--liked`": ("recommend", {"users": user, "liked": item}),
        "the same, `--text`": ("recommend", {"users": user, **text}),
        "the same, `--category`": ("recommend", {"users": user, "category": "tea"}),
        "the same, `--per-category`": ("recommend", {"users": user, "per_category": 2}),
        "`similar --item`": ("similar", {"item": item}),
        "`similar --text`": ("similar", text),
        "the same, `--category --max-price`": ("similar", {**text, "category": "coffee", "max_price": 50}),
        "`together`": ("together", {"items": item}),
        "`audience`": ("audience", {"item": item}),
        "`similar --user`": ("similar", {"user": user}),
        "`explain`": ("explain", {"user": user, "item": item}),
        "`predict`": ("predict", {"user": user, "item": item}),
        "`status`": ("status", {}),
    }


def build_cli_arguments(command: str, arguments: dict[str, Any]) -> list[object]:
    positional = [] if command == "similar" else ["users", "items", "user", "item"]
    flags = (
        ([] if name in positional else [f"--{name.replace('_', '-')}"]) + [value] for name, value in arguments.items()
    )
    return [command, *(word for flag in flags for word in flag)]


def time_median_ms(call: Callable[[], object]) -> str:
    def time_once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return f"{1000 * statistics.median(time_once() for _ in range(REPEAT_COUNT)):.3g}"


def post_query(connection: http.client.HTTPConnection, route: str, arguments: dict[str, Any]) -> None:
    connection.request("POST", f"/{route}", json.dumps(arguments))
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body


def main() -> None:
    path, user, item = sys.argv[1:]
    command, package, timings = Store(Path(path)), parvecmf.Store(path, threads=THREADS, progress=False), {}
    warnings.simplefilter("ignore", parvecmf.DataWarning)
    serve = [str(BINARY), "--db", path, "serve", "--listen", "127.0.0.1:0", "--cache", "0", "--timeout", "600"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            connection = http.client.HTTPConnection(server.stdout.readline().strip().split("//")[1])
            for label, (name, arguments) in list_queries(user, item).items():
                by_command = f"{1000 * command.time_median(REPEAT_COUNT, *build_cli_arguments(name, arguments)):.3g}"
                calls = partial(post_query, connection, name, arguments), partial(getattr(package, name), **arguments)
                timings[label] = "; ".join([by_command, *map(time_median_ms, calls)])
        finally:
            server.terminate()
    print(json.dumps(timings))


if __name__ == "__main__":
    main()
