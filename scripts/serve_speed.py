"""Time requests for one new node with 10 neighbours, beside the server's own /v2/health/live.

    python scripts/serve_speed.py RUN [SETTINGS]

The load comes from `wrk` on the same machine, with one thread. Its clients go round 20,000
different requests, with random features and with neighbours drawn from all nodes. The cases take
turns, and each figure is the median of its rounds.
"""

import argparse
import json
import random
import statistics
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmark import BINARY, output
from served import served

SCRIPT = """
local requests, at = {}, 0
function init(args)
  local file = io.open(args[1], "rb")
  for size in file:lines() do
    requests[#requests + 1] = file:read(tonumber(size))
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(all, latency)
  local e = all.errors
  print(all.requests / all.duration * 1e6, latency:percentile(50), latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def request(nodes: int, width: int, binary: bool) -> bytes:
    # Seven digits are what a float has.
    features = [float(f"{random.gauss():.7g}") for _ in range(width)]
    tensors: list[tuple[str, str, list[int], str, Sequence[float]]] = [
        ("features", "FP32", [1, width], "f", features),
        ("neighbors", "INT64", [10], "q", random.sample(range(nodes), 10)),
        ("neighbor_counts", "INT64", [1], "q", [10]),
    ]
    inputs, tail = list[dict[str, Any]](), b""
    for name, datatype, shape, code, values in tensors:
        packed = struct.pack(f"<{len(values)}{code}", *values) if binary else b""
        data = {"parameters": {"binary_data_size": len(packed)}} if binary else {"data": values}
        inputs.append({"name": name, "datatype": datatype, "shape": shape, **data})
        tail += packed
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": binary}}).encode()
    headers = f"Content-Length: {len(head + tail)}\r\nInference-Header-Content-Length: {len(head)}"
    line = "POST /v2/models/model/infer HTTP/1.1\r\nHost: localhost"
    return f"{line}\r\n{headers}\r\n\r\n".encode() + head + tail


def load(address: str, requests: list[bytes], clients: int, seconds: int) -> list[float]:
    """The rate, p50 and p99 in microseconds, and the failures."""
    with tempfile.TemporaryDirectory() as folder:
        script, file = Path(folder, "script.lua"), Path(folder, "requests")
        script.write_text(SCRIPT)
        file.write_bytes(b"".join(b"%d\n%s" % (len(one), one) for one in requests))
        command = f"wrk -t1 -c{clients} -d{seconds} -s {script} http://{address} -- {file}"
        return [float(word) for word in output(command.split())[-1].split()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="+", help="RUN and settings for `halograph serve`")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--nodes", type=int, default=169_343)
    parser.add_argument("--features", type=int, default=128)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    random.seed(0)
    text, binary = (
        [request(args.nodes, args.features, binary) for _ in range(20_000)]
        for binary in [False, True]
    )
    cases = {
        "health": ([b"GET /v2/health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"], 64),
        "new node, JSON": (text, 64),
        "new node, binary": (binary, 64),
        "new node, JSON, alone": (text, 1),
    }
    with served(args.binary, *args.words) as (address, _):
        rounds = [
            [load(address, *case, args.seconds) for case in cases.values()]
            for _ in range(args.rounds)
        ]
    health = statistics.median(turn[0][0] for turn in rounds)
    print(f"{'':24}{'a second':>10}{'of health':>10}{'p50 ms':>8}{'p99 ms':>8}{'failed':>8}")
    for name, turns in zip(cases, zip(*rounds, strict=True), strict=True):
        rate, p50, p99, _ = map(statistics.median, zip(*turns, strict=True))
        failed = sum(turn[3] for turn in turns)
        print(
            f"{name:24}{rate:10.0f}{rate / health:10.2f}{p50 / 1e3:8.2f}{p99 / 1e3:8.2f}{failed:8.0f}"
        )


if __name__ == "__main__":
    main()
