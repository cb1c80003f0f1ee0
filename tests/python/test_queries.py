"""The command, HTTP and Python give the same rows."""

import http.client
import io
import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import COMMAND, read_command_rows, run_command

import parvecmf


@pytest.fixture(scope="module")
def post_query(shop):
    serve = [COMMAND, "--db", shop.path, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip().removeprefix("listening on http://")

        def post_json(route, parameters):
            connection = http.client.HTTPConnection(address)
            connection.request("POST", route, json.dumps(parameters))
            answer = json.load(connection.getresponse())
            connection.close()
            return answer

        yield post_json
        server.terminate()
    assert server.returncode == 0


def assert_frame_matches_rows(frame, rows):
    expected = pd.DataFrame(rows)
    assert len(frame) > 0 and list(frame.columns) == list(expected.columns)
    for name in frame:
        if name in ("score", "stars"):
            assert np.array_equal(frame[name], expected[name].astype("float32"))
        else:
            assert frame[name].fillna("").tolist() == expected[name].fillna("").tolist()


def test_all_front_ends_agree(shop, reviews, post_query):
    item, other_item = reviews.item.value_counts().index[:2]
    for arguments, parameters, frame in [
        (["recommend", "user-7", "x", "-n", 9], {"user": ["user-7", "x"], "n": 9}, shop.recommend(["user-7", "x"], 9)),
        (
            ["recommend", "user-7", "--liked", item, "--max-price", 20, "--category", "category 1", "--offset", 1],
            {"user": "user-7", "liked": item, "max_price": 20, "category": "category 1", "offset": 1},
            shop.recommend("user-7", liked=item, max_price=20, category="category 1", offset=1),
        ),
        (["recommend", "--text", "jar"], {"text": "jar"}, shop.recommend(text="jar")),
        (["similar", "--item", item], {"item": item}, shop.similar(item=item)),
        (["similar", "--text", "dark roast"], {"text": "dark roast"}, shop.similar(text="dark roast")),
        (["similar", "--user", "user-7"], {"user": "user-7"}, shop.similar(user="user-7")),
        (["audience", item, "-n", 20], {"item": item, "n": 20}, shop.audience(item, n=20)),
        (["predict", "user-7", other_item], {"user": "user-7", "item": other_item}, shop.predict("user-7", other_item)),
    ]:
        rows = read_command_rows(shop, *arguments)
        assert post_query(f"/{arguments[0]}", parameters)["results"] == rows
        assert_frame_matches_rows(frame, rows)
    with pytest.warns(parvecmf.DataWarning, match="no basket"):
        assert_frame_matches_rows(
            shop.together([item, other_item]), read_command_rows(shop, "together", item, other_item)
        )
    assert_frame_matches_rows(shop.recommend(all=True), read_command_rows(shop, "recommend", "--all"))
    assert_frame_matches_rows(shop.similar(all=True, n=2), read_command_rows(shop, "similar", "--all", "-n", 2))
    assert [shop.explain("user-7", item)] == read_command_rows(shop, "explain", "user-7", item)
    assert [shop.status()] == read_command_rows(shop, "status")


def test_ids_are_accepted_as_lists_series_frames_and_files(shop, tmp_path):
    users = ["user-7", "user-8"]
    expected = shop.recommend(users)
    (tmp_path / "users.txt").write_text("\n".join(users))
    for argument in np.array(users), pd.Series(users), pd.DataFrame({"Customer ID": users}), tmp_path / "users.txt":
        pd.testing.assert_frame_equal(shop.recommend(argument), expected)
    first = expected[expected["rank"] == 1]
    for exclude in first[["user", "item"]], list(zip(first.user, first.item, strict=True)):
        remaining = shop.recommend(users, n=4, exclude=exclude)
        assert remaining.item.tolist() == expected[expected["rank"] > 1].item.tolist()
    assert shop.predict(pairs=first).stars.tolist() == first.stars.tolist()
    assert shop.recommend([]).empty and shop.recommend([]).dtypes.equals(expected.dtypes)


def test_evaluate_and_vectors_match_command(shop, reviews, tmp_path):
    test = reviews.groupby("user").tail(1).query("rating >= 4")[["user", "item"]]
    test.to_csv(tmp_path / "test.csv", index=False)
    metrics = shop.evaluate(test=test, models=["popularity", "item-knn"], report=tmp_path / "report.html")
    flags = ["--db", shop.path, "--format", "csv"]
    text = run_command(*flags, "evaluate", "--test", tmp_path / "test.csv", "--models", "popularity,item-knn")
    pd.testing.assert_frame_equal(metrics, pd.read_csv(io.StringIO(text), dtype={"dims": "Int64"}), check_dtype=False)
    assert metrics["ndcg@10"].min() > 0 and "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")

    vectors = shop.export_vectors("items")
    assert vectors.equals(shop.vectors("items"))
    exported = pd.read_csv(io.StringIO(run_command(*flags, "export", "vectors", "--of", "items")), index_col=0)
    assert vectors.index.tolist() == exported.index.tolist()
    assert np.array_equal(vectors.to_numpy(), exported.to_numpy("float32"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda shop: shop.similar(item="nothing"), parvecmf.UnknownIdError, "nothing"),
        (lambda shop: shop.similar(), parvecmf.InvalidRequestError, "exactly one"),
        (lambda shop: shop.recommend(), parvecmf.InvalidRequestError, "users.* is required"),
        (lambda shop: shop.recommend("a", n=-1), parvecmf.InvalidRequestError, "-1"),
        (lambda shop: shop.recommend("a", catgory="tea"), parvecmf.InvalidRequestError, "catgory"),
        (lambda shop: shop.recommend("a", exclude={"a": ["b"]}), parvecmf.InvalidRequestError, "mapping"),
        (lambda shop: shop.hide(None, replace=True), parvecmf.InvalidRequestError, "None"),
        (lambda shop: shop.ingest("a.csv", dry_run=True, replase=True), parvecmf.InvalidRequestError, "replase"),
        (lambda shop: shop.train(dimms=3), parvecmf.InvalidRequestError, "dimms"),
        (lambda shop: shop.train(dims=0), parvecmf.InvalidRequestError, "dims must be"),
        (lambda shop: shop.train(dims="many"), parvecmf.InvalidRequestError, 'dims cannot be "many"'),
        (lambda shop: shop.ingest("a.csv", kind="rows"), parvecmf.InvalidRequestError, 'kind cannot be "rows"'),
        (lambda shop: shop.ingest("a.csv", scale=(5, 1)), parvecmf.InvalidRequestError, r"scale cannot be \(5, 1\)"),
        (lambda shop: shop.catalog("a.csv", columns={"sku": "a"}), parvecmf.InvalidRequestError, "columns.*sku"),
        (lambda shop: shop.evaluate(models="best"), parvecmf.InvalidRequestError, "models.*best"),
        (lambda shop: shop.remove(), parvecmf.InvalidRequestError, "pairs, ids and numbers"),
        (lambda shop: shop.remove(("ann", "tea")), parvecmf.InvalidRequestError, "pairs.*ann"),
        (lambda shop: shop.remove(numbers=-1), parvecmf.InvalidRequestError, "-1"),
        (lambda shop: shop.backup(""), parvecmf.InvalidRequestError, "empty path"),
        (lambda shop: shop.history("trian"), parvecmf.InvalidRequestError, "kind.*trian"),
        (lambda shop: shop.vectors("people"), parvecmf.InvalidRequestError, "people"),
        (lambda shop: shop.ingest({"user": ["a"]}), parvecmf.InvalidRequestError, "dict"),
        (lambda shop: shop.ingest(pd.DataFrame({"a": [1], "b": [2]})), parvecmf.InputError, "columns="),
        (lambda shop: shop.evaluate(report=shop.path / "reviews.db"), parvecmf.InvalidRequestError, "not overwritten"),
        (lambda shop: parvecmf.Store(shop.path / "none").recommend("a"), parvecmf.NoStoreError, "no store"),
    ],
)
def test_invalid_call_raises_specific_exception(shop, call, error, message):
    with pytest.raises(error, match=message):
        call(shop)
