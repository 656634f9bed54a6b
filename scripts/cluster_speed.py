"""Time `halograph train` on 1, 2 and 4 ranks of one thread, which talk over TCP at 10 and at 1 Gbit/s.

    cargo build --release --features mpi
    sudo python scripts/cluster_speed.py DATA [SETTINGS]

Each rank is a machine of network.py. A time is the median over the epochs, and the bytes are those that
an epoch adds to a run of none. Then `exact` on several ranks must have the losses of one, also after a
rank was killed and the job resumed.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import BINARY, output
from network import Network, network

CASES = [(1, 10), (2, 10), (2, 1), (4, 10), (4, 1)]
EXACT = ["mode=exact", "epochs=3"]
Events = list[dict[str, Any]]


@dataclass
class Cluster:
    net: Network
    binary: Path
    words: list[str]
    folder: Path

    def command(self, ranks: int, words: list[str], out: Path | str) -> list[str]:
        train = [str(self.binary), "train", *self.words, *words, "threads=1", "--json"]
        return [*self.net.mpirun(ranks), *train, "--out", str(out)]

    def run(self, ranks: int, *words: str) -> Events:
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            return [json.loads(line) for line in output(self.command(ranks, list(words), out))]


def time_all(cluster: Cluster) -> None:
    print(
        "| Ranks | Gbit/s | Training | Inference | Times as fast | Memory of a rank | Sent in an epoch |"
    )
    print("|---" * 7 + "|")
    alone = 0.0
    before: dict[int, int] = {1: 0}
    for ranks, gbit in CASES:
        cluster.net.shape(gbit)
        if ranks not in before:
            before[ranks] = cluster.run(ranks, "epochs=0")[-1]["exchanged_bytes"]
        *epochs, done = cluster.run(ranks)
        train, infer = (
            statistics.median(epoch[key] for epoch in epochs)
            for key in ("train_seconds", "eval_seconds")
        )
        alone = alone or train + infer
        sent = (done.get("exchanged_bytes", 0) - before[ranks]) / len(epochs)
        times = f"{train:.2f} s | {infer:.2f} s | {alone / (train + infer):.2f}"
        sizes = f"{done['peak_rss_bytes'] / 2**20:,.0f} MiB | {sent / 2**20:,.0f} MiB"
        print(f"| {ranks} | {gbit} | {times} | {sizes} |", flush=True)


def compare(what: str, ours: Events, alone: Events) -> None:
    losses = [[it["loss"] for it in events if it["event"] == "epoch"] for events in (ours, alone)]
    gap = max(abs(a - b) for a, b in zip(*losses, strict=True))
    print(f"`exact` {what}: the losses are within {gap:.0e} of one rank's", flush=True)
    if gap > 1e-4:
        raise SystemExit(1)


def kill_and_resume(cluster: Cluster) -> Events:
    """Kills the second of two ranks after the first epoch, and gives the events of the whole run."""
    out = cluster.folder / "killed"
    command = cluster.command(2, [*EXACT, "--resume"], out)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        next(job.stdout or iter([]))
        while job.poll() is None and not (out / "resume/state").exists():
            time.sleep(0.05)
        for pid in cluster.net.processes(2):
            if Path(f"/proc/{pid}/exe").resolve() == cluster.binary:
                os.kill(pid, signal.SIGKILL)
        killed = time.perf_counter()
        job.communicate()
    if job.returncode == 0:
        raise SystemExit("the job ended before a rank could be killed; give it a larger graph")
    while cluster.net.processes(1):
        if time.perf_counter() > killed + 60:
            raise SystemExit("the other rank has outlived the killed one by a minute")
        time.sleep(0.05)
    print(f"A killed rank ends the job in {time.perf_counter() - killed:.1f} s", flush=True)
    output(command)
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--scratch", default=".", help="a folder on a disk, for the caches")
    parser.add_argument("--only", choices=["times", "checks"])
    parser.add_argument("words", nargs="+", help="DATA and settings for `halograph train`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as name:
        folder = Path(name).resolve()
        with network(4, folder) as net:
            cluster = Cluster(net, args.binary.resolve(), args.words, folder)
            if args.only != "checks":
                time_all(cluster)
            if args.only != "times":
                net.shape(10)
                alone = cluster.run(1, *EXACT)
                compare("on 4 ranks", cluster.run(4, *EXACT), alone)
                compare("on 2 ranks, killed and resumed", kill_and_resume(cluster), alone)


if __name__ == "__main__":
    main()
