"""Score and time `halograph train FOLDER`, with no settings, beside boosted trees.

    python scripts/beside_trees.py --peer "python scripts/trees.py" tasks/county tasks/housing

A folder has edges.csv, and nodes.csv with the columns id, label and split. The peer's command gets
one folder, and prints a JSON line with its test scores on a node's `own` columns and with its
`neighbours`', and its `seconds`. Ours are computed here from the predictions, by scikit-learn:
R² for amounts, ROC AUC for two classes, and else accuracy. Each task also runs with `--seed 1`,
and with the labels of its test rows blanked. The status is 1 if any of the three misses the target.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn import metrics

BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "halograph"
# In points: the least mean lead over the trees with neighbours, and the least lead on any task.
MEAN_LEAD, LEAST_LEAD = 2.5, -0.5
VARIANTS = ["halograph", "`--seed 1`", "Test labels blanked"]


def predict(binary: Path, task: Path, words: list[str]) -> tuple[pd.DataFrame, float]:
    """The predictions, and the seconds of training with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "HALOGRAPH_CACHE": f"{folder}/cache"}

        def run(*command: str) -> None:
            subprocess.run([binary, *command], env=environment, check=True, capture_output=True)

        start = time.perf_counter()
        run("train", str(task), *words, "--out", f"{folder}/run")
        seconds = time.perf_counter() - start
        run("predict", f"{folder}/run", "--out", f"{folder}/out.csv")
        return pd.read_csv(f"{folder}/out.csv", index_col="id"), seconds


def predict_blanked(binary: Path, task: Path) -> tuple[pd.DataFrame, float]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(task / "edges.csv", folder)
        nodes = pd.read_csv(task / "nodes.csv", dtype=str, keep_default_na=False)
        nodes.loc[nodes.split == "test", "label"] = ""
        nodes.to_csv(f"{folder}/nodes.csv", index=False)
        return predict(binary, Path(folder), [])


def score(nodes: pd.DataFrame, predictions: pd.DataFrame) -> tuple[str, float]:
    """The metric's name, and its value on the test rows in points."""
    labels = nodes.label[nodes.split == "test"]
    answers = predictions.loc[labels.index]
    if labels.dtype.kind == "f":
        return "R²", 100 * metrics.r2_score(labels, answers.prediction)
    if nodes.label.nunique() == 2:
        return "ROC AUC", 100 * metrics.roc_auc_score(labels, answers.probability_1)
    return "Accuracy", 100 * metrics.accuracy_score(labels, answers.prediction)


def show(*cells: object) -> None:
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", required=True, help="the peer's command, without the folder")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("tasks", nargs="+", type=Path)
    args = parser.parse_args()

    show("Task", "Metric", "Trees", "With neighbours", *VARIANTS, "Their seconds", "Ours")
    show(*["---"] * (6 + len(VARIANTS)))
    leads = []
    for task in args.tasks:
        output = subprocess.check_output([*shlex.split(args.peer), task], text=True)
        peer = json.loads(output.splitlines()[-1])
        nodes = pd.read_csv(task / "nodes.csv", index_col="id")
        runs = [predict(args.binary, task, words) for words in ([], ["--seed", "1"])]
        runs.append(predict_blanked(args.binary, task))
        names, scores = zip(*(score(nodes, predictions) for predictions, _ in runs), strict=True)
        own, trees = 100 * peer["own"] if peer["own"] else "", 100 * peer["neighbours"]
        seconds = round(max(seconds for _, seconds in runs))
        show(task.name, names[0], own, trees, *scores, round(peer["seconds"]), seconds)
        leads.append([ours - trees for ours in scores])

    means = [statistics.mean(of_variant) for of_variant in zip(*leads, strict=True)]
    show("Mean lead", "", "", "", *means, "", "")
    sys.exit(min(means) < MEAN_LEAD or min(map(min, leads)) < LEAST_LEAD)


if __name__ == "__main__":
    main()
