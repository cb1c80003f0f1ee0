"""Runs and times the release binary, and prints results as Markdown rows."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

THREADS = 2
ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("PARVECMF_BIN", ROOT / "target/release/parvecmf"))
PEER = [sys.executable, ROOT / "benches/peer.py"]
FINEFOODS_REVIEWS = 568_454
BATCH_COUNT, BATCH_ROWS = 30, 1000
PEER_MATCHED_FLAGS = ["--model", "paper", "--epochs", "10", "--infer-epochs", "5", "--iterations", "10"]


@dataclass
class ProcessResult:
    seconds: float
    peak_bytes: int
    output: str

    def parse_json(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def run_process(command: Sequence[object], keep_output: bool = True) -> ProcessResult:
    """Times a whole process, from its start to its exit."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(argument) for argument in command], stdout=output if keep_output else subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return ProcessResult(seconds, usage.ru_maxrss * 1024, output.read())


@dataclass
class Store:
    path: Path

    def run_command(self, *arguments: object, output: str = "json", keep_output: bool = True) -> ProcessResult:
        flags = ["--db", self.path, "--threads", THREADS, "--quiet", "--format", output]
        return run_process([BINARY, *flags, *arguments], keep_output)

    def time_median(self, repeat_count: int, *arguments: object) -> float:
        return statistics.median(
            self.run_command(*arguments, output="csv", keep_output=False).seconds for _ in range(repeat_count)
        )

    def read_last_training(self) -> Any:
        return self.run_command("history", "--kind", "train").parse_json()["details"]

    def time_appends(self, batches: Sequence[Path]) -> float:
        """The median time of ingesting each batch."""
        return statistics.median(self.run_command("ingest", batch, "--retrain", "never").seconds for batch in batches)


def generate_reviews(directory: Path, times: float) -> tuple[Path, list[Path]]:
    """A dump of `times` the FineFoods shape, and the batches of reviews that follow it."""
    initial_rows = round(FINEFOODS_REVIEWS * times)
    total_scale = (initial_rows + BATCH_COUNT * BATCH_ROWS) / FINEFOODS_REVIEWS
    paths = [directory / f"x{times}-{number}.csv" for number in range(BATCH_COUNT + 1)]
    command = [str(BINARY), "generate", "--times", str(total_scale), "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        header = process.stdout.readline()
        for path, rows in zip(paths, [initial_rows] + [BATCH_ROWS] * BATCH_COUNT, strict=True):
            with path.open("wb") as file:
                file.write(header)
                file.writelines(process.stdout.readline() for _ in range(rows))
    return paths[0], paths[1:]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"
