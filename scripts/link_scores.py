"""Score `task=link` and `task=embed`, from the files that `predict` writes.

    python scripts/link_scores.py gowalla FOLDER [--peer COMMAND]    # train.csv and test.csv
    python scripts/link_scores.py cora FOLDER       # also nodes.csv; test.csv has a column `linked`
    python scripts/link_scores.py lastfm FOLDER     # edges.csv, and nodes.csv with `label` and `split`
    python scripts/link_scores.py chinook FOLDER
    python scripts/link_scores.py large

COMMAND trains on FOLDER and prints lines of JSON with its `train_seconds` and its `recall`.
The status is 1 if a figure misses its target.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import linear_model, metrics

import make_visits
from beside_trees import BINARY, show


@dataclass
class Bench:
    binary: Path
    scratch: Path
    runs: int = 0
    # Of the latest command.
    seconds: float = 0
    peak_mib: float = 0
    output: bytes = b""

    def run(self, *words: object) -> None:
        """With an empty cache, so that reading the tables counts."""
        start = time.perf_counter()
        environment = {**os.environ, "HALOGRAPH_CACHE": tempfile.mkdtemp(dir=self.scratch)}
        with tempfile.TemporaryFile() as output:
            command = [str(word) for word in [self.binary, *words]]
            process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            output.seek(0)
            self.output = output.read()
        self.seconds, self.peak_mib = time.perf_counter() - start, usage.ru_maxrss / 1024
        if status:
            sys.exit(self.output.decode())

    def train(self, *words: object) -> float:
        self.runs += 1
        self.run("train", *words, "--out", self.scratch / f"run{self.runs}")
        return self.seconds

    def predict(self, *words: object) -> pd.DataFrame:
        out = self.scratch / "out.parquet"
        self.run("predict", self.scratch / f"run{self.runs}", *words, "--out", out)
        return pd.read_parquet(out)

    def scores(self) -> tuple[float, float]:
        """The latest run's own test score, and that of popularity."""
        log = self.scratch / f"run{self.runs}/metrics.jsonl"
        done = json.loads(log.read_text().splitlines()[-1])
        return done["test"], done["baselines"]["popularity"]["test"]


def gowalla(bench: Bench, folder: Path, peer: str | None) -> bool:
    test = pd.read_csv(folder / "test.csv").set_axis(["source", "target"], axis=1)

    def measure(*words: str) -> tuple[float, float]:
        """The recall, and the seconds of the epochs alone, which is what the peer counts."""
        seconds = bench.train(f"edges={folder}/train.csv", "task=link", "--json", *words)
        lines = (json.loads(line) for line in bench.output.splitlines() if line.startswith(b"{"))
        epochs = sum(line.get("train_seconds", 0) for line in lines)
        top = bench.predict("--top", 20).astype({"source": int, "target": int})
        recall = test.merge(top, how="left")["rank"].notna().groupby(test.source).mean().mean()
        show(" ".join(words) or "defaults", f"{recall:.4f}", f"{epochs:.1f}", f"{seconds:.1f}")
        return recall, epochs

    if peer is None:
        return measure()[0] >= 0.182
    lines = subprocess.check_output([*shlex.split(peer), folder]).splitlines()
    best = max(map(json.loads, lines), key=lambda line: line["recall"])
    show(f"the peer, {best['epoch']} epochs", f"{best['recall']:.4f}", best["train_seconds"])
    for epochs in range(10, 101, 10):
        recall, seconds = measure("model=lightgcn", "hold_out=false", f"epochs={epochs}")
        if recall >= best["recall"]:
            return 3 * seconds <= float(best["train_seconds"])
    return False


def cora(bench: Bench, folder: Path) -> bool:
    seconds = bench.train(f"edges={folder}/train.csv", f"nodes={folder}/nodes.csv", "task=link")
    scores = bench.predict(f"pairs={folder}/test.csv").score
    area = 100 * float(metrics.roc_auc_score(pd.read_csv(folder / "test.csv").linked, scores))
    show("cora", f"{area:.1f}", round(seconds))
    return area >= 92


def lastfm(bench: Bench, folder: Path) -> bool:
    """The embeddings see the edges alone."""
    seconds = bench.train(f"edges={folder}/edges.csv", "task=embed")
    nodes = pd.read_csv(folder / "nodes.csv").merge(bench.predict().astype({"id": int}))
    train, val, test = (
        (np.stack(rows.embedding.to_list()), rows.label)
        for rows in (nodes[nodes.split == role] for role in ["train", "val", "test"])
    )
    fits = [linear_model.LogisticRegression(C=c, max_iter=2000).fit(*train) for c in [1, 10, 100]]
    accuracy = 100 * float(max(fits, key=lambda fit: fit.score(*val)).score(*test))
    show("lastfm", f"{accuracy:.1f}", round(seconds))
    return accuracy > 78.8


def chinook(bench: Bench, folder: Path) -> bool:
    seconds = bench.train(folder, "link=PlaylistTrack")
    own, popularity = bench.scores()
    show("chinook", f"{own:.3f}, popularity {popularity:.3f}", round(seconds))
    return own > popularity


def large(bench: Bench) -> bool:
    # A child's peak starts from its parent's, so the table is made in another process.
    subprocess.run([sys.executable, make_visits.__file__, bench.scratch / "visits.csv"], check=True)
    seconds = bench.train(f"edges={bench.scratch}/visits.csv", "task=link", "memory=1GiB")
    peak, (own, popularity) = bench.peak_mib, bench.scores()
    show("train", f"{own:.3f}, popularity {popularity:.3f}", round(seconds), f"{peak:.0f} MiB")
    rows = len(bench.predict("--top", 20, "memory=1GiB"))
    show("--top 20", f"{rows} rows", round(bench.seconds), f"{bench.peak_mib:.0f} MiB")
    return max(peak, bench.peak_mib) <= 1024


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["gowalla", "cora", "lastfm", "chinook", "large"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    parser.add_argument("--peer")
    parser.add_argument("--binary", type=Path, default=BINARY)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.binary, Path(scratch))
        if args.task == "large":
            reached = large(bench)
        elif args.task == "gowalla":
            reached = gowalla(bench, args.folder, args.peer)
        else:
            reached = {"cora": cora, "lastfm": lastfm, "chinook": chinook}[args.task](
                bench, args.folder
            )
    sys.exit(not reached)


if __name__ == "__main__":
    main()
