"""Print the table of five models on arxiv, each straight after the same in PyTorch.

    python scripts/speed_table.py FOLDER [MODEL ...]

FOLDER keeps the graph, which make_graph.py writes if it is not there, and the peer's partitions.
Each side trains until it has the validation accuracy of --score, and for at least three epochs.
An epoch's time is the median of its training plus that of its inference.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmark import BINARY, output

SCRIPTS = Path(__file__).resolve().parent
MOST_EPOCHS = 30
BATCHES = "num_layers=3 dropout=0.5 drop_input=false num_parts=80 batch_size=40 lr=0.01"
# The peer's options and our settings.
CASES = {
    "gcn": ("", "dataset=arxiv"),
    "gcn2": ("--layers 4 --dropout 0.3 --parts 40 --batch 20", "dataset=arxiv"),
    "sage": ("", f"hidden_channels=256 batch_norm=true {BATCHES}"),
    "pna": ("--parts 40 --batch 20 --lr 0.005", "dataset=arxiv"),
    "gat": ("", f"hidden_channels=64 hidden_heads=4 out_heads=1 {BATCHES}"),
}
# What gives the peer our dropout. It would slow its epoch, so only the time to the score has it.
SAME_DROPOUT = {"gat": "--attention-dropout 0.5"}


@dataclass
class Side:
    epoch_seconds: float
    peak_mib: float
    # The epochs until it had the score, and their seconds.
    reached: tuple[int, float] | None

    def until_score(self) -> str:
        return (
            f"{self.reached[1]:.1f} s, {self.reached[0]} epochs" if self.reached else "Not reached"
        )


def measure(command: str, score: float) -> Side:
    epochs: list[tuple[float, float]] = []
    reached, peak = None, 0.0
    with (
        tempfile.TemporaryFile("w+") as remarks,
        subprocess.Popen(command.split(), stdout=subprocess.PIPE, stderr=remarks) as process,
    ):
        for line in map(json.loads, process.stdout or []):
            if line.get("event") != "epoch":
                continue
            epochs.append((line["train_seconds"], line["eval_seconds"]))
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = next(
                (int(it.split()[1]) / 1024 for it in status if it.startswith("VmHWM")), peak
            )
            if not reached and line["val"] >= score:
                reached = len(epochs), sum(map(sum, epochs))
            if reached and len(epochs) >= 3:
                process.kill()
                break
        if len(epochs) < 3:
            remarks.seek(0)
            raise SystemExit(f"{command} did not run as asked:\n{remarks.read()}")
    return Side(sum(map(statistics.median, zip(*epochs, strict=True))), peak, reached)


def row(model: str, folder: Path, binary: Path, score: float, seed: int) -> list[str]:
    options, settings = CASES[model]
    graph = folder / "arxiv"
    peer = f"{sys.executable} {SCRIPTS}/peer.py {graph} --model {model} {options} --seed {seed}"
    peer += f" --epochs {MOST_EPOCHS} --partition {folder}/parts-{model}.npy"
    theirs = alike = measure(peer, 0 if model in SAME_DROPOUT else score)
    with tempfile.TemporaryDirectory() as run:
        words = f"model={model} {settings} device=cpu epochs={MOST_EPOCHS} seed={seed}"
        ours = measure(f"{binary} train {graph} {words} --json --out {run}/run", score)
    if model in SAME_DROPOUT:
        alike = measure(f"{peer} {SAME_DROPOUT[model]}", score)
    sooner = f"{alike.reached[1] / ours.reached[1]:.1f}" if alike.reached and ours.reached else ""
    return [
        f"`{model}`",
        *(f"{side.epoch_seconds:.2f} s" for side in (theirs, ours)),
        f"{theirs.epoch_seconds / ours.epoch_seconds:.1f}",
        f"{ours.peak_mib / theirs.peak_mib:.0%}",
        alike.until_score(),
        ours.until_score(),
        sooner,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="model", help=", ".join(CASES))
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--score", type=float, default=0.6)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.models) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")

    if not (args.folder / "arxiv/x.npy").exists():
        output([sys.executable, f"{SCRIPTS}/make_graph.py", "arxiv", f"{args.folder}/arxiv"])
    speed = ["Model", "Peer's epoch", "Ours", "Times as fast", "Of the peer's memory"]
    names = [*speed, f"Peer until {args.score}", "Ours", "Times as soon"]
    print(f"| {' | '.join(names)} |\n|{'---|' * len(names)}")
    for model in args.models or CASES:
        cells = row(model, args.folder, args.binary, args.score, args.seed)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
