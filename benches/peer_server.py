"""implicit behind FastAPI, for uvicorn: `GET /recommend?user=ID&n=10`, from the model that `peer.py fit` has saved."""

import json
import os
from pathlib import Path

import scipy.sparse as sp
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from implicit.cpu.als import AlternatingLeastSquares

DIRECTORY = Path(os.environ["PEER_DIRECTORY"])
MODEL, SEEN = AlternatingLeastSquares.load(DIRECTORY / "als.npz"), sp.load_npz(DIRECTORY / "ratings.npz")
MODEL.num_threads = 1
NAMES = json.loads((DIRECTORY / "names.json").read_text())
USERS = {name: row for row, name in enumerate(NAMES["users"])}

app = FastAPI()


# With `async` and an explicit response, FastAPI skips its thread pool and its encoder, which is its fastest path.
async def recommend_items(user: str, n: int = 5) -> JSONResponse:
    row = USERS[user]
    items, scores = MODEL.recommend(row, SEEN[row], N=n)
    ranked = enumerate(zip(items.tolist(), scores.tolist(), strict=True), 1)
    rows = [
        {"user": user, "rank": rank, "item": NAMES["items"][item], "score": score} for rank, (item, score) in ranked
    ]
    return JSONResponse({"results": rows})


app.add_api_route("/recommend", recommend_items)
