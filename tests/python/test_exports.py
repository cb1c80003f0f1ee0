"""`history` and the exports return the same rows from Python as from the command."""

import pandas as pd
import pytest
from conftest import FAST_SETTINGS, read_command_rows

import parvecmf


def assert_frame_matches_rows(frame, rows):
    """The command prints a guest's user as an empty string."""
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    assert rows and list(frame.columns) == list(rows[0])
    assert records == [row | {"user": row["user"] or None} if "user" in row else row for row in rows]


@pytest.fixture
def mixed_store(empty_store, reviews):
    """Has reviews and events, both with missing values."""
    extra_reviews = {"user": ["ann", None], "item": "tea", "rating": 4.5, "helpful": [3, None], "review_id": ["R", "S"]}
    empty_store.ingest(pd.concat([reviews.head(300), pd.DataFrame(extra_reviews)]), **FAST_SETTINGS)
    events = {"user": ["ann", None], "item": "jam", "event": ["view", "purchase"], "time": [None, 1_700_000_000]}
    id_columns = {"event_id": ["E", None], "time_ms": [None, 1_700_000_000_250], "updated_at": [1_700_000_100, None]}
    empty_store.ingest(pd.DataFrame(events | id_columns | {"quantity": [None, 2.5], "order": [None, "A1"]}))
    return empty_store


def test_export_reviews_matches_command(mixed_store):
    for options in [], ["helpful"], ["ids"], ["helpful", "ids"]:
        rows = read_command_rows(mixed_store, "export", "reviews", *(f"--{name}" for name in options))
        assert_frame_matches_rows(mixed_store.export_reviews(**dict.fromkeys(options, True)), rows)


def test_export_events_matches_command(mixed_store):
    assert_frame_matches_rows(mixed_store.export_events(), read_command_rows(mixed_store, "export", "events"))
    rows = read_command_rows(mixed_store, "export", "events", "--ids")
    assert_frame_matches_rows(mixed_store.export_events(ids=True), rows)


def test_empty_export_has_columns(shop):
    events = shop.export_events()
    assert events.empty and list(events.columns) == ["user", "item", "event", "time", "quantity", "order"]


def test_history_matches_command(mixed_store):
    assert_frame_matches_rows(mixed_store.history(), read_command_rows(mixed_store, "history"))
    assert_frame_matches_rows(
        mixed_store.history("train"), read_command_rows(mixed_store, "history", "--kind", "train")
    )
    assert mixed_store.history("forget").empty


def test_exported_integer_ids_stay_exact_beside_guests(empty_store):
    users = pd.array([2**60 + 1, None], dtype="Int64")
    empty_store.ingest(pd.DataFrame({"user": users, "item": [7, 8], "rating": 5}), **FAST_SETTINGS)
    exported = empty_store.export_reviews()
    assert exported.user.array.equals(users) and exported.item.tolist() == [7, 8]


def test_exported_frames_can_be_ingested(mixed_store, tmp_path):
    copy = parvecmf.Store(tmp_path / "copy", threads=1)
    reviews, events = mixed_store.export_reviews(helpful=True, ids=True), mixed_store.export_events(ids=True)
    copy.ingest([reviews, events], **FAST_SETTINGS)
    assert copy.export_reviews(helpful=True, ids=True).drop(columns="number").equals(reviews.drop(columns="number"))
    assert copy.export_events(ids=True).equals(events)
    assert events.time_ms.max() == 1_700_000_000_250
