"""Time `halograph import` on a CSV of edges, beside `pandas.read_csv` and `factorize`.

    cargo build --release && python scripts/import_speed.py

The table has 10 million random edges among a million nodes, with numbers or with text as ids. The two
take turns, and each figure is the median of five. pandas' time is without starting Python.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "halograph"
EDGES, NODES, ROUNDS = 10_000_000, 1_000_000, 5


def theirs(table: Path) -> float:
    start = time.perf_counter()
    edges = pd.read_csv(table)
    pd.factorize(pd.concat([edges["source"], edges["target"]]))
    return time.perf_counter() - start


def ours(binary: Path, table: Path, settings: list[str]) -> float:
    out, start = table.with_name("imported"), time.perf_counter()
    command = [str(binary), "import", f"edges={table}", "--out", str(out), *settings]
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    shutil.rmtree(out)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--scratch", default=".", help="a folder on a disk")
    parser.add_argument("settings", nargs="*", help="for `halograph import`")
    args = parser.parse_args()
    ends = np.random.default_rng(0).integers(NODES, size=(EDGES, 2))

    print(f"{'':10}{'pandas s':>14}{'halograph s':>14}{'times as fast':>14}")
    for name, prefix in [("numbers", ""), ("text", "u")]:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            table = Path(folder) / "edges.csv"
            with table.open("w") as file:
                file.write("source,target\n")
                for rows in np.array_split(ends, 100):
                    file.writelines(f"{prefix}{a},{prefix}{b}\n" for a, b in rows.tolist())
            rounds = [
                (theirs(table), ours(args.binary, table, args.settings)) for _ in range(ROUNDS)
            ]
        peer, own = (statistics.median(side) for side in zip(*rounds, strict=True))
        print(f"{name:10}{peer:14.2f}{own:14.2f}{peer / own:14.2f}", flush=True)


if __name__ == "__main__":
    main()
