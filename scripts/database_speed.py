"""Train on two generated shops, of which one has ten times the rows, within the same memory.

    python scripts/database_speed.py [--rows 2000000] [--memory 2] [SETTINGS]

Each job starts from the SQLite file, with an empty cache. The status is 1 if one exceeds the memory,
or if the larger takes over 12 times as long. It needs about 15 GiB in TMPDIR.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import make_shop

BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "halograph"
ASK = ["ask=count(orders) = 0", "for=customers", "within=90d"]
MOST_RATIO = 12


def measure(binary: Path, rows: int, words: list[str]) -> tuple[float, float]:
    """Prints a row of the table, and gives the seconds and the peak in GiB."""
    with tempfile.TemporaryDirectory() as folder:
        make_shop.write(shop := Path(folder, "shop.sqlite"), rows)
        command = [
            str(binary),
            "train",
            str(shop),
            *ASK,
            *words,
            "--json",
            "--out",
            f"{folder}/run",
        ]
        environment = {**os.environ, "HALOGRAPH_CACHE": f"{folder}/cache"}
        start = time.perf_counter()
        output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
        seconds = time.perf_counter() - start
    *epochs, done = map(json.loads, output.splitlines())
    epoch = sum(line["train_seconds"] + line["eval_seconds"] for line in epochs) / len(epochs)
    peak = done["peak_rss_bytes"] / 2**30
    print(
        f"| {rows:,} | {seconds:.0f} | {epoch:.1f} | {peak:.2f} | {100 * done['test']:.1f} |",
        flush=True,
    )
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the smaller shop")
    parser.add_argument("--memory", type=float, default=2, help="in GiB")
    parser.add_argument(
        "settings", nargs="*", default=["model=relational", "num_layers=1", "epochs=3"]
    )
    args = parser.parse_args()

    print(
        "| Rows | Seconds in all | For an epoch | Peak in GiB | Test ROC AUC |\n|---|---|---|---|---|"
    )
    words = [*args.settings, f"memory={round(1024 * args.memory)}MiB"]
    small, large = (measure(args.binary, rows, words) for rows in [args.rows, 10 * args.rows])
    print(f"The larger takes {large[0] / small[0]:.1f} times as long.")
    sys.exit(large[0] > MOST_RATIO * small[0] or max(small[1], large[1]) > args.memory)


if __name__ == "__main__":
    main()
