"""Runs the release binary and the Python stack side by side, with matched settings and two threads.

Where the processor has AVX-512, our side runs twice: with that, and with our kernels capped at AVX2.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from harness import PEER, PEER_MATCHED_FLAGS, Store, format_duration, generate_reviews, print_row, run_process
from sentences import generate_power_law_dump

T = TypeVar("T")
CPU = Path("/proc/cpuinfo")
WIDTHS = ["widest", "avx2"] if CPU.exists() and "avx512f" in CPU.read_text() else ["widest"]
PASSES = {"text": 10, "infer": 5}
PEER_QUERY = """
import sys, scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares as Als
ratings = scipy.sparse.load_npz(sys.argv[1] + "/ratings.npz")
print(Als.load(sys.argv[1] + "/als.npz").recommend(1000, ratings[1000], N=5))
"""


def measure_each_width(measure: Callable[[str], T]) -> list[T]:
    results = []
    for width in WIDTHS:
        os.environ["PARVECMF_SIMD"] = width
        results.append(measure(width))
    del os.environ["PARVECMF_SIMD"]
    return results


def compute_medians(rounds: Sequence[Sequence[float]]) -> list[float]:
    """The median of each side over interleaved rounds, since a shared machine's speed drifts."""
    return [statistics.median(side) for side in zip(*rounds, strict=True)]


def print_times(label: str, our_values: Sequence[float], peer_value: float) -> None:
    print_row(
        label,
        format_duration(peer_value),
        *(f"{format_duration(value)}, {peer_value / value:.1f}x" for value in our_values),
    )


def print_rates(label: str, our_values: Sequence[float], peer_value: float) -> None:
    print_row(label, f"{peer_value:,.0f}/s", *(f"{value:,.0f}/s, {value / peer_value:.1f}x" for value in our_values))


def compare_pipeline(name: str, dump: Path, directory: Path, rounds: int) -> Store:
    """From a file to a first list, with the paper's model. Our rounds run before and after the peer's one."""

    def time_first_list(width: str) -> dict[str, float]:
        store = Store(directory / width)
        shutil.rmtree(store.path, ignore_errors=True)
        seconds = store.run_command("ingest", dump, *PEER_MATCHED_FLAGS).seconds + store.time_median(
            1, "recommend", "user-1"
        )
        return compute_rates(store.read_last_training(), seconds)

    def compute_rates(training: Any, seconds: float) -> dict[str, float]:
        rate = {phase: passes * training["words"] / training["seconds"][phase] for phase, passes in PASSES.items()}
        return {**rate, "seconds": seconds}

    measured = [measure_each_width(time_first_list) for _ in range(rounds // 2)]
    peer = run_process([*PEER, "pipeline", dump, directory])
    measured += [measure_each_width(time_first_list) for _ in range(rounds - rounds // 2)]
    peer_value = compute_rates(peer.parse_json(), peer.seconds)
    our_values = {key: compute_medians([[side[key] for side in sides] for sides in measured]) for key in peer_value}
    print_rates(f"PV-DM training, words, {name}", our_values["text"], peer_value["text"])
    print_rates(f"inference, words, {name}", our_values["infer"], peer_value["infer"])
    print_times(f"file to first list, {name}", our_values["seconds"], peer_value["seconds"])
    return Store(directory / "widest")


def compare_sweep(paper: Store, directory: Path) -> None:
    # Unequal confidences are the hard case. The difference of two iteration counts cancels fixed costs.
    hard = ["--confidence-rated", 30, "--lambda-user", 120, "--lambda-item", 120, "--epochs", 1, "--infer-epochs", 1]

    def time_sweep(_: str) -> float:
        short, long = (
            paper.run_command("train", *hard, "--iterations", n).parse_json()["seconds"]["factors"] for n in (2, 32)
        )
        return float(long - short) / 30

    peer_value = run_process([*PEER, "solver", directory]).parse_json()["sweep"]
    print_times("one ALS sweep, exact against conjugate gradient", measure_each_width(time_sweep), peer_value)


def compare_lists(name: str, dump: Path, directory: Path, catalog: Path | None = None) -> str:
    """With the default model. Returns a table row of the store's build cost."""
    store = Store(directory / "blend")
    if catalog:
        store.run_command("catalog", catalog)
    first, status = store.run_command("ingest", dump), store.run_command("status").parse_json()
    run_process([*PEER, "fit", dump, directory])
    rounds, repeats = (1, 1) if status["users"] > 1e5 else (5, 3)

    def measure_all_users() -> list[float]:
        our_values = measure_each_width(
            lambda _: status["users"] / store.time_median(repeats, "recommend", "--all", "-n", 10)
        )
        return [*our_values, run_process([*PEER, "solver", directory]).parse_json()["users_per_second"]]

    *our_values, peer_value = compute_medians([measure_all_users() for _ in range(rounds)])
    print_rates(f"`recommend --all -n 10`, users, {name}", our_values, peer_value)

    lines = store.run_command(
        "audience", store.run_command("recommend", "nobody", "-n", 1).parse_json()["item"], "-n", 51, output="csv"
    )
    users = [line.split(",")[1] for line in lines.output.splitlines()[1:]]
    our_values = measure_each_width(
        lambda _: statistics.median(store.time_median(1, "recommend", user) for user in users)
    )
    peer_value = statistics.median(run_process([sys.executable, "-c", PEER_QUERY, directory]).seconds for _ in range(7))
    print_times(f"`recommend USER`, whole process, {name}", our_values, peer_value)
    memory, disk = first.peak_bytes / 1e6, status["disk_bytes"] / 1e6
    return f"| {name} | {format_duration(first.seconds)} | {memory:,.0f} MB | {disk:,.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="a CSV of real reviews, to train on: user, item, rating, text")
    parser.add_argument("--shop", type=Path, nargs="+", action="append", default=[], help="a dump, and its catalogue")
    parser.add_argument("--sentences", type=Path, help="a CSV with a text column, for a set of FineFoods shape")
    parser.add_argument("--times", type=float, default=1, help="the generated size, in FineFoods; 0 skips it")
    args = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print_row("work", "Python", *(f"parvecmf, {width}" for width in WIDTHS))
    print_row(*["---"] * (2 + len(WIDTHS)))
    costs = []
    with tempfile.TemporaryDirectory() as scratch:

        def create_directory() -> Path:
            return Path(tempfile.mkdtemp(dir=scratch))

        if args.text:
            compare_pipeline(args.text.name.split(".")[0], args.text, create_directory(), rounds=5)
        for dump, *catalog in args.shop:
            costs.append(compare_lists(dump.name.split(".")[0], dump, create_directory(), *catalog))
        if args.sentences:
            costs.append(
                compare_lists(
                    "power law", generate_power_law_dump(args.sentences, create_directory()), create_directory()
                )
            )
        if args.times:
            dump, paper_directory = generate_reviews(create_directory(), args.times)[0], create_directory()
            compare_sweep(compare_pipeline("generated", dump, paper_directory, rounds=1), paper_directory)
            costs.append(compare_lists("generated", dump, create_directory()))
    print("\n| set | first `ingest` | peak memory | store |\n| --- | --- | --- | --- |", *costs, sep="\n")


if __name__ == "__main__":
    main()
