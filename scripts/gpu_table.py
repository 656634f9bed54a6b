"""Print the table of one model on one graph, beside PyTorch with all data on the GPU.

    python scripts/gpu_table.py FOLDER/arxiv gcn
    python scripts/gpu_table.py FOLDER/products sage --dropout 0.3 --lr 0.005 --no-batch-norm --parts 24

The graph is a folder from make_graph.py. The peer runs in TF32 and in bf16, each also compiled, and every
ratio is to its fastest run. halograph runs on the whole graph in each precision, and then with histories
on the device and on the host. A score is the test accuracy after the last epoch.
"""

import argparse
import shlex
import sys
from pathlib import Path

from benchmark import BINARY, Figures, output, run_ours, run_peer

PEER = Path(__file__).resolve().parent / "peer_gpu.py"
PEER_SETTINGS = [
    f"--precision {precision}{more}"
    for precision in ("tf32", "bf16")
    for more in ("", " --compile")
]
COLUMNS = ["Run", "Epoch", "Times as fast", "Device memory", "Of the peer's", "Score"]


def row(name: str, figures: Figures, peer: Figures) -> str:
    cells = [
        name,
        f"{1000 * figures.seconds:.1f} ms",
        f"{peer.seconds / figures.seconds:.2f}",
        f"{figures.peak_device_bytes / 2**20:,.0f} MiB",
        f"{figures.peak_device_bytes / peer.peak_device_bytes:.0%}",
        f"{figures.test:.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def our_settings(parts: int) -> list[str]:
    whole = [f"mode=full precision={precision}" for precision in ("f32", "tf32", "bf16")]
    places = ["history_place=device", "history_place=host", "history_place=host history_dtype=int8"]
    return whole + [f"num_parts={parts} batch_size=1 precision=tf32 {place}" for place in places]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("graph", type=Path)
    parser.add_argument("model", choices=["gcn", "sage"])
    parser.add_argument("--binary", type=Path, default=BINARY)
    for name, default in {"dropout": 0.5, "lr": 0.01, "epochs": 30, "parts": 4}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--batch-norm", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()

    print(*output([str(args.binary), "info", "cuda"]), sep="\n")
    shared = {"model": args.model, "dropout": args.dropout, "lr": args.lr, "epochs": args.epochs}
    peer = shlex.join([sys.executable, str(PEER), str(args.graph)])
    peer += "".join(f" --{name} {value}" for name, value in shared.items())
    peer += " --batch-norm" if args.batch_norm else " --no-batch-norm"
    theirs = {settings: run_peer(f"{peer} {settings}") for settings in PEER_SETTINGS}
    fastest = min(theirs.values(), key=lambda figures: figures.seconds)

    print(f"\n| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for settings, figures in theirs.items():
        print(row(f"PyTorch, `{settings}`", figures, fastest))
    words = [str(args.graph), *(f"{name}={value}" for name, value in shared.items())]
    words += ["device=cuda", "num_layers=3", "hidden_channels=256", "drop_input=false"]
    words += ["reg_weight_decay=0", f"batch_norm={str(args.batch_norm).lower()}"]
    for settings in our_settings(args.parts):
        ours = run_ours(args.binary, words + settings.split())
        print(row(f"`{settings}`", ours, fastest), flush=True)


if __name__ == "__main__":
    main()
