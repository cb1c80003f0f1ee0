"""Times the Python package against the command, from the same reviews to lists for all users."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd

import parvecmf
from harness import THREADS, Store, format_duration, print_row

ROUND_COUNT = 3


def time_cli(dump: Path, directory: Path) -> tuple[float, float]:
    store = Store(directory / "command")
    return store.run_command("ingest", dump).seconds, store.time_median(1, "recommend", "--all", "-n", 10)


def time_python(frame: pd.DataFrame, directory: Path) -> tuple[float, float]:
    store, start = parvecmf.Store(directory / "package", threads=THREADS, progress=False), time.perf_counter()
    store.ingest(frame)
    ingested = time.perf_counter()
    store.recommend(all=True, n=10)
    return ingested - start, time.perf_counter() - ingested


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="a plain CSV")
    dump = parser.parse_args().reviews
    frame, rounds = pd.read_csv(dump), []
    for _ in range(ROUND_COUNT):
        with tempfile.TemporaryDirectory() as directory:
            rounds.append((time_cli(dump, Path(directory)), time_python(frame, Path(directory))))
    print_row("work", "command", "Python", "ratio")
    print_row(*["---"] * 4)
    for label, phases in [("`ingest`", slice(1)), ("lists for all users", slice(1, 2)), ("both", slice(2))]:
        command, package = (
            statistics.median(sum(timings[phases]) for timings in side) for side in zip(*rounds, strict=True)
        )
        print_row(label, format_duration(command), format_duration(package), f"{package / command:.2f}")


if __name__ == "__main__":
    main()
