"""Each write returns the same result from Python as from the command."""

import json
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from conftest import COMMAND, FAST_SETTINGS, read_command_rows

import parvecmf

STORE_FIXTURES = Path(__file__).parents[1] / "fixtures" / "stores"


@pytest.fixture
def store_copies(shop, tmp_path):
    """Two identical stores: one for Python to modify, and one for the command."""
    for name in "python", "command":
        shop.backup(tmp_path / name)
    return parvecmf.Store(tmp_path / "python", threads=1), parvecmf.Store(tmp_path / "command")


def read_store_files(store):
    """Excludes the files that readers and lock holders also write to."""
    paths = [path for path in store.path.rglob("*") if path.is_file() and path.stat().st_size > 0]
    return {path: path.read_bytes() for path in paths if path.name not in ("reviews.db-shm", "writer.lock")}


def read_command_error(store, *arguments):
    process = subprocess.run([COMMAND, "--db", store.path, *arguments], capture_output=True, text=True)
    return process.returncode, process.stderr


@pytest.mark.parametrize("dry_run", [False, True])
def test_ingest_rejects_changed_setting_with_and_without_dry_run(shop, reviews, tmp_path, dry_run):
    reviews.head(5).to_csv(tmp_path / "reviews.csv", index=False)
    with pytest.raises(parvecmf.InvalidRequestError, match=r"dims.*16.*train\(\)"):
        shop.ingest(tmp_path / "reviews.csv", dims=8, dry_run=dry_run)
    flags = ["--dims", "8"] + ["--dry-run"] * dry_run
    exit_code, stderr = read_command_error(shop, "ingest", tmp_path / "reviews.csv", *flags)
    assert exit_code == 2 and "--dims 16" in stderr


def test_dry_run_matches_command_and_modifies_nothing(shop, reviews, tmp_path):
    reviews.head(5).assign(user="newcomer", item=list("abcde")).to_csv(tmp_path / "reviews.csv", index=False)
    files_before = read_store_files(shop)
    preview = shop.ingest(tmp_path / "reviews.csv", dry_run=True, dims=FAST_SETTINGS["dims"], window="auto")
    assert preview.pop("rejects") == [] and preview["added"] == 5
    assert [preview] == read_command_rows(shop, "ingest", tmp_path / "reviews.csv", "--dry-run")
    assert read_store_files(shop) == files_before


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_rejects_file_matches_command(store_copies, tmp_path, extension):
    store, command_store = store_copies
    dump, python_file, command_file = (tmp_path / name for name in ("in.csv", f"a.{extension}", f"b.{extension}"))
    good_rows = "".join(f"new-{number},tea,4,1700000000,Good,good tea\n" for number in range(20))
    dump.write_text(f'user,item,rating,time,summary,text\n{good_rows}=bob,"tea, green",lots,,,\n')
    with pytest.warns(parvecmf.DataWarning, match="1 bad row"):
        summary = store.ingest(dump, rejects=python_file)
    [reject] = summary.pop("rejects")
    assert [summary] == read_command_rows(command_store, "ingest", dump, "--rejects", command_file)
    assert python_file.read_bytes() == command_file.read_bytes()
    if extension == "csv":
        assert pd.read_csv(python_file).to_dict("records") == [reject | {"row": "'" + reject["row"]}]
    else:
        assert json.loads(python_file.read_text()) == reject
    with pytest.raises(parvecmf.InvalidRequestError, match="rejects .* not overwritten"):
        store.ingest(dump, rejects=dump)


@pytest.mark.parametrize("model", ["paper", "auto"])
def test_evaluate_model_implies_models_as_in_command(store_copies, model):
    store, command_store = store_copies
    evaluation = store.evaluate(model=model, protocol="last").attrs["evaluation"]
    [expected] = read_command_rows(command_store, "evaluate", "--model", model, "--protocol", "last")
    for results in evaluation["results"], expected["results"]:
        assert [result["model"] for result in results] == [{"auto": "blend"}.get(model, model)]


def test_remove_matches_command(store_copies, reviews, tmp_path):
    store, command_store = store_copies
    new_reviews = reviews.head(2).assign(user=["ann", "bob"], review_id=["R1", "R2"])
    for copy in store_copies:
        copy.ingest(new_reviews)
    stored = store.export_reviews(ids=True)
    pairs, numbers = stored[["user", "item"]].head(2), stored.number[2:4]
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    flags = ["--pairs", tmp_path / "pairs.csv", "--id", "R1", "--id", "absent", "--number", ",".join(map(str, numbers))]
    summary = store.remove(pairs, ids=["R1", "absent"], numbers=numbers)
    assert [summary] == read_command_rows(command_store, "remove", *flags) == [{"removed": 5, "not_found": 1}]
    assert read_command_rows(store, "export", "reviews") == read_command_rows(command_store, "export", "reviews")


