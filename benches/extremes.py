"""Times the release binary on skewed stores, at other settings, and after a year of daily ingests."""

import csv
import tempfile
from pathlib import Path

from harness import Store, format_duration, generate_reviews, print_row

DAYS = 365


def write_csv(path: Path, rows: list[list[str]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def measure_skewed_store(header: list[str], rows: list[list[str]], directory: Path) -> None:
    """One item with 100,000 reviews, and one user with 10,000."""
    popular_item_rows = [
        [f"fan-{number}" if number % 2 else review[0], "hit", *review[2:]] for number, review in enumerate(rows)
    ]
    popular_item_rows = list({review[0]: review for review in popular_item_rows}.values())[:100_000]
    heavy_user_rows = list({review[1]: ["critic", *review[1:]] for review in rows}.values())[:10_000]
    assert (len(popular_item_rows), len(heavy_user_rows)) == (100_000, 10_000)
    store, day = (
        Store(directory / "skewed"),
        write_csv(directory / "day.csv", [header, ["critic", "hit", *rows[0][2:]]]),
    )
    print_row(
        "first `ingest`",
        format_duration(
            store.run_command(
                "ingest", write_csv(directory / "all.csv", [header, *rows, *popular_item_rows, *heavy_user_rows])
            ).seconds
        ),
    )
    print_row("append that user's review of that item", format_duration(store.time_appends([day])))
    for command in ["recommend critic", "recommend fan-1", "similar --item hit", "explain critic hit"]:
        print_row(f"`{command}`", format_duration(store.time_median(5, *command.split())))


def measure_settings(header: list[str], rows: list[list[str]], directory: Path) -> None:
    store = Store(directory / "settings")
    store.run_command("ingest", write_csv(directory / "all.csv", [header, *rows]))
    for flags in ["--dims 10", "--dims 50", "--dims 64", "--dims 200", "--dims 64 --combine concat"]:
        print_row(f"`train {flags}`", format_duration(store.time_median(1, "train", *flags.split())))


def measure_daily_appends(header: list[str], rows: list[list[str]], directory: Path) -> None:
    """Half of the reviews in the first ingest, and the rest in daily appends with no retraining."""
    daily, fresh, half = Store(directory / "daily"), Store(directory / "fresh"), len(rows) // 2
    ends = [half + (len(rows) - half) * day // DAYS for day in range(DAYS + 1)]
    for start, end in zip([0, *ends], ends, strict=False):
        daily.time_appends([write_csv(directory / "day.csv", [header, *rows[start:end]])])
    fresh.run_command("ingest", write_csv(directory / "all.csv", [header, *rows]))
    for name, store in [(f"after {DAYS} ingests", daily), ("built fresh", fresh)]:
        size, query = (
            store.run_command("status").parse_json()["disk_bytes"],
            store.time_median(51, "recommend", "user-500"),
        )
        print_row(f"disk and `recommend USER`, {name}", f"{size / 1e6:.0f} MB, {format_duration(query)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        with generate_reviews(directory, 0.25)[0].open() as file:
            header, *rows = csv.reader(file)
        for title, measure, count in [
            ("Skewed", measure_skewed_store, None),
            ("Settings", measure_settings, 50_000),
            ("A year", measure_daily_appends, 50_000),
        ]:
            print_row(f"**{title}**", "")
            measure(header, rows[:count], directory)


if __name__ == "__main__":
    main()
