"""Times a first ingest of generated events, appends to it, and the queries that read them.

python benches/orders.py [EVENTS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BINARY, Store, format_duration, print_row

BATCH_COUNT, BATCH_EVENTS = 9, 10_000


def generate_events(directory: Path, event_count: int) -> list[Path]:
    """A dump of `event_count` events of the FineFoods shape, and the batches that follow it."""
    sizes = [event_count] + [BATCH_EVENTS] * BATCH_COUNT
    paths = [directory / f"events-{number}.csv" for number in range(len(sizes))]
    command = [str(BINARY), "generate", "--times", "1", "--words", "0", "--events", str(sum(sizes)), "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        header = process.stdout.readline()
        for path, size in zip(paths, sizes, strict=True):
            with path.open("wb") as file:
                file.write(header)
                file.writelines(process.stdout.readline() for _ in range(size))
    return paths


def main() -> None:
    event_count = int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000
    with tempfile.TemporaryDirectory() as directory:
        (first, *batches), store = generate_events(Path(directory), event_count), Store(Path(directory, "store"))
        ingest = store.run_command("ingest", first)
        print_row("first `ingest`", format_duration(ingest.seconds))
        print_row("of which training", format_duration(sum(store.read_last_training()["seconds"].values())))
        print_row("peak memory", f"{ingest.peak_bytes / 1e6:,.0f} MB")
        print_row("store at rest", f"{store.run_command('status').parse_json()['disk_bytes'] / 1e6:,.0f} MB")
        append = store.time_appends(batches)
        print_row(
            f"append {BATCH_EVENTS:,} events, median of {BATCH_COUNT}",
            f"{format_duration(append)}, 1/{ingest.seconds / append:.0f}",
        )
        item = store.run_command("recommend", "user-40", "--again", "-n", 1).parse_json()["item"]
        for query in (
            "recommend user-40",
            "recommend user-40 --again",
            f"together {item}",
            f"recommend --liked {item}",
        ):
            print_row(
                f"`{query.replace('user-40', 'USER').replace(item, 'ITEM')}`",
                format_duration(store.time_median(21, *query.split())),
            )


if __name__ == "__main__":
    main()
