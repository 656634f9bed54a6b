"""Train the published presets on the Planetoid graphs, and compare the mean scores with their floors.

    python scripts/accuracy.py DATA_FOLDER [SETTINGS] [--only gat/cora ...]

DATA_FOLDER holds cora/, citeseer/ and pubmed/. The exit status is 1 if a mean is below its floor.
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmark import BINARY, output

GRAPHS = ["cora", "citeseer", "pubmed"]
# The number of runs, and a floor for each graph: the published score less 1 point for gcn, and
# less 1.5 for the others.
FLOORS = {
    "gcn": (10, [0.813, 0.702, 0.782]),
    "gat": (10, [0.818, 0.704, 0.769]),
    "appnp": (10, [0.817, 0.711, 0.783]),
    "gcn2": (3, [0.840, 0.724, 0.787]),
}


def reaches_floor(case: str, args: argparse.Namespace) -> bool:
    model, graph = case.split("/")
    (runs, floors), started = FLOORS[model], time.monotonic()
    words = [f"model={model}", f"dataset={graph}", f"runs={runs}", *args.settings, "--json"]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(args.binary), "train", str(args.data / graph), "--out", f"{folder}/run"]
        done = json.loads(output(command + words)[-1])
    floor, seconds = floors[GRAPHS.index(graph)], time.monotonic() - started
    score = f"{done['test']:.4f} ± {done['test_std']:.4f} over {done['runs']} runs"
    print(f"{case:16}{score}, floor {floor:.3f}, {seconds:.0f} s", flush=True)
    return bool(done["test"] >= floor)


def main() -> None:
    cases = [f"{model}/{graph}" for model in FLOORS for graph in GRAPHS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases, metavar="MODEL/GRAPH")
    parser.add_argument("--jobs", type=int, default=1, help="cases to run at one time")
    parser.add_argument("--binary", type=Path, default=BINARY)
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(lambda case: reaches_floor(case, args), args.only))
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
