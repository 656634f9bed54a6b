"""Talk to the server with NVIDIA's tritonclient, and compare its answers with those of `predict`.

python scripts/check_serve.py target/debug/halograph
"""

import itertools
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from benchmark import output
from served import served

NODES, NEW = 200, 12


def token() -> dict[str, str]:
    """The client adds its own headers to this."""
    return {"Authorization": "Bearer word"}


def inputs(binary: bool, **arrays: Any) -> list[Any]:
    def one(name: str, array: Any) -> Any:
        tensor = InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        return tensor.set_data_from_numpy(array, binary_data=binary)

    return [one(*named) for named in arrays.items()]


def check(client: Any, x: Any, neighbours: Any, expected: dict[str, Any]) -> None:
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("model", "1", token()) and not client.is_model_ready(
        "no", "", token()
    )
    assert client.get_server_metadata(token())["name"] == "halograph"
    assert client.get_model_metadata("model", headers=token())["outputs"][0]["shape"] == [-1, 3]

    for binary, ids in itertools.product([True, False], [np.int64, object]):
        known = {"node_ids": np.arange(NODES).astype(str).astype(ids)}
        new = {
            "features": x[NODES:],
            "neighbors": neighbours.ravel().astype(str).astype(ids),
            "neighbor_counts": np.full(NEW, 4),
        }
        outputs = [InferRequestedOutput(name, binary) for name in expected]
        for arrays, rows in [(known, slice(NODES)), (new, slice(NODES, None))]:
            answer = client.infer(
                "model", inputs(binary, **arrays), outputs=outputs, headers=token()
            )
            for name, values in expected.items():
                np.testing.assert_allclose(answer.as_numpy(name), values[rows], atol=1e-5)

    each = [inputs(True, features=x[[NODES + n]], neighbors=neighbours[n]) for n in range(NEW)]
    pending = [client.async_infer("model", one, headers=token()) for one in each]
    logits = np.concatenate([request.get_result().as_numpy("logits") for request in pending])
    np.testing.assert_allclose(logits, expected["logits"][NODES:], atol=1e-5)

    for node, headers, status, cause in [
        (NODES, token(), "400", "no node"),
        (0, {}, "401", "token"),
    ]:
        try:
            client.infer("model", inputs(True, node_ids=np.array([node])), headers=headers)
        except InferenceServerException as error:
            assert error.status() == status and cause in error.message(), error
        else:
            raise AssertionError(f"no error {status}")


def main(binary: Path) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(NODES + NEW, 6)).astype(np.float32)
    edges, neighbours = random.integers(NODES, size=(2, 900)), random.integers(NODES, size=(NEW, 4))
    added = np.stack([neighbours.ravel(), np.arange(NODES, NODES + NEW).repeat(4)])
    np.savez("graph.npz", edge_index=edges, x=x[:NODES], y=x[:NODES, :3].argmax(1))
    np.savez("whole.npz", edge_index=np.hstack([edges, added]), x=x)
    words = "train graph.npz directed=true num_layers=3 epochs=9 device=cpu --out run"
    output([str(binary), *words.split()])
    expected = {}
    for name, flag in [("logits", "--logits"), ("embedding", "--embeddings"), ("prediction", "")]:
        output([str(binary), *f"predict run whole.npz device=cpu --out out.npy {flag}".split()])
        expected[name] = np.load("out.npy")
    with served(binary, "run", "device=cpu") as (address, _):
        check(InferenceServerClient(address, concurrency=NEW), x, neighbours, expected)
    print("the server passed with tritonclient")


if __name__ == "__main__":
    given = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= {"HALOGRAPH_CACHE": f"{folder}/cache", "HALOGRAPH_TOKEN": "word"}
        main(given)
