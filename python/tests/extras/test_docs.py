"""The commands and the Python that the docs show, on small stand-ins for the files that they name."""

import contextlib
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[3]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for kind, text in found if kind == language]


@pytest.fixture
def files(graph, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    for folder in map(Path, [".", "june", "products", "data/products", "data/arxiv"]):
        folder.mkdir(parents=True, exist_ok=True)
        if folder.name in ("", "june"):
            pd.DataFrame(graph["edge_index"].T, columns=["from", "to"]).to_csv(
                folder / "edges.csv", index=False
            )
            nodes = pd.DataFrame({"size": graph["x"][:, 0], "risk": graph["y"]}).rename_axis("id")
            nodes.to_csv(folder / "accounts.csv")
        else:
            for name, array in graph.items():
                np.save(folder / name, array)
    subprocess.run([sys.executable, ROOT / "scripts/make_shop.py", "shop.sqlite"], check=True)
    visits = pd.DataFrame(graph["edge_index"].T, columns=["user_id", "place_id"])
    visits.to_csv("visits.csv", index=False)
    visits.head().to_csv("pairs.csv", index=False)
    np.savez("accounts.npz", **graph, x_seq=graph["x"][:, :, None])


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tables.md",
        "docs/links.md",
        "docs/schema.md",
        "docs/large-graphs.md",
        "docs/sequences.md",
        "docs/pygas.md",
    ],
)
def test_the_commands_of_a_page_succeed(files, page):
    lines = [line for block in blocks(page, "") for line in block.splitlines()]
    commands = [line for line in lines if line.startswith("halograph") and "serve" not in line]
    assert commands
    for command in commands:
        subprocess.run(command + " epochs=2" * (" train " in command), shell=True, check=True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_of_a_page_runs(page):
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], check=True)


@contextlib.contextmanager
def shell(script):
    """With a free port in place of 8000. What it leaves running ends with it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    script = script.replace("8000", port).replace(
        "halograph serve", f"halograph serve --port {port}"
    )
    with subprocess.Popen(
        ["bash", "-e", "-c", script], stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process, port
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def test_the_readmes_curl_gets_a_prediction(files):
    [script] = [block for block in blocks("README.md", "") if "curl" in block]
    shutil.copy(ROOT / "docs/tutorial/accounts.csv", "accounts.csv")
    shutil.copy(ROOT / "docs/tutorial/payments.csv", "edges.csv")
    [train, _] = blocks("README.md", "")[1].splitlines()
    with shell(f"{train} effort=quick\n{script}echo") as (process, _):
        assert process.wait(timeout=120) == 0
        assert '"prediction"' in next(line for line in process.stdout if line.startswith("{"))


def test_the_client_of_the_serving_page_gets_a_prediction(files):
    with shell(blocks("docs/serving.md", "")[1]) as (process, port):
        assert any(line.startswith("serving") for line in process.stdout)
        client = blocks("docs/serving.md", "python")[0].replace("8000", port)
        assert re.fullmatch(rb"\[\d\]\n", subprocess.check_output([sys.executable, "-c", client]))


def test_the_commands_of_the_live_page_succeed(files):
    shutil.copytree(ROOT / "docs/tutorial", ".", dirs_exist_ok=True)
    train = (
        "halograph train edges=payments.csv nodes=accounts.csv label=risk model=gcn --out my-run"
    )
    changes, readers = blocks("docs/live.md", "")
    serve, changes = changes.replace("curl", "curl --fail").split("\n", 1)
    with shell(f"{train}\n{serve}") as (process, port):
        assert any(line.startswith("serving") for line in process.stdout)
        subprocess.run(["bash", "-e", "-c", changes.replace("8000", port) + readers], check=True)


def assert_shows(shown, printed):
    """Each shown line was printed, in that order. Fractions may differ as processors make them."""
    fraction = r"\d+\.\d+(?:e-\d+)?"
    lines = iter(printed)
    for line in (line for line in shown if line != "..."):
        words = re.sub(fraction, "#", line)
        found = next((it for it in lines if re.sub(fraction, "#", it.rstrip()) == words), None)
        assert found, line
        ours, theirs = ([float(it) for it in re.findall(fraction, text)] for text in (found, line))
        assert ours == pytest.approx(theirs, abs=0.05), line


def test_the_worked_example_on_databases_prints_what_it_shows(files):
    [example] = blocks("docs/databases.md", "console")
    for step in re.split(r"^\$ ", example, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        printed = subprocess.check_output(f"{command} 2>&1", shell=True, text=True)
        assert_shows(shown, printed.splitlines())


def test_the_tutorial_prints_what_it_shows(files):
    shutil.copytree(ROOT / "docs/tutorial", ".", dirs_exist_ok=True)
    steps = re.split(r"^\$ ", "".join(blocks("docs/tutorial.md", "console")), flags=re.MULTILINE)
    assert "curl" in steps[-1]
    port = "8000"
    with contextlib.ExitStack() as servers:
        for first, *rest in (step.splitlines() for step in steps[1:]):
            more = list(itertools.takewhile(lambda line: line.startswith("    "), rest))
            command = "\n".join([first, *more]) + " 2>&1"
            if command.startswith("halograph serve"):
                server, port = servers.enter_context(shell(command))
                printed = server.stdout
            else:
                command = command.replace("8000", port)
                printed = subprocess.check_output(command, shell=True, text=True).splitlines()
            assert_shows([it.replace(":8000", f":{port}") for it in rest[len(more) :]], printed)
