"""Time a whole job, from the data's own files to predictions, with an empty cache.

    python scripts/whole_job.py --each "" --each memory=1GiB -- products num_layers=3 epochs=3

The words after `--` go to `halograph train`, followed by those of one `--each`. `predict` gets the
same `memory`. The peak is the larger of the two processes' resident memory, as the kernel counts it.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "halograph"
COLUMNS = ["set-up s", "train s", "eval s", "predict s", "all s", "peak MiB", "test"]


def run(command: list[str], cache: str) -> tuple[str, float, float]:
    """The standard output, the seconds, and the peak in MiB."""
    start = time.perf_counter()
    environment = {**os.environ, "HALOGRAPH_CACHE": cache}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return output, time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(binary: str, words: list[str], folder: str) -> list[float]:
    """The COLUMNS. Set-up is all of `train` but its epochs, whose times are medians."""
    out = f"{folder}/run"
    lines, training, peak = run([binary, "train", *words, "--json", "--out", out], folder)
    *epochs, done = map(json.loads, lines.splitlines())
    machine = [word for word in words if word.startswith(("memory=", "device=", "threads="))]
    predict = [binary, "predict", out, "--out", f"{folder}/predictions.csv", *machine]
    _, predicting, other_peak = run(predict, folder)
    times = [[epoch[key] for epoch in epochs] for key in ("train_seconds", "eval_seconds")]
    setup, total = training - sum(map(sum, times)), training + predicting
    medians = map(statistics.median, times)
    return [setup, *medians, predicting, total, max(peak, other_peak), done["test"]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--scratch", help="a folder on a disk, for the cache; by default this one")
    parser.add_argument("--each", action="append", metavar="SETTINGS", help="one job with each")
    parser.add_argument("words", nargs="+", help="DATA and settings for `halograph train`")
    args = parser.parse_args()

    print(f"{'':32}" + "".join(f"{name:>11}" for name in COLUMNS), flush=True)
    for settings in args.each or [""]:
        with tempfile.TemporaryDirectory(dir=args.scratch or ".") as folder:
            *figures, test = measure(str(args.binary), args.words + settings.split(), folder)
        cells = "".join(f"{figure:11.4g}" for figure in figures)
        print(f"{settings:32}{cells}{test:11.4f}", flush=True)


if __name__ == "__main__":
    main()
