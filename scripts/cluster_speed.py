"""Time `halograph train` on 1, 2 and 4 ranks of one machine, with one thread each.

    cargo build --release --features mpi
    python scripts/cluster_speed.py DATA [SETTINGS]

The numbers of ranks take turns. A time is the median over all their epochs. The bytes are those
that an epoch adds to a run of no epochs.
"""

import argparse
import json
import statistics
import tempfile
from typing import Any

from benchmark import BINARY, output


def run(ranks: int, words: list[str]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        mpirun = ["mpirun", "--oversubscribe", "-n", str(ranks)]
        train = [str(BINARY), "train", *words, "threads=1", "--json", "--out", folder]
        return [json.loads(line) for line in output(mpirun + train)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+", help="DATA and settings for `halograph train`")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rounds = [{ranks: run(ranks, args.words) for ranks in (1, 2, 4)} for _ in range(args.rounds)]

    print("ranks   train s    eval s   speed-up   peak MiB   MiB an epoch")
    alone = 0.0
    for ranks, (*epochs, done) in rounds[0].items():
        timed = [epoch for turn in rounds for epoch in turn[ranks][:-1]]
        train, infer = (
            statistics.median(e[key] for e in timed) for key in ("train_seconds", "eval_seconds")
        )
        alone = alone or train + infer
        [before] = run(ranks, [*args.words, "epochs=0"])
        sent = (done.get("exchanged_bytes", 0) - before.get("exchanged_bytes", 0)) / len(epochs)
        figures = [
            train,
            infer,
            alone / (train + infer),
            done["peak_rss_bytes"] / 2**20,
            sent / 2**20,
        ]
        print(f"{ranks:5}" + "".join(f"{figure:11.2f}" for figure in figures))


if __name__ == "__main__":
    main()
