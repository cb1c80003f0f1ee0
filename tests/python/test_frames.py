"""A frame is ingested like the equivalent file, and its ids keep their type."""

import decimal
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import FAST_SETTINGS, read_command_rows

import parvecmf

FRAME_CONVERTERS = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.from_pandas(frame).with_columns(pl.col("item").cast(pl.Categorical)),
    "batches": lambda frame: pa.Table.from_pandas(frame).to_reader(max_chunksize=70),
    "index": lambda frame: frame.set_index(["user", "item"]),
    "categories": lambda frame: frame.astype({"user": "category", "rating": "float32", "text": object}),
    "time zone": lambda frame: frame.assign(time=frame.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "periods": lambda frame: frame.assign(time=frame.time.dt.to_period("s")),
    "decimals": lambda frame: frame.assign(rating=[decimal.Decimal(f"{stars}.00") for stars in frame.rating]),
    "other names": lambda frame: frame.rename(columns={"user": "Customer ID", "item": "sku", "rating": "Stars"}),
    "lazy": lambda frame: pl.from_pandas(frame).with_columns(wide=pl.lit(1, pl.Int128)).lazy(),
    "objects": lambda frame: frame.assign(time=[frame.time[0].date(), *frame.time[1:].dt.to_pydatetime()]),
    "odd extras": lambda frame: frame.assign(extra=[object(), 1, "a"] * 100, more=1j, nothing=None),
}


@pytest.fixture(scope="module")
def rows_from_file(tmp_path_factory, reviews):
    directory = tmp_path_factory.mktemp("file")
    reviews.head(300).to_csv(directory / "reviews.csv", index=False)
    store = parvecmf.Store(directory / "store")
    assert store.ingest(directory / "reviews.csv", **FAST_SETTINGS)["added"] == 300
    return read_command_rows(store, "export", "reviews")


@pytest.mark.parametrize("convert_frame", FRAME_CONVERTERS.values(), ids=FRAME_CONVERTERS)
def test_frame_stores_same_rows_as_file(empty_store, reviews, rows_from_file, convert_frame):
    empty_store.ingest(convert_frame(reviews.head(300)), **FAST_SETTINGS)
    assert read_command_rows(empty_store, "export", "reviews") == rows_from_file


def test_nulls_and_bad_rows_follow_file_rules(empty_store):
    users, items = [7.0, None, 8.0, 2.0**60, 9.0], [1, "A", "007", 1, None]
    frame = pd.DataFrame({"user": users, "item": items, "rating": 5, "text": ["fine", None, 3, "a", "b"]})
    with pytest.raises(parvecmf.InputError, match="strict mode allows no invalid row"):
        empty_store.ingest(frame, strict=True)
    assert not empty_store.path.exists()
    with pytest.warns(parvecmf.DataWarning, match="2 bad row") as caught:
        summary = empty_store.ingest(frame)
    assert caught[0].filename == __file__ and [reject["line"] for reject in summary["rejects"]] == [4, 5]
    stored = [(row["user"], row["item"], row["text"]) for row in read_command_rows(empty_store, "export", "reviews")]
    assert stored == [("7", "1", "fine"), ("", "A", ""), ("8", "007", "3")]


def test_integer_ids_keep_their_type_after_reopening(empty_store, integer_id_reviews):
    empty_store.ingest(integer_id_reviews, **FAST_SETTINGS)
    empty_store.catalog(pd.DataFrame({"item": ["1", "2"], "title": ["Tea", "Jam"]}))
    store = parvecmf.Store(empty_store.path)
    lists = store.recommend(all=True)
    assert lists.user.dtype == lists.item.dtype == "int64"
    assert len(lists.merge(integer_id_reviews.drop_duplicates("item"), on="item")) == len(lists)
    assert store.recommend([1, 10**6]).user.unique().tolist() == [1, 10**6]
    assert (
        store.recommend("1").user.tolist() == store.recommend(pd.DataFrame({"user": ["1"]})).user.tolist() == ["1"] * 5
    )
    assert store.similar(item=1).item.dtype == store.audience(1).user.dtype == "int64"
    assert store.vectors("items").index.dtype == "int64"

    store.ingest(integer_id_reviews.tail(1).assign(item=2**63 + 1))
    assert store.recommend(2, only=[2**63 + 1]).item.tolist() == [2**63 + 1]


def test_numeric_strings_and_uuids_keep_their_type(empty_store, integer_id_reviews):
    frame = integer_id_reviews.assign(
        item=integer_id_reviews.item.astype(str), user=[uuid.UUID(int=user) for user in integer_id_reviews.user]
    )
    empty_store.ingest(frame.astype({"user": "category"}), **FAST_SETTINGS)
    lists = empty_store.recommend(all=True)
    assert set(lists.user) == set(frame.user) and set(lists.item) <= set(frame.item)
    assert set(empty_store.recommend(frame.user[0]).basis) == {"personal"}


def test_orders_hide_forget_and_undo(empty_store, integer_id_reviews):
    empty_store.ingest(integer_id_reviews.drop(columns=["rating", "summary", "text"]), kind="events", **FAST_SETTINGS)
    top_item = empty_store.recommend(1).item[0]
    assert empty_store.recommend(1).stars.isna().all()
    assert empty_store.hide(top_item)["hidden"] == 1 and top_item not in empty_store.recommend(1).item.tolist()
    assert empty_store.unhide([top_item])["unhidden"] == 1 and empty_store.recommend(1).item[0] == top_item
    with pytest.raises(parvecmf.RefusedError, match="yes=True"):
        empty_store.undo()
    new_order = pd.DataFrame({"user": [1], "item": [top_item], "event": "purchase"})
    assert empty_store.ingest(new_order, dry_run=True)["added"] == 1 and empty_store.recommend(1).item[0] == top_item
    assert empty_store.ingest(new_order)["added"] == 1 and top_item not in empty_store.recommend(1).item.tolist()
    assert empty_store.undo(dry_run=True)["removed"] == empty_store.undo()["removed"] == 1
    assert empty_store.forget(1)["users"] == 1 and set(empty_store.recommend(1).basis) == {"fallback"}
    assert empty_store.train(dims=8)["settings"]["dims"] == 8
