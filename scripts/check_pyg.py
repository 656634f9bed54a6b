"""Train every recipe of the model tests, load each model file into PyG, and compare the logits.

They are those of `predict`, and those that `serve` gives for new nodes to many clients at once.

cargo build --release && python scripts/check_pyg.py
"""

import json
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from benchmark import BINARY, output
from make_fixtures import random, sparse
from make_model_fixtures import (
    CLASSES,
    NEWCOMERS,
    NODES,
    RECIPES,
    STEP_WIDTH,
    newcomers,
    sequences,
    with_newcomers,
)
from pyg_models import Net, Settings
from served import served

# Each new node is asked for so many times.
REPEATS = 40


def ask(address: str, features: int, encodes: bool, node: int) -> Any:
    x, steps, lengths = (rows[node : node + 1] for rows in newcomers(features))
    tensors = {"neighbors": torch.tensor(NEWCOMERS[node], dtype=torch.int64)}
    tensors |= {"features": x} if features else {}
    tensors |= {"x_seq": steps, "seq_len": lengths} if encodes else {}
    kinds = {torch.int64: "INT64", torch.float32: "FP32"}
    inputs = [
        {"name": name, "datatype": kinds[it.dtype], "shape": it.shape, "data": it.tolist()}
        for name, it in tensors.items()
    ]
    url, body = f"http://{address}/v2/models/model/infer", json.dumps({"inputs": inputs})
    with urllib.request.urlopen(url, body.encode()) as answer:
        return json.load(answer)["outputs"][0]["data"]


def difference(folder: Path, features: int, words: str) -> float:
    matrix, x = sparse(50, NODES, NODES).abs().T, random(52, NODES, features)
    index, weights = matrix.nonzero().T, matrix[matrix > 0]
    data, run, logits = (str(folder / name) for name in ["graph.npz", "run", "logits.npy"])
    arrays: dict[str, Any] = dict(zip(["x_seq", "seq_len"], sequences(), strict=True))
    arrays |= {"x": x} if features else {}
    np.savez(data, edge_index=index, edge_weight=weights, y=np.arange(NODES) % CLASSES, **arrays)
    common = ["hidden_channels=8", "directed=true", "epochs=5", "num_parts=4", "batch_size=2"]
    output([str(BINARY), "train", data, *common, *words.split(), "--out", run])
    output([str(BINARY), "predict", run, "--logits", "--out", logits])

    file, settings = f"{run}/model.safetensors", Settings.parse(words)
    settings.mean_log_degree = json.loads(safe_open(file, "pt").metadata()["mean_log_degree"])
    model = Net(settings, features, CLASSES, STEP_WIDTH).eval()
    model.load_state_dict(load_file(file), strict=True)
    asked = list(range(len(NEWCOMERS))) * REPEATS
    with served(BINARY, run, "max_delay=20ms") as (address, _), ThreadPoolExecutor(32) as clients:
        new = list(clients.map(partial(ask, address, features, bool(settings.encoder)), asked))
    ours = torch.cat([torch.from_numpy(np.load(logits)), torch.tensor(new)])
    theirs = with_newcomers(model, matrix, x)[[*range(NODES), *(NODES + node for node in asked)]]
    return float((theirs - ours).abs().max() / theirs.abs().max())


if __name__ == "__main__":
    for features, _, words in RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            error = difference(Path(folder), features, words)
        print(f"{error:.1e}  {words}")
        if not error < 1e-5:
            raise SystemExit("PyG's logits differ from halograph's")
