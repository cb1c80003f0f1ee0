"""Fixtures. The tests run against the installed package and its `parvecmf` command."""

import io
import json
import subprocess
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

import parvecmf

COMMAND = Path(sysconfig.get_path("scripts"), "parvecmf")
FAST_SETTINGS = {"dims": 16, "epochs": 4}


def run_command(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def read_command_rows(store, *arguments):
    return [json.loads(line) for line in run_command("--db", store.path, "--format", "json", *arguments).splitlines()]


def generate_reviews(times):
    frame = pd.read_csv(io.StringIO(run_command("generate", "--times", times, "--format", "csv")))
    return frame.assign(time=pd.to_datetime(frame.time, unit="s"))


@pytest.fixture(scope="session")
def reviews():
    return generate_reviews(0.004)


@pytest.fixture(scope="session")
def integer_id_reviews(reviews):
    return reviews.assign(user=pd.factorize(reviews.user)[0] + 1, item=pd.factorize(reviews.item)[0] + 1)


@pytest.fixture
def empty_store(tmp_path):
    return parvecmf.Store(tmp_path / "store", threads=1)


@pytest.fixture(scope="session")
def shop(tmp_path_factory, reviews):
    """A trained store with a catalogue. It is shared, so tests must not change its rows."""
    store = parvecmf.Store(tmp_path_factory.mktemp("shop") / "store")
    store.ingest(reviews, **FAST_SETTINGS)
    items = pd.DataFrame({"item": reviews.item.value_counts().index[:60], "price": range(60)})
    store.catalog(items.assign(title="Jar № " + items.item, category=[f"category {index % 3}" for index in range(60)]))
    return store
