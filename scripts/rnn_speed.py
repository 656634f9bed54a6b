"""Time a pass forwards and back through recurrent layers, beside PyTorch's.

    cargo build --release --example rnn_speed && python scripts/rnn_speed.py

There are 256 sequences of 50 steps, 64 inputs, 128 hidden units and 2 layers. Packed, a sequence has
from 1 to 50 steps. Both sides compute the gradients of the input and of the weights. They take
turns for five rounds, and each figure is the median of the rounds' medians of seven passes.
"""

import argparse
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pack_padded_sequence

BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "examples" / "rnn_speed"
LENGTHS = {"padded": [50] * 256, "packed": [1 + 37 * sequence % 50 for sequence in range(256)]}
ROUNDS, WARM_UPS, PASSES = 5, 2, 7


def theirs(mode: str, lengths: list[int], device: str) -> float:
    layer = getattr(torch.nn, mode)(64, 128, 2, device=device)
    x: Any = torch.arange(50 * 256 * 64.0, device=device).sin().view(50, 256, 64)
    if is_packed := min(lengths) < 50:
        x = pack_padded_sequence(x, lengths, enforce_sorted=False)
    inputs, seconds = [(x.data if is_packed else x).requires_grad_(), *layer.parameters()], []
    for _ in range(WARM_UPS + PASSES):
        start = time.perf_counter()
        output = layer(x)[0]
        output = output.data if is_packed else output
        torch.autograd.grad(output, inputs, output.detach())[-1].tolist()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[WARM_UPS:])


def ours(binary: Path, mode: str, lengths: list[int], device: str) -> float:
    line = " ".join(map(str, [mode, *lengths]))
    return float(subprocess.check_output([binary, device], input=line, text=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    print(f"{'':16}{'PyTorch ms':>14}{'halograph ms':>14}{'times as fast':>14}")
    for form, lengths in LENGTHS.items():
        for mode in ["LSTM", "GRU"]:
            job = mode, lengths, args.device
            rounds = [(theirs(*job), ours(args.binary, *job)) for _ in range(ROUNDS)]
            peer, own = (1000 * statistics.median(side) for side in zip(*rounds, strict=True))
            print(f"{mode + ', ' + form:16}{peer:14.1f}{own:14.1f}{peer / own:14.2f}", flush=True)


if __name__ == "__main__":
    main()
