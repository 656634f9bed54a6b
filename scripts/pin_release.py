"""Store tiny runs with a released build, for crates/cli/tests/cli/released.rs to open for ever.

    python scripts/pin_release.py BINARY crates/cli/tests/released/VERSION/pinned

The folder gets the generated data, a run for each case, and `cases.json`, which holds each run's
data and what that build predicted and printed as it went on. It needs pandas and pyarrow.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

NODES = 36
SMALL = "hidden_channels=3 num_parts=3 batch_size=1 epochs=2"
# Words are hashed into thousands of features, so their model has one narrow layer.
NARROW = "num_layers=1 num_parts=3 batch_size=1 epochs=2"

# Each run's name, its data, and its settings.
CASES = [
    *(
        (model, "arrays.npz", f"model={model} num_layers=2 {SMALL}")
        for model in ["gcn", "sage", "appnp", "gcn2", "pna_jk", "gin", "ggnn"]
    ),
    ("gat", "arrays.npz", f"model=gat hidden_heads=2 {SMALL}"),
    ("pna", "arrays.npz", f"model=pna aggregators=mean,max batch_norm=true {SMALL}"),
    ("jk", "arrays.npz", f"jk=lstm directed=true normalize_features=standard mode=exact {SMALL}"),
    ("sequences", "sequences.npz", f"encoder=lstm encoder_hidden=3 {SMALL}"),
    ("columns", "columns", f"label=risk ignore=fraud,spam,spend,topics {SMALL}"),
    ("runs", "columns", f"label=risk features=age,country runs=2 {SMALL}"),
    ("label_columns", "columns", f"label=fraud,spam features=age,country {SMALL}"),
    ("label_lists", "columns", f"label=topics features=age,country {SMALL}"),
    ("amount", "columns", f"label=spend features=age,country model=sage {SMALL}"),
    ("text", "text", NARROW),
    ("typed", "typed", f"label=risk {SMALL}"),
    ("semicolons", "semicolons", SMALL),
    ("matrix", "matrix", SMALL),
    ("indices", "indices", SMALL),
    ("neighbours", "neighbours", SMALL),
    ("rows", "rows", SMALL),
    ("pandas", "pandas", SMALL),
    ("of_import", "imported", SMALL),
]
INTERRUPTED = (
    "label=risk features=age,country hidden_channels=3 num_parts=3 mode=deferred epochs=40"
)


def write_data() -> None:
    rng = np.random.default_rng(0)
    kind = np.arange(NODES) % 3
    # Each graph has repeated edges, and reverses of another weight.
    ends = rng.integers(NODES, size=(2, 70))
    ends = np.concatenate([ends, ends[:, :8], ends[::-1, 8:12]], axis=1)
    weights = rng.integers(1, 9, ends.shape[1]) / 2
    x = (np.eye(4)[kind] + rng.normal(size=(NODES, 4)) / 2).astype(np.float32)
    np.savez("arrays.npz", edge_index=ends, edge_weight=weights, x=x, y=kind)
    steps, lengths = rng.normal(size=(NODES, 3, 2)), rng.integers(4, size=NODES)
    np.savez("sequences.npz", edge_index=ends, x_seq=steps, seq_len=lengths, y=kind)

    numbers = rng.permutation(NODES)
    ids = np.array([f"u{number}" for number in numbers])
    times = pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(
        rng.integers(90 * 86400, size=NODES), "s"
    )
    risk = np.array(["low", "mid", "high"])[kind]
    nodes = pd.DataFrame(
        {
            "id": ids,
            "risk": risk,
            "score": x[:, 0],
            "age": pd.Series(rng.integers(18, 80, NODES), dtype="Int64").mask(kind == 1),
            "country": rng.choice(["NA", "DE", "FR"], NODES),
            "zip": rng.choice([10001, 94110], NODES),
            "member": kind == 2,
            "rare": np.where(np.arange(NODES) < 3, 7.5, 0),
            "seen": times.tz_convert("-08:00"),
            "opened": times.strftime("%d/%m/%Y"),
            "tags": ["|".join(rng.choice(list("abcd"), 2, replace=False)) for _ in ids],
            "place": [[round(float(value), 2) for value in row[1:]] for row in x],
        }
    )
    labels = {
        "fraud": (kind == 0).astype(int),
        "spam": rng.integers(2, size=NODES),
        "spend": (100 + 40 * x[:, 1]).round(2),
        "topics": np.array(["a|b", "b", "c|a"])[kind],
    }
    edges = pd.DataFrame({"source": ids[ends[0]], "target": ids[ends[1]], "weight": weights})
    plain, numbered = edges.drop(columns="weight"), pd.DataFrame(ends.T, columns=["from", "to"])
    save("columns", edges=edges, nodes=nodes.assign(**labels))

    words = np.array([f"word{number}" for number in range(20)])
    notes = [" ".join(rng.choice(words, 4)) for _ in ids]
    save("text", edges=plain, nodes=pd.DataFrame({"id": ids, "notes": notes, "label": kind == 0}))

    save("typed")
    typed = nodes.assign(
        country=nodes.country.astype("category"),
        opened=times.date,
        tags=nodes.tags.str.split("|"),
        price=[Decimal(int(cents)) / 100 for cents in rng.integers(9999, size=NODES)],
        wait=pd.to_timedelta(rng.integers(9999, size=NODES), "s").as_unit("ms"),
        split=rng.choice(["train", "train", "val", "test"], NODES),
    )
    pq.write_table(pa.Table.from_pandas(typed), "typed/nodes.parquet", write_statistics=False)
    edges.to_parquet("typed/edges.parquet")

    # Nothing in the file tells its decimal mark, and NULL is one of its classes.
    save("semicolons", edges=plain)
    amounts = [f"{value:.3f}" for value in 5 + x[:, 0]]
    table = pd.DataFrame({"id": ids, "amount": amounts, "label": np.array([0, 1, "NULL"])[kind]})
    table.to_csv("semicolons/nodes.csv", sep=";", index=False)

    save("matrix", edges=numbered, nodes=pd.DataFrame({"id": numbers, "label": risk}))
    np.save("matrix/x.npy", x)
    save("indices", edges=plain, nodes=pd.DataFrame({"id": ids, "label": risk}))
    lists = {id: [int(of), int(rng.integers(3, 6))] for id, of in zip(ids, kind, strict=True)}
    Path("indices/features.json").write_text(json.dumps(lists))
    save("neighbours", edges=plain, labels=pd.DataFrame({"id": ids, "label": risk})[:30])
    inner = numbered[((numbered > 0) & (numbered < NODES)).all(axis=1)]
    save("rows", edges=inner, nodes=pd.DataFrame({"id": ids, "score": x[:, 0], "label": risk}))

    # As the Python package of 0.1.0 stored a DataFrame.
    save("pandas")
    frame = pd.DataFrame({"id": ids, "zip:string": nodes.zip, "column 0": x[:, 0], "label": risk})
    for name, table in {"edges": plain, "nodes": frame}.items():
        head = "# A header follows; commas part the fields\n"
        Path(f"pandas/{name}.csv").write_text(head + table.to_csv(index=False))


def save(folder: str, **tables: pd.DataFrame) -> None:
    os.mkdir(folder)
    for name, table in tables.items():
        table.to_csv(f"{folder}/{name}.csv", index=False)


def run(binary: Path, words: str) -> str:
    command = [str(binary), *words.split(), "device=cpu"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def interrupt(binary: Path) -> None:
    """Leaves the run `interrupted`, which Ctrl-C ended some epochs before its last."""
    words = f"train columns {INTERRUPTED} device=cpu --json --out runs/interrupted"
    for _ in range(100):
        shutil.rmtree("runs/interrupted", ignore_errors=True)
        with subprocess.Popen([str(binary), *words.split()], stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.readline()
            process.send_signal(signal.SIGINT)
            epochs = len(process.stdout.readlines())
        if process.returncode == 130 and epochs < 30:
            return
    raise RuntimeError("the run always ended before the signal")


def outputs(binary: Path, name: str, data: str, longer: str) -> dict[str, Any]:
    """What the run predicts, and how a copy of it goes on."""
    run(binary, f"predict runs/{name} {data} --logits --out logits.npy")
    run(binary, f"predict runs/{name} {data} --out predictions.csv")
    shutil.copytree(f"runs/{name}", "copy")
    lines = run(binary, f"train {data} --resume --out copy {longer} --json").splitlines()
    epochs = [line for line in map(json.loads, lines) if line["event"] == "epoch"]
    found = {
        "name": name,
        "data": data,
        "longer": longer,
        "logits": [float(f"{value:.7g}") for value in np.load("logits.npy").ravel()],
        "predictions": Path("predictions.csv").read_text().splitlines()[:4],
        "resumed": [{key: line[key] for key in ["epoch", "loss"]} for line in epochs[:4]],
    }
    shutil.rmtree("copy")
    for file in ["logits.npy", "predictions.csv", f"runs/{name}/report.html"]:
        os.remove(file)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    binary, out = args.binary.resolve(), args.out.resolve()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        os.chdir(folder)
        os.environ["HALOGRAPH_CACHE"] = cache
        write_data()
        run(binary, "import columns label=risk ignore=fraud,spam,spend,topics --out imported")
        cases = []
        for name, data, settings in CASES:
            run(binary, f"train {data} {settings} --out runs/{name}")
            # Of several runs none can be made longer, so they are repeated from the record.
            if name == "runs":
                for file in ["resume/state", "metrics.jsonl"]:
                    os.remove(f"runs/{name}/{file}")
            cases.append(outputs(binary, name, data, "" if name == "runs" else "epochs=4"))
        interrupt(binary)
        cases.append(outputs(binary, "interrupted", "columns", ""))
        Path("cases.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
        shutil.copytree(folder, out)


if __name__ == "__main__":
    main()
