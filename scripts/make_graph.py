"""Write a benchmark graph as a folder of .npy files in the `arrays` layout.

    make_graph.py arxiv OUT                the real ogbn-arxiv edges, labels and split
    make_graph.py products OUT [--scale S] generated, with the size of ogbn-products
    make_graph.py sequences OUT            generated; the label depends on the order of each node's steps

arxiv is from the Open Graph Benchmark (Hu et al. 2020). It is read from the folder `arxiv-topology`
below $HALOGRAPH_TEST_DATA, in GraphSAINT's layout: adj_full.npz, class_map.json and role.json.

All node features are generated (a class centre plus noise), so accuracy on these
graphs compares two trainers with each other and never with a published figure.
Needs numpy only. The same arguments give the same files.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np

CHUNK = 1 << 18


def save_edges(out: Path, src: np.ndarray, dst: np.ndarray, nodes: int) -> None:
    """Save both directions of each edge, without duplicates or self-loops."""
    keys = np.empty(len(src), np.int64)
    for start in range(0, len(src), CHUNK):
        ends = src[start : start + CHUNK], dst[start : start + CHUNK]
        keys[start : start + CHUNK] = np.minimum(*ends).astype(np.int64) * nodes + np.maximum(*ends)
    keys.sort()
    is_kept = np.r_[True, keys[1:] != keys[:-1]]
    for start in range(0, len(keys), CHUNK):
        # The key of a loop is its node times nodes + 1.
        is_kept[start : start + CHUNK] &= keys[start : start + CHUNK] % (nodes + 1) != 0
    count, done = int(is_kept.sum()), 0
    edges = np.lib.format.open_memmap(out / "edge_index.npy", "w+", np.int32, (2, 2 * count))
    for start in range(0, len(keys), CHUNK):
        low, high = np.divmod(keys[start : start + CHUNK][is_kept[start : start + CHUNK]], nodes)
        edges[:, done : done + len(low)] = low, high
        edges[:, count + done : count + done + len(low)] = high, low
        done += len(low)
    edges.flush()


def save_features(out: Path, y: np.ndarray, width: int, rng: np.random.Generator) -> None:
    centres = rng.standard_normal((y.max() + 1, width), dtype=np.float32) * 0.12
    x = np.lib.format.open_memmap(out / "x.npy", "w+", np.float32, (len(y), width))
    for start in range(0, len(y), CHUNK):
        rows = centres[y[start : start + CHUNK]]
        x[start : start + CHUNK] = rows + rng.standard_normal(rows.shape, dtype=np.float32)
    x.flush()


def save_labels(out: Path, y: np.ndarray, split: np.ndarray) -> None:
    np.save(out / "y.npy", y.astype(np.int64))
    for index, name in enumerate(["train", "val", "test"]):
        np.save(out / f"{name}_mask.npy", split == index)


def clustered_edges(
    nodes: int, edges: int, group_size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Heavy-tailed degrees; 80% of edges stay in a group, 15% go to a near one, 5% anywhere."""
    groups = -(-nodes // group_size)
    name_of = rng.permutation(nodes).astype(np.int32)  # hides the groups from the node order

    def member(group: np.ndarray) -> np.ndarray:
        rank = (rng.random(len(group)) ** 2.5 * group_size).astype(np.int64)
        return np.asarray(name_of[(group * group_size + rank) % nodes])

    src, dst = np.empty(edges, np.int32), np.empty(edges, np.int32)
    for start in range(0, edges, CHUNK):
        count = min(CHUNK, edges - start)
        home, kind = rng.integers(groups, size=count), rng.random(count)
        near = (home + rng.integers(-8, 9, size=count)) % groups
        other = np.where(
            kind < 0.8, home, np.where(kind < 0.95, near, rng.integers(groups, size=count))
        )
        src[start : start + count], dst[start : start + count] = member(home), member(other)
    group_of = np.empty(nodes, np.int64)
    group_of[name_of] = np.arange(nodes) // group_size
    return src, dst, group_of


def arxiv(out: Path, _scale: float, rng: np.random.Generator) -> None:
    source = Path(os.environ.get("HALOGRAPH_TEST_DATA", "."), "arxiv-topology")
    if not source.is_dir():
        raise SystemExit(f"there is no {source}; set HALOGRAPH_TEST_DATA to the folder above it")
    adjacency = np.load(source / "adj_full.npz")
    nodes = int(adjacency["shape"][0])
    save_edges(
        out, np.repeat(np.arange(nodes), np.diff(adjacency["indptr"])), adjacency["indices"], nodes
    )
    classes = json.loads((source / "class_map.json").read_text())
    y = np.array([classes[str(node)] for node in range(nodes)])
    roles = json.loads((source / "role.json").read_text())
    split = np.zeros(nodes, np.int8)
    split[roles["va"]], split[roles["te"]] = 1, 2
    save_labels(out, y, split)
    save_features(out, y, 128, rng)


def products(out: Path, scale: float, rng: np.random.Generator) -> None:
    nodes = int(2_449_029 * scale)
    src, dst, group = clustered_edges(nodes, int(66_000_000 * scale), 2000, rng)
    save_edges(out, src, dst, nodes)
    y = rng.integers(47, size=group.max() + 1)[group]
    y = np.where(rng.random(nodes) < 0.8, y, rng.integers(47, size=nodes))
    save_labels(out, y, rng.choice(3, size=nodes, p=[0.08, 0.02, 0.9]))
    save_features(out, y, 100, rng)


def sequences(out: Path, scale: float, rng: np.random.Generator) -> None:
    """Each node sees three markers once, in its class's order: pooling the steps tells nothing."""
    nodes, steps, width = int(6000 * scale), 20, 8
    src, dst, group = clustered_edges(nodes, 4 * nodes, 50, rng)
    save_edges(out, src, dst, nodes)
    y = rng.integers(6, size=group.max() + 1)[group]
    orders = np.array([[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]])
    shown = np.where(rng.random(nodes) < 0.6, y, rng.integers(6, size=nodes))
    lengths = rng.integers(3, steps + 1, size=nodes)
    x = np.zeros((nodes, steps, width), np.float32)
    for node, length in enumerate(lengths):
        x[node, :length] = rng.standard_normal((length, width)) * 0.2
        x[node, np.sort(rng.choice(length, 3, replace=False)), orders[shown[node]]] += 2
    np.save(out / "x_seq.npy", x)
    np.save(out / "seq_len.npy", lengths)
    save_labels(out, y, rng.choice(3, size=nodes, p=[0.5, 0.2, 0.3]))


if __name__ == "__main__":
    makers = {maker.__name__: maker for maker in (arxiv, products, sequences)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("graph", choices=makers)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    makers[args.graph](args.out, args.scale, np.random.default_rng(args.seed))
