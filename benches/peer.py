"""The same job in Python: gensim for paragraph vectors and implicit for factors. Prints seconds as JSON.

peer.py pipeline DUMP.csv DIRECTORY    from a file to a first recommendation; saves the model in DIRECTORY
peer.py fit DUMP.csv DIRECTORY         factors alone; saves them in DIRECTORY
peer.py solver DIRECTORY               one sweep, and the top 10 of every user
"""

import os

# implicit's documentation asks for one BLAS thread, since it brings its own. A forced old kernel would slow it.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import json
import multiprocessing
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from gensim.models.doc2vec import Doc2Vec
from implicit.cpu.als import AlternatingLeastSquares

from harness import THREADS

DIMS = 64
COLUMN_RENAMES = {"user_id": "user", "product_id": "item"}
WORD_PATTERN = re.compile(r"\w+(?:'\w+)*")
SECONDS: dict[str, float] = {}
# Forked workers inherit these, so nothing large is pickled.
WORKER_STATE: dict[str, Any] = {}


@contextmanager
def record_seconds(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    SECONDS[name] = time.perf_counter() - start


def infer_vectors(worker: int) -> Any:
    model, lines = WORKER_STATE["model"], WORKER_STATE["lines"]
    return np.array([model.infer_vector(line.split(), epochs=5) for line in lines[worker::THREADS]])


def average_by_owner(owners: Any, vectors: Any) -> Any:
    weights = 1 / np.bincount(owners)[owners]
    return (sp.csr_matrix((weights, (owners, np.arange(len(owners))))) @ vectors).astype(np.float32)


def run_pipeline(dump: Path, directory: Path) -> None:
    with record_seconds("read"):
        rows = pd.read_csv(dump, dtype=str, keep_default_na=False).rename(columns=COLUMN_RENAMES)
        rows = rows.drop_duplicates(["user", "item"], keep="last")
    with record_seconds("tokenize"):
        texts = rows.summary + " " + rows.text if "summary" in rows else rows.text
        lines = [" ".join(WORD_PATTERN.findall(text.lower())) for text in texts]
        corpus = directory / "corpus.txt"
        corpus.write_text("\n".join(lines) + "\n")
    with record_seconds("vocabulary"):
        model = Doc2Vec(
            dm=1, dm_mean=1, hs=1, negative=0, vector_size=DIMS, window=5, min_count=1, sample=1e-4, workers=THREADS
        )
        model.build_vocab(corpus_file=str(corpus))
    with record_seconds("text"):
        words = model.corpus_total_words
        model.train(corpus_file=str(corpus), total_examples=model.corpus_count, total_words=words, epochs=10)
    with record_seconds("infer"):
        WORKER_STATE.update(model=model, lines=lines)
        vectors = np.empty((len(lines), DIMS), np.float32)
        with multiprocessing.get_context("fork").Pool(THREADS) as pool:
            for worker, part in enumerate(pool.map(infer_vectors, range(THREADS))):
                vectors[worker::THREADS] = part
    with record_seconds("factors"):
        users, items = pd.factorize(rows.user)[0], pd.factorize(rows.item)[0]
        ratings = sp.csr_matrix((rows.rating.to_numpy(np.float32), (users, items)))
        # implicit has no priors, so the text vectors are its initial factors.
        als = AlternatingLeastSquares(DIMS, regularization=0.5, iterations=10, num_threads=THREADS)
        als.user_factors, als.item_factors = average_by_owner(users, vectors), average_by_owner(items, vectors)
        als.fit(ratings, show_progress=False)
        als.save(directory / "als.npz")
        sp.save_npz(directory / "ratings.npz", ratings, compressed=False)
        als.recommend(0, ratings[0], N=5)
    print(json.dumps({"words": words, "seconds": SECONDS}))


def fit_factors(dump: Path, directory: Path) -> None:
    rows = pd.read_csv(dump, dtype=str, usecols=["user", "item"]).dropna().drop_duplicates()
    (users, user_names), (items, item_names) = pd.factorize(rows.user), pd.factorize(rows.item)
    seen = sp.csr_matrix((np.ones(len(rows), np.float32), (users, items)))
    als = AlternatingLeastSquares(DIMS, regularization=120, alpha=30, iterations=10, num_threads=THREADS)
    als.fit(seen, show_progress=False)
    als.save(directory / "als.npz")
    sp.save_npz(directory / "ratings.npz", seen, compressed=False)
    (directory / "names.json").write_text(json.dumps({"users": list(user_names), "items": list(item_names)}))


def time_solver(directory: Path) -> None:
    seen = (sp.load_npz(directory / "ratings.npz") != 0).astype(np.float32)
    als = AlternatingLeastSquares(DIMS, regularization=120, alpha=30, iterations=10, num_threads=THREADS)
    sweeps: list[float] = []
    als.fit(seen, show_progress=False, callback=lambda _number, seconds, _loss: sweeps.append(seconds))
    users = np.arange(seen.shape[0])
    with record_seconds("all"):
        for part in np.array_split(users, len(users) // 10_000 + 1):
            als.recommend(part, seen[part], N=10)
    print(json.dumps({"sweep": float(np.median(sweeps)), "users_per_second": len(users) / SECONDS["all"]}))


if __name__ == "__main__":
    jobs: dict[str, Any] = {"pipeline": run_pipeline, "fit": fit_factors, "solver": time_solver}
    jobs[sys.argv[1]](*map(Path, sys.argv[2:]))
