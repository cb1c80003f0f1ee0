"""A dump of the FineFoods shape with no planted tastes: ids drawn from a power law, and real sentences as text.

python benches/sentences.py REVIEWS.csv DUMP.csv
"""

import re
import sys
from pathlib import Path
from typing import Any

from harness import FINEFOODS_REVIEWS, run_process

USERS, ITEMS = 256_059, 74_258
SOURCE_REVIEWS = 120_000
# As in FineFoods, from one star to five.
RATINGS = [0.09, 0.05, 0.08, 0.14, 0.64]


def generate_power_law_dump(reviews: Path, directory: Path) -> Path:
    """Runs in a subprocess, since a child's reported peak RSS starts at its parent's."""
    run_process([sys.executable, __file__, reviews, directory / "dump.csv"])
    return directory / "dump.csv"


def write_dump(reviews: Path, dump: Path) -> None:
    import numpy as np
    import pandas as pd

    random, rows = np.random.default_rng(1), FINEFOODS_REVIEWS

    def draw_ids(prefix: str, count: int, exponent: float) -> Any:
        weights = np.arange(1, count + 1) ** -exponent
        drawn = np.r_[np.arange(count), random.choice(count, rows - count, p=weights / weights.sum())]
        return [f"{prefix}{number}" for number in random.permutation(drawn)]

    texts = pd.read_csv(reviews).text.dropna()[:SOURCE_REVIEWS]
    sentences = [part for text in texts for part in re.split(r"(?<=[.!?]) ", text) if 3 < len(part) < 400]
    lengths = np.maximum(1, random.lognormal(1.35, 0.8, rows).round().astype(int))
    picks = np.split(random.integers(len(sentences), size=lengths.sum()), lengths.cumsum()[:-1])
    columns = {
        "user": draw_ids("u", USERS, 0.7),
        "item": draw_ids("i", ITEMS, 0.9),
        "rating": 1 + random.choice(5, rows, p=RATINGS),
        "time": np.sort(random.integers(14_610, 16_436, rows)) * 86_400,
        "text": [" ".join(sentences[index] for index in pick) for pick in picks],
    }
    pd.DataFrame(columns).drop_duplicates(["user", "item"]).to_csv(dump, index=False)


if __name__ == "__main__":
    write_dump(Path(sys.argv[1]), Path(sys.argv[2]))
