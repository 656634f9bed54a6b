"""Say where an epoch's time goes on the CPU.

        cargo build --release -p halograph-cli -p halograph-tensor --features profile
    python scripts/kernel_times.py arxiv dataset=arxiv epochs=4
    python scripts/kernel_times.py --whole predict RUN --top 20 --out top.csv

The words go to `halograph train`, whose first epoch meets fresh memory and is left out. After --whole
they are any command, and all of its time counts. The rest is the time outside the kernels that run on
all threads.
"""

import json
import subprocess
import sys
import tempfile
import time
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


def run(words: list[str]) -> list[str]:
    done = subprocess.run(
        [BINARY, *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode != 0:
        raise SystemExit(done.stdout[-2000:])
    return done.stdout.splitlines()


def measure(words: list[str]) -> tuple[list[str], list[float]]:
    """The lines that count, and the seconds of each epoch or of the whole."""
    if words[:1] == ["--whole"]:
        start = time.perf_counter()
        return run(words[1:]), [time.perf_counter() - start]
    with tempfile.TemporaryDirectory() as folder:
        lines = run(["train", *words, "--json", "--out", f"{folder}/run"])
    ends = [at for at, line in enumerate(lines) if line.startswith('{"event":"epoch"')]
    epochs = [json.loads(lines[at]) for at in ends[1:]]
    seconds = [epoch["train_seconds"] + epoch["eval_seconds"] for epoch in epochs]
    return lines[ends[0] : ends[-1]], seconds


def summed(lines: list[str]) -> dict[str, Kernel]:
    """Each kernel by its place in the code and its width."""
    kernels: dict[str, Kernel] = defaultdict(Kernel)
    for line in lines:
        if line.startswith("kernel "):
            _, place, width, flops, seconds = line.split()
            kernel = kernels[f"{place.split('cpu/')[-1].rpartition(':')[0]} × {width}"]
            kernel.calls += 1
            kernel.flops += int(flops)
            kernel.seconds += float(seconds)
    return kernels


def main() -> None:
    lines, epochs = measure(sys.argv[1:])
    kernels = summed(lines)
    if not kernels:
        raise SystemExit(f"no kernel was reported:\n{__doc__}")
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
        f"{total / len(epochs):.2f} s: products {products.seconds / total:.0%}",
        f"at {products.rate()}, sparse {sparse / total:.0%}, rest {serial / total:.1%};",
        f"{products.flops / total / 1e9:.0f} GFLOP/s in all",
    )


if __name__ == "__main__":
    main()
