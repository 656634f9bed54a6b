"""Train every recipe of the model tests, load each model file into PyG, and compare the logits.

cargo build --release && python scripts/check_pyg.py
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from benchmark import BINARY, output
from make_fixtures import random, sparse
from make_model_fixtures import CLASSES, NODES, RECIPES, STEP_WIDTH, sequences
from pyg_models import Batch, Net, Settings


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
    theirs = model(x, Batch.whole(settings.adjacency(index, weights, NODES), NODES), *sequences())
    return float(
        ((theirs - torch.from_numpy(np.load(logits))).abs().max() / theirs.abs().max()).item()
    )


if __name__ == "__main__":
    for features, _, words in RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            error = difference(Path(folder), features, words)
        print(f"{error:.1e}  {words}")
        if not error < 1e-5:
            raise SystemExit("PyG's logits differ from halograph's")
