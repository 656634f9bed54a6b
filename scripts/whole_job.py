"""Time each phase of a job, from the data's own files to predictions, with an empty cache.

    python scripts/whole_job.py --each "" --each memory=1GiB -- products num_layers=3 epochs=3

The words after `--` go to `halograph train`, followed by those of one `--each`. `predict` gets the
same `memory` and `history_dtype`. A budget does not cover the system's cache of files. To bound that too, make a
cgroup with a limit on its memory, and name its folder with --cgroup. It needs Linux.

Each cell has a phase's seconds, and the GiB that it read from the disk and wrote to it. An epoch's are medians.
"""

import argparse
import json
import mmap
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import BINARY

GIB = 2**30
PHASES = ["Import", "Partition", "Layout and first inference", "An epoch", "`predict`", "In all"]
FOR_PREDICT = ("memory=", "device=", "threads=", "history_dtype=")


@dataclass
class Cost:
    seconds: float = 0
    moved: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.moved + other.moved)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds - other.seconds, self.moved - other.moved)

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.moved / GIB:.0f} GiB"


@dataclass
class Job:
    binary: Path
    folder: str
    peak_mib: float = 0

    def run(self, *words: str) -> Iterator[tuple[str, Cost]]:
        """Each line that it prints, and last an empty one, with the cost until then."""
        start = time.perf_counter()
        with subprocess.Popen(
            [str(self.binary), *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**os.environ, "HALOGRAPH_CACHE": self.folder},
        ) as child:

            def cost() -> Cost:
                words = Path(f"/proc/{child.pid}/io").read_text().split()
                count = dict(zip(words[::2], map(int, words[1::2]), strict=True))
                written = count["write_bytes:"] - count["cancelled_write_bytes:"]
                return Cost(time.perf_counter() - start, count["read_bytes:"] + written)

            line = ""
            for line in child.stdout or []:
                yield line, cost()
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
            yield "", cost()
            _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"halograph {' '.join(words)} failed with {status}: {line}")
        self.peak_mib = max(self.peak_mib, usage.ru_maxrss / 1024)


def measure(job: Job, words: list[str]) -> list[str]:
    out = f"{job.folder}/run"
    imported = partitioned = total = Cost()
    epochs: list[tuple[dict[str, Any], Cost]] = []
    for line, total in job.run("train", *words, "--json", "--out", out):
        if line.startswith("computing on "):
            imported = total
        elif line.startswith("partitioned in "):
            partitioned = total
        elif line.startswith('{"event":"epoch"'):
            epochs.append((json.loads(line), total))
        elif line.startswith('{"event":"done"'):
            score = json.loads(line)["test"]
    machine = [word for word in words if word.startswith(FOR_PREDICT)]
    *_, (_, predicting) = job.run("predict", out, "--out", f"{job.folder}/classes.npy", *machine)

    train, infer = (
        statistics.median(epoch[key] for epoch, _ in epochs)
        for key in ("train_seconds", "eval_seconds")
    )
    (first, until_first), (_, until_last) = epochs[0], epochs[-1]
    moved = (until_last - until_first).moved / (len(epochs) - 1)
    layout = until_first - partitioned - Cost(first["train_seconds"] + first["eval_seconds"], moved)
    epoch = f"{train:.3g} + {infer:.3g} s, {moved / GIB:.0f} GiB"
    costs = [imported, partitioned - imported, layout, epoch, predicting, total + predicting]
    return [*map(str, costs), f"{job.peak_mib:,.0f} MiB", f"{score:.3f}"]


def disk_speed(folder: str) -> str:
    """Of long writes and reads that pass the system's cache by."""
    block = mmap.mmap(-1, 16 << 20)
    block.write(os.urandom(len(block)))
    file = os.open(folder, os.O_TMPFILE | os.O_RDWR | os.O_DIRECT)
    rates = []
    for move in (os.pwritev, os.preadv):
        start = time.perf_counter()
        moved = sum(move(file, [block], at) for at in range(0, 2 * GIB, len(block)))
        rates.append(moved / GIB / (time.perf_counter() - start))
    os.close(file)
    return f"The disk writes {rates[0]:.1f} GiB/s, and reads {rates[1]:.1f}."


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--scratch", default=".", help="a folder on a disk, for the cache")
    parser.add_argument("--cgroup", type=Path)
    parser.add_argument("--each", action="append", metavar="SETTINGS", help="one job with each")
    parser.add_argument("words", nargs="+", help="DATA and settings, with at least two epochs")
    args = parser.parse_args()

    names = ["Settings", *PHASES, "Peak", "Score"]
    if args.cgroup:
        (args.cgroup / "cgroup.procs").write_text(str(os.getpid()))
        print(disk_speed(args.scratch))
    print(f"| {' | '.join(names)} |\n|{'---|' * len(names)}")
    for settings in args.each or [""]:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            cells = measure(Job(args.binary, folder), args.words + settings.split())
        print(f"| {' | '.join([settings, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
