"""Say where an epoch's time goes on the CPU.

    cargo build --release --features halograph-tensor/profile
    python scripts/kernel_times.py arxiv dataset=arxiv epochs=4

The words go to `halograph train`. The first epoch, which meets fresh memory, is left out. The
serial share is the time outside the kernels that run on all threads.
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass

from benchmark import BINARY


@dataclass
class Kernel:
    calls: int = 0
    flops: int = 0
    seconds: float = 0.0

    def rate(self) -> str:
        return f"{self.flops / self.seconds / 1e9:.0f} GFLOP/s" if self.flops else ""


def measure(words: list[str]) -> tuple[dict[str, Kernel], list[float]]:
    """Each kernel's sums, by its place in the code and its width, and each epoch's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(BINARY), "train", *words, "--json", "--out", f"{folder}/run"]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
    if done.returncode != 0:
        raise SystemExit(done.stdout[-2000:])
    lines = done.stdout.splitlines()
    ends = [at for at, line in enumerate(lines) if line.startswith('{"event":"epoch"')]
    kernels: dict[str, Kernel] = defaultdict(Kernel)
    for line in lines[ends[0] : ends[-1]]:
        if line.startswith("kernel "):
            _, place, width, flops, seconds = line.split()
            kernel = kernels[f"{place.split('cpu/')[-1].rpartition(':')[0]} × {width}"]
            kernel.calls += 1
            kernel.flops += int(flops)
            kernel.seconds += float(seconds)
    epochs = [json.loads(lines[at]) for at in ends[1:]]
    return kernels, [epoch["train_seconds"] + epoch["eval_seconds"] for epoch in epochs]


def main() -> None:
    kernels, epochs = measure(sys.argv[1:])
    if not kernels:
        raise SystemExit(f"no kernel was reported in a second epoch:\n{__doc__}")
    total = sum(epochs)
    for name, kernel in sorted(kernels.items(), key=lambda item: -item[1].seconds):
        if kernel.seconds > total / 200:
            each = f"{kernel.calls / len(epochs):5.0f} calls {kernel.seconds / len(epochs):7.3f} s"
            print(f"{name:32}{kernel.seconds / total:6.1%} {each}  {kernel.rate()}")
    dense = [kernel for kernel in kernels.values() if kernel.flops]
    products = Kernel(0, sum(it.flops for it in dense), sum(it.seconds for it in dense))
    sparse = sum(kernel.seconds for name, kernel in kernels.items() if name.startswith("sparse"))
    serial = total - sum(kernel.seconds for kernel in kernels.values())
    print(
        f"epoch {total / len(epochs):.2f} s: products {products.seconds / total:.0%}",
        f"at {products.rate()}, sparse {sparse / total:.0%}, serial {serial / total:.1%}",
    )


if __name__ == "__main__":
    main()
