"""Time halograph beside a peer, one straight after the other.

    python scripts/benchmark.py --peer "python scripts/peer.py arxiv" -- arxiv dataset=arxiv epochs=3

The words after `--` go to `halograph train`. The peer's command must end its output with a JSON
line that has train_seconds and eval_seconds (medians over its epochs), peak_rss_bytes, and test
(the score after its last epoch). Give both sides the same number of epochs, at least three.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "halograph"


@dataclass
class Figures:
    train_seconds: float
    eval_seconds: float
    peak_rss_bytes: int
    test: float
    peak_device_bytes: int

    @property
    def seconds(self) -> float:
        return self.train_seconds + self.eval_seconds

    def row(self, name: str) -> str:
        times = "".join(f"{s:10.4f}" for s in (self.train_seconds, self.eval_seconds, self.seconds))
        return f"{name:40}{times}{self.peak_rss_bytes / 2**20:10.0f}{self.test:8.4f}"


def output(command: list[str]) -> list[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    is_otherwise = any(words in done.stderr for words in ("using the CPU", "has no effect"))
    if done.returncode != 0 or is_otherwise:
        raise SystemExit(f"{shlex.join(command)} did not run as asked:\n{done.stderr}")
    return done.stdout.splitlines()


def run_peer(command: str) -> Figures:
    line = {"peak_device_bytes": 0} | json.loads(output(shlex.split(command))[-1])
    return Figures(**{field: line[field] for field in Figures.__annotations__})


def run_ours(binary: Path, words: list[str]) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        lines = output([str(binary), "train", *words, "--json", "--out", f"{folder}/run"])
    events: list[dict[str, Any]] = [json.loads(line) for line in lines]
    epochs = [event for event in events if event["event"] == "epoch"]
    if len(epochs) < 3:
        raise SystemExit("a median needs at least three epochs")
    return Figures(
        statistics.median(epoch["train_seconds"] for epoch in epochs),
        statistics.median(epoch["eval_seconds"] for epoch in epochs),
        events[-1]["peak_rss_bytes"],
        epochs[-1]["test"],
        events[-1].get("peak_device_bytes", 0),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", required=True, help="the peer's whole command")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument(
        "--each", action="append", metavar="SETTING", help="run halograph once with each of these"
    )
    parser.add_argument("words", nargs="+", help="DATA and settings for `halograph train`")
    args = parser.parse_args()

    print(f"{'':40}{'train s':>10}{'eval s':>10}{'epoch s':>10}{'peak MiB':>10}{'test':>8}")
    peer = run_peer(args.peer)
    print(peer.row("peer"), flush=True)
    for setting in args.each or [""]:
        ours = run_ours(args.binary, args.words + setting.split())
        speed, memory = peer.seconds / ours.seconds, ours.peak_rss_bytes / peer.peak_rss_bytes
        verdict = f"  {speed:.2f} times as fast, in {memory:.0%} of the memory"
        print(ours.row(setting or "halograph") + verdict, flush=True)


if __name__ == "__main__":
    main()
