"""Score `halograph train` on databases, with no settings but those that say what to predict.

    python scripts/database_scores.py TASKS

TASKS has imdb/, and f1/ with db/, dnf.csv, top3.csv and position.csv. Each runs with two seeds, and
its score is computed here from the predictions, by scikit-learn. So is that of a generated shop,
beside LightGBM on summaries of each customer's past. The status is 1 if a score misses its target.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lightgbm
import pandas as pd
from sklearn import metrics

import make_shop
from beside_trees import BINARY, show

ASK = ["ask=count(orders) = 0", "for=customers", "within=90d"]
Score = Callable[[pd.DataFrame], float]


def halograph(binary: Path, folder: Path, *words: object) -> None:
    environment = {**os.environ, "HALOGRAPH_CACHE": f"{folder}/cache"}
    subprocess.run([binary, *map(str, words)], env=environment, check=True, capture_output=True)


def predictions(binary: Path, words: list[object], folder: Path) -> tuple[pd.DataFrame, float]:
    """For the rows or the questions of training, with its seconds."""
    start = time.perf_counter()
    halograph(binary, folder, "train", *words, "--out", folder / "run")
    seconds = time.perf_counter() - start
    asked = [f"questions={file}" for file in folder.glob("run/questions.csv")]
    halograph(binary, folder, "predict", folder / "run", *asked, "--out", folder / "out.csv")
    return pd.read_csv(folder / "out.csv"), seconds


def of_genres(movies: pd.DataFrame) -> Score:
    test = movies.split == "test"

    def score(answers: pd.DataFrame) -> float:
        predicted = answers[test].filter(like="prediction_")
        names = [name.removeprefix("prediction_") for name in predicted]
        true = pd.concat(
            [movies.genres[test].str.contains(name, na=False) for name in names], axis=1
        )
        return float(100 * metrics.f1_score(true.to_numpy(), predicted, average="micro"))

    return score


def of_questions(questions: pd.DataFrame) -> Score:
    test = questions.split == "test"

    def score(answers: pd.DataFrame) -> float:
        if questions.label.nunique() > 2:
            return float(
                metrics.mean_absolute_error(questions.label[test], answers.prediction[test])
            )
        chances = answers[test].filter(like="probability_").iloc[:, -1]
        return float(100 * metrics.roc_auc_score(questions.label[test], chances))

    return score


def trees(shop: Path, questions: pd.DataFrame) -> float:
    """With the customer's columns, the last order's, and counts and means over four spans."""
    with sqlite3.connect(shop) as file:
        customers = pd.read_sql("SELECT * FROM customers", file, "id", parse_dates=["joined_at"])
        query = """SELECT orders.*, count(*) AS items, sum(quantity) AS pieces, max(price) AS dearest
            FROM orders JOIN items ON order_id = orders.id JOIN products ON product_id = products.id
            GROUP BY orders.id ORDER BY placed_at, orders.id"""
        orders = pd.read_sql(query, file, "id", parse_dates=["placed_at"])
    amounts = ["waiting_days", "total", "items", "pieces", "dearest"]
    tables = []
    for now, asked in questions.groupby(pd.to_datetime(questions.time)):
        past = orders[orders.placed_at <= now].assign(ago=(now - orders.placed_at).dt.days)
        columns = [customers.assign(joined_at=(now - customers.joined_at).dt.days)]
        columns.append(
            past.groupby("customer_id")[[*amounts, "ago", "channel"]].last().add_prefix("last ")
        )
        for days in [30, 90, 365, 9999]:
            recent = past[past.ago < days].groupby("customer_id")
            columns.append(
                recent[[*amounts, "ago"]].mean().assign(count=recent.size()).add_prefix(f"{days} ")
            )
        tables.append(pd.concat(columns, axis=1).loc[asked.id].set_axis(asked.index))
    x = pd.concat(tables).astype({"country": "category", "last channel": "category"})
    train, val, test = (questions.split == role for role in ["train", "val", "test"])
    models = [
        lightgbm.train(
            {"objective": "binary", "learning_rate": 0.03, "num_leaves": leaves, "verbose": -1},
            lightgbm.Dataset(x[train], questions.label[train]),
            3000,
            [lightgbm.Dataset(x[val], questions.label[val])],
            callbacks=[lightgbm.early_stopping(100, verbose=False)],
        )
        for leaves in [7, 31]
    ]
    best = min(models, key=lambda model: model.best_score["valid_0"]["binary_logloss"])
    return float(100 * metrics.roc_auc_score(questions.label[test], best.predict(x[test])))


def measure(binary: Path, name: str, words: list[object], score: Score, target: float) -> bool:
    """Whether both seeds reach the target. Of an error, less is better."""
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        runs = [
            predictions(binary, [*words, f"seed={seed}"], Path(folder))
            for seed, folder in enumerate([first, second])
        ]
    scores = [score(answers) for answers, _ in runs]
    show(
        name, *(f"{it:.2f}" for it in [target, *scores]), round(max(seconds for _, seconds in runs))
    )
    return max(scores) <= target if name == "position" else min(scores) >= target


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("tasks", type=Path)
    args = parser.parse_args()

    show("Task", "Target", "halograph", "`--seed 1`", "Seconds")
    show(*["---"] * 5)
    words = [args.tasks / "imdb", "label=movies.genres", "metric=micro_f1"]
    reached = [
        measure(
            args.binary, "imdb", words, of_genres(pd.read_csv(args.tasks / "imdb/movies.csv")), 67.4
        )
    ]
    for name, target in [("dnf", 82), ("top3", 91), ("position", 2.75)]:
        file = args.tasks / "f1" / f"{name}.csv"
        words = [args.tasks / "f1/db", f"questions={file}"]
        reached.append(measure(args.binary, name, words, of_questions(pd.read_csv(file)), target))
    with tempfile.TemporaryDirectory() as folder:
        make_shop.write(shop := Path(folder, "shop.sqlite"), 200_000)
        halograph(
            args.binary,
            Path(folder),
            "train",
            shop,
            *ASK,
            "num_layers=1",
            "epochs=1",
            "--out",
            f"{folder}/run",
        )
        questions = pd.read_csv(f"{folder}/run/questions.csv")
        reached.append(
            measure(
                args.binary, "shop", [shop, *ASK], of_questions(questions), trees(shop, questions)
            )
        )
    sys.exit(not all(reached))


if __name__ == "__main__":
    main()