def test_remove_accepts_pairs_as_tuples_frames_and_files(store_copies, tmp_path):
    store, _ = store_copies
    pairs = store.export_reviews()[["user", "item"]]
    pairs[2:3].to_csv(tmp_path / "pairs.csv", index=False)
    for argument in [tuple(pairs.iloc[0])], pl.from_pandas(pairs[1:2]), str(tmp_path / "pairs.csv"):
        assert store.remove(argument) == {"removed": 1, "not_found": 0}
    with pytest.warns(parvecmf.DataWarning, match="empty user"):
        assert store.remove([(None, pairs.item[5])])["removed"] == 0


def test_forget_warns_of_unknown_users_as_command_does(store_copies):
    store, command_store = store_copies
    with pytest.warns(parvecmf.DataWarning, match="1 of 2 user ids") as warnings:
        store.forget(["user-7", "nobody"])
    assert read_command_error(command_store, "forget", "user-7", "nobody") == (0, f"{warnings[0].message}\n")


def test_check_reports_and_repairs_damage(store_copies):
    store, _ = store_copies
    assert [store.check()] == read_command_rows(store, "check") == [{"ok": True, "problems": [], "repaired": []}]
    expected = store.recommend("user-7")
    store.close()
    max(store.path.glob("serving.*"), key=lambda path: path.stat().st_size).write_bytes(b"corrupt")
    with pytest.raises(parvecmf.StorageError, match=r"check\(repair=True\)"):
        store.recommend("user-7")
    report = store.check()
    exit_code, stderr = read_command_error(store, "check")
    assert not report["ok"] and exit_code == 1 and report["problems"][0] in stderr
    report = store.check(repair=True)
    assert report["ok"] and report["repaired"] and store.recommend("user-7").equals(expected)


def test_backup_matches_command_and_serves_same_lists(shop, tmp_path):
    summary = shop.backup(tmp_path / "copy")
    assert parvecmf.Store(tmp_path / "copy").recommend(all=True).equals(shop.recommend(all=True))
    with pytest.raises(parvecmf.StorageError):
        shop.backup(tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy")
    assert [summary] == read_command_rows(shop, "backup", tmp_path / "copy")


def extract_old_store(old_format, directory):
    with zipfile.ZipFile(STORE_FIXTURES / f"format-{old_format}.zip") as archive:
        archive.extractall(directory)
    return parvecmf.Store(min(directory.rglob("reviews.db")).parent, threads=1)


def read_stored_format(store):
    with closing(sqlite3.connect(f"file:{store.path / 'reviews.db'}?mode=ro", uri=True)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("old_format", [1, 2])
def test_migrate_matches_command(shop, tmp_path, old_format):
    store, command_store = (extract_old_store(old_format, tmp_path / name) for name in ("python", "command"))
    current_format = shop.status()["format"]
    expected = {"from_format": old_format, "to_format": current_format}
    assert [store.migrate()] == read_command_rows(command_store, "migrate") == [expected]
    assert store.migrate() == {"from_format": current_format, "to_format": current_format}
    assert store.check()["ok"]


@pytest.mark.parametrize("old_format", [1, 2])
def test_first_query_migrates_but_backup_and_dry_runs_do_not(reviews, tmp_path, caplog, old_format):
    store = extract_old_store(old_format, tmp_path / "old")
    files_before = read_store_files(store)
    assert store.ingest(reviews.head(1).assign(user="newcomer", helpful=1), dry_run=True)["added"] == 1
    store.undo(dry_run=True)
    assert store.backup(tmp_path / "copy")["reviews"] > 0
    assert read_store_files(store) == files_before and read_stored_format(store) == old_format
    with caplog.at_level("INFO", "parvecmf"):
        assert len(store.recommend("nobody")) > 0
    assert f"format {old_format}" in caplog.text
    assert read_stored_format(store) == store.status()["format"] > old_format


def test_replacing_hidden_set_with_empty_file_needs_confirmation(empty_store, reviews, tmp_path):
    empty_store.ingest(reviews, **FAST_SETTINGS)
    empty_file, header_file = tmp_path / "empty.txt", tmp_path / "header.txt"
    empty_file.touch()
    header_file.write_text("item\n")
    for items, yes in [(empty_file, True), (header_file, False), ([], False)]:
        assert empty_store.hide(reviews.head(1)[["item"]])["hidden"] == 1
        with pytest.raises(parvecmf.RefusedError, match="yes=True"):
            empty_store.hide(empty_file, replace=True)
        assert empty_store.hide(items, replace=True, yes=yes)["unhidden"] == 1
