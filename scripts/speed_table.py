"""Print the table of five models on arxiv, each straight after the same in PyTorch.

    python scripts/speed_table.py FOLDER [MODEL ...]

FOLDER keeps the graph, which make_graph.py writes if it is not there, and the peer's partitions.
Each side trains until it has the validation accuracy of --score: the peer for at least three epochs,
and halograph for ten, as its are short. An epoch's time is the median of its training plus that of its
inference. --avx2 holds both sides to those instructions, and times the epochs alone.
"""

import argparse
import json
import os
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

HELD_TO_AVX2 = {
    "HALOGRAPH_NO_AVX512": "1",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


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


def measure(command: str, score: float, least: int = 3) -> Side:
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
            if reached and len(epochs) >= least:
                process.kill()
                break
        if len(epochs) < least:
            remarks.seek(0)
            raise SystemExit(f"{command} did not run as asked:\n{remarks.read()}")
    return Side(sum(map(statistics.median, zip(*epochs, strict=True))), peak, reached)


def row(model: str, args: argparse.Namespace) -> dict[str, str]:
    options, settings = CASES[model]
    graph = args.folder / "arxiv"
    peer = (
        f"{sys.executable} {SCRIPTS}/peer.py {graph} --model {model} {options} --seed {args.seed}"
    )
    peer += f" --epochs {MOST_EPOCHS} --partition {args.folder}/parts-{model}.npy"

    def measure_ours(precision: str) -> Side:
        with tempfile.TemporaryDirectory() as run:
            words = f"model={model} {settings} device=cpu epochs={MOST_EPOCHS} seed={args.seed}"
            command = (
                f"{args.binary} train {graph} {words} precision={precision} --json --out {run}"
            )
            return measure(command, args.score, least=10)

    theirs = alike = measure(peer, 0 if args.avx2 or model in SAME_DROPOUT else args.score)
    ours = measure_ours("f32")
    cells = {
        "Model": f"`{model}`",
        "Peer's epoch": f"{theirs.epoch_seconds:.2f} s",
        "Our epoch": f"{ours.epoch_seconds:.2f} s",
        "Times as fast": f"**{theirs.epoch_seconds / ours.epoch_seconds:.1f}**",
        "Peer's memory": f"{theirs.peak_mib:,.0f} MiB",
        "Our memory": f"{ours.peak_mib:,.0f} MiB",
    }
    if args.avx2:
        return cells
    in_bf16 = measure_ours("bf16")
    if model in SAME_DROPOUT:
        alike = measure(f"{peer} {SAME_DROPOUT[model]}", args.score, least=1)
    sooner = f"{alike.reached[1] / ours.reached[1]:.1f}" if alike.reached and ours.reached else ""
    return cells | {
        f"Peer until {args.score}": alike.until_score(),
        f"We until {args.score}": ours.until_score(),
        "Times as soon": sooner,
        "Our epoch in bf16": f"{in_bf16.epoch_seconds:.2f} s",
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="model", help=", ".join(CASES))
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--score", type=float, default=0.6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--avx2", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.models) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")

    if not (args.folder / "arxiv/x.npy").exists():
        output([sys.executable, f"{SCRIPTS}/make_graph.py", "arxiv", f"{args.folder}/arxiv"])
    if args.avx2:
        os.environ.update(HELD_TO_AVX2)
    for number, model in enumerate(args.models or CASES):
        cells = row(model, args)
        if number == 0:
            print(f"| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
        print(f"| {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
