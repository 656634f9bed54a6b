"""Time a live server with a GCN of three layers: its answers, its changes, and its memory.

    python scripts/live_speed.py GRAPH [SETTINGS]

GRAPH is a folder of arrays. One client on the same machine sends one request at a time, and its
own time counts. A full inference is the fastest of those that follow the epochs of training.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from benchmark import BINARY, output
from served import served

MODEL = "model=gcn num_layers=3 hidden_channels=256 epochs=5 device=cpu"
Request = tuple[str, str, bytes]


class Client:
    def __init__(self, address: str) -> None:
        self.connection = HTTPConnection(address)

    def ask(self, method: str, route: str, body: bytes | None = None) -> Any:
        self.connection.request(method, route, body, {"Content-Type": "application/json"})
        reply = self.connection.getresponse()
        answer = json.loads(reply.read())
        if reply.status != 200:
            raise SystemExit(f"{method} {route}: {reply.status} {answer}")
        return answer

    def seconds(self, request: Request) -> float:
        start = time.perf_counter()
        self.ask(*request)
        return time.perf_counter() - start

    def catch_up(self) -> None:
        while (status := self.ask("GET", "/v1/status"))["pending"] or status["folding"]:
            time.sleep(0.005)


class Requests:
    """With random nodes and features."""

    def __init__(self, graph: Path) -> None:
        self.nodes, self.width = np.load(graph / "x.npy", mmap_mode="r").shape
        degrees = np.bincount(np.load(graph / "edge_index.npy").ravel())
        self.hubs = [int(node) for node in degrees.argsort()[-10:]]
        self.random = np.random.default_rng(0)

    def ids(self, count: int) -> list[int]:
        return [int(node) for node in self.random.integers(self.nodes, size=count)]

    def row(self, node: int) -> dict[str, Any]:
        return {"id": node, "x": self.random.standard_normal(self.width).round(3).tolist()}

    def stored_id(self) -> Request:
        return "POST", "/v1/predict", json.dumps({"ids": self.ids(1)}).encode()

    def new_row(self, neighbours: list[int] | None = None) -> Request:
        edges = [{"source": self.nodes, "target": node} for node in neighbours or self.ids(10)]
        body = {"nodes": [self.row(self.nodes)], "edges": edges}
        return "POST", "/v1/predict", json.dumps(body).encode()

    def changes(self, rows: int) -> Iterator[Request]:
        """By turns: new edges, new features for stored nodes, and the edges of 10 turns ago removed."""
        added: list[bytes] = []
        while True:
            pairs = zip(self.ids(rows), self.ids(rows), strict=True)
            edges = [{"source": source, "target": target} for source, target in pairs]
            added.append(json.dumps({"edges": edges}).encode())
            yield "POST", "/v1/rows", added[-1]
            nodes = [self.row(node) for node in self.ids(rows)]
            yield "POST", "/v1/rows", json.dumps({"nodes": nodes}).encode()
            if len(added) > 10:
                yield "DELETE", "/v1/rows", added.pop(0)


def resident_mib(process: int) -> float:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def latency(name: str, client: Client, make: Callable[[], Request], inference: float) -> None:
    requests = [make() for _ in range(3000)]
    median, slow = np.percentile([client.seconds(request) for request in requests], [50, 99])
    times = f"median {1e3 * median:.2f} ms, p99 {1e3 * slow:.2f} ms"
    print(f"{name}: {times}; the median is {inference / median:.0f} times as fast")


def beside_hubs(address: str, requests: Requests, inference: float) -> None:
    other, slow, done = Client(address), requests.new_row(requests.hubs), Event()
    with ThreadPoolExecutor() as threads:
        times = threads.submit(lambda: [other.seconds(slow) for _ in iter(done.is_set, True)])
        try:
            latency(
                "the same, beside requests at hubs", Client(address), requests.new_row, inference
            )
        finally:
            done.set()
    print(f"a new row with edges to the 10 largest hubs: {1e3 * np.median(times.result()):.0f} ms")


def absorb(client: Client, requests: list[Request], after_each: Callable[[], object]) -> float:
    """The seconds until all answers show them."""
    start = time.perf_counter()
    for request in requests:
        client.ask(*request)
        after_each()
    client.catch_up()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("graph", type=Path)
    parser.add_argument("settings", nargs="*", help="for `halograph serve`")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--changes", type=int, default=1_000_000)
    args = parser.parse_args()

    requests = Requests(args.graph)
    with tempfile.TemporaryDirectory() as folder:
        train = f"{args.binary} train {args.graph} {MODEL} --json --out {folder}/run"
        lines = map(json.loads, output(train.split()))
        inference = min(line["eval_seconds"] for line in lines if line["event"] == "epoch")
        print(f"one full inference: {1e3 * inference:.0f} ms")
        words = [f"{folder}/run", "--live", f"{folder}/live", "device=cpu", *args.settings]
        with served(args.binary, *words) as (address, process):
            client = Client(address)
            latency("a stored id", client, requests.stored_id, inference)
            latency("a new row with 10 edges", client, requests.new_row, inference)
            beside_hubs(address, requests, inference)
            seconds = absorb(client, list(islice(requests.changes(1), 10_000)), lambda: None)
            print(f"one change in a request: {10_000 / seconds:.0f} a second")

            changes, rates, sizes = requests.changes(1000), [], list[float]()
            for tenth in range(1, 11):
                batch = list(islice(changes, args.changes // 10_000))
                seconds = absorb(client, batch, lambda: sizes.append(resident_mib(process)))
                rates.append(1000 * len(batch) / seconds)
                # One fold may follow another.
                for _ in range(3):
                    time.sleep(0.3)
                    absorb(
                        client, [requests.stored_id()], lambda: sizes.append(resident_mib(process))
                    )
                memory = f"{resident_mib(process):.0f} MiB at rest, {max(sizes):.0f} at most"
                edges = client.ask("GET", "/v1/status")["edges"]
                print(f"after {tenth * args.changes // 10} changes: {memory}, {edges} edges")
                sizes.clear()
            print(f"1000 changes in a request: {statistics.harmonic_mean(rates):.0f} a second")


if __name__ == "__main__":
    main()
