"""Times the release binary's commands on generated stores of several sizes."""

import argparse
import csv
import gzip
import itertools
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, Store, format_duration, generate_reviews, print_row, run_process

Figures = Iterator[tuple[str, str]]


def measure_writes(store: Store, dump: Path, batches: list[Path]) -> Figures:
    """The writes that are measured at every size."""
    first = store.run_command("ingest", dump)
    yield "first `ingest`", format_duration(first.seconds)
    yield "of which training", format_duration(sum(store.read_last_training()["seconds"].values()))
    yield "peak memory", f"{first.peak_bytes / 1e6:,.0f} MB"
    yield "store at rest", f"{store.run_command('status').parse_json()['disk_bytes'] / 1e6:,.0f} MB"
    yield "append 1,000 reviews, median of 30", format_duration(store.time_appends(batches))
    yield "`undo` of the last append", format_duration(store.time_median(1, "undo"))


def read_first_pairs(dump: Path) -> list[tuple[str, str]]:
    with dump.open() as file:
        return [(review["user"], review["item"]) for review in itertools.islice(csv.DictReader(file), 100_000)]


def measure_queries(store: Store, dump: Path, directory: Path) -> Figures:
    """With a catalogue of the first items. Each figure is in milliseconds: by the command, HTTP and Python."""
    names, catalog = list(dict.fromkeys(item for _, item in read_first_pairs(dump))), directory / "catalog.csv"
    entries = (
        f"{name},{name},{name.split('-')[0]},brand-{index % 50},{index % 100}\n" for index, name in enumerate(names)
    )
    catalog.write_text("item,title,category,brand,price\n" + "".join(entries))
    yield "`catalog`", format_duration(store.time_median(1, "catalog", catalog))
    yield from (
        run_process([sys.executable, ROOT / "benches/queries.py", store.path, "user-500", names[0]])
        .parse_json()
        .items()
    )


def measure_bulk_commands(store: Store, dump: Path, directory: Path) -> Figures:
    """The commands that read or write much of a store."""
    rows, pairs, items = read_first_pairs(dump), directory / "pairs.csv", directory / "items.txt"
    pairs.write_text("user,item\n" + "".join(f"{user},{item}\n" for user, item in rows))
    items.write_text("\n".join(list(dict.fromkeys(item for _, item in rows))[:1000]))
    commands: dict[str, list[object]] = {
        "`evaluate --models blend`": ["evaluate", "--models", "blend"],
        "`recommend --all`": ["recommend", "--all"],
        "`similar --all`": ["similar", "--all"],
        "`predict --pairs`, up to 100,000": ["predict", "--pairs", pairs],
        "`export reviews`": ["export", "reviews"],
        "`export vectors --of users`": ["export", "vectors", "--of", "users"],
        "`hide --from`, 1,000 items": ["hide", "--from", items],
        "`forget USER`": ["forget", "user-77"],
        "`check`": ["check"],
        "`backup`": ["backup", directory / "backup"],
    }
    for label, arguments in commands.items():
        yield label, format_duration(store.time_median(1, *arguments))


def measure_formats(dump: Path, directory: Path) -> Figures:
    """Reading and checking every row, with nothing stored."""
    lines, gzipped, blocks = directory / "dump.jsonl", directory / "dump.csv.gz", directory / "dump.txt"
    names = ["review/userId", "product/productId", "review/score", "review/time", "review/summary", "review/text"]
    with dump.open() as source, lines.open("w") as as_json, blocks.open("w") as as_blocks:
        for review in csv.DictReader(source):
            as_json.write(json.dumps(review) + "\n")
            as_blocks.writelines(
                [*(f"{name}: {value}\n" for name, value in zip(names, review.values(), strict=True)), "\n"]
            )
    gzipped.write_bytes(gzip.compress(dump.read_bytes(), compresslevel=1))
    for name, path in [("CSV", dump), ("gzipped CSV", gzipped), ("JSON Lines", lines), ("SNAP blocks", blocks)]:
        yield (
            f"`ingest --dry-run`, {name}",
            format_duration(Store(directory / "none").time_median(1, "ingest", "--dry-run", path)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=float, nargs="*", default=[0.01, 1, 10], help="sizes, in FineFoods")
    sizes = parser.parse_args().times
    table: dict[str, dict[float, str]] = defaultdict(dict)
    for times in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            directory = Path(scratch)
            store, (dump, batches) = Store(directory / "store"), generate_reviews(directory, times)
            bulk_figures = (
                [measure_bulk_commands(store, dump, directory), measure_formats(dump, directory)] if times <= 1 else []
            )
            for label, figure in itertools.chain(
                measure_writes(store, dump, batches), measure_queries(store, dump, directory), *bulk_figures
            ):
                table[label][times] = figure
    print_row("work", *(f"{times:g}x FineFoods" for times in sizes))
    print_row(*["---"] * (len(sizes) + 1))
    for label, figures in table.items():
        print_row(label, *(figures.get(times, "") for times in sizes))


if __name__ == "__main__":
    main()
