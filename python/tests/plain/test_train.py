import gc
import html
import json
import pickle
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import halograph

COMMAND = Path(sys.executable).with_name("halograph")


def command(words):
    return subprocess.run([COMMAND, *words.split()], capture_output=True, text=True, check=False)


def test_arrays_train_as_their_file_does_with_the_command(graph):
    run = halograph.train(
        graph,
        model="pna",
        aggregators=["mean", "max"],
        batch_norm=True,
        lr=np.float32(0.25) / 16,
        epochs=12,
        memory=None,
        device="cpu",
    )
    np.savez("graph.npz", **graph)
    words = "model=pna aggregators=mean,max batch_norm=true lr=0.015625 epochs=12 device=cpu"
    lines = command(f"train graph.npz {words} --out run --json").stdout.splitlines()
    *epochs, done = map(json.loads, lines)
    assert (run.val, run.test) == (done["val"], done["test"]) and run.test > 0.9
    assert [epoch["loss"] for epoch in run.metrics] == [epoch["loss"] for epoch in epochs]
    for flag, ours in [
        ("", run.predict()),
        ("--logits", run.logits()),
        ("--embeddings", run.embeddings()),
    ]:
        assert command(f"predict run device=cpu --out out.npy {flag}").returncode == 0
        assert_array_equal(ours, np.load("out.npy"), strict=True)


def test_the_state_dict_gives_the_logits_by_hand(graph):
    run = halograph.train(graph, num_layers=1, epochs=3)
    matrix = np.eye(240)
    matrix[*graph["edge_index"]] = matrix[*graph["edge_index"][::-1]] = 1
    scale, state = matrix.sum(1) ** -0.5, run.state_dict()
    expected = scale[:, None] * matrix * scale @ graph["x"] @ state["convs.0.lin.weight"].T
    assert_allclose(run.logits(), expected + state["convs.0.bias"], atol=1e-5)


def test_any_layout_and_type_of_array_is_read_and_later_changes_do_not_count(graph):
    expected = halograph.train(graph, epochs=2).logits()
    wide = np.asfortranarray(graph["x"].astype(">f8").repeat(2, axis=1))
    other = {
        "edge_index": graph["edge_index"].T.tolist(),
        "x": wide[:, ::2],
        "y": graph["y"].astype(np.uint8),
        "edge_weight": None,
    }
    with pytest.warns(UserWarning, match="ignored pos") as warned:
        run = halograph.train({**other, "pos": [1]}, epochs=2)
    wide[:] = 0
    assert_array_equal(run.logits(), expected)
    assert warned[0].filename == __file__


def test_a_run_serves_as_weights(graph):
    first = halograph.train(graph, model="sage", epochs=3)
    assert halograph.train(graph, weights=first, epochs=0).test == first.test


def test_a_saved_run_moves_with_its_data_and_an_unsaved_one_leaves_nothing(graph):
    run = halograph.train(graph, epochs=5)
    logits, before, temporary = run.logits(), (run.val, run.test, run.metrics), run.path
    run.save("first")
    run.save("model.safetensors")
    with pytest.raises(FileExistsError):
        run.save("first")
    pickled = pickle.dumps(run)
    del run
    gc.collect()
    assert not temporary.exists()
    assert_array_equal(pickle.loads(pickled).logits(), logits)

    shutil.move("first", "moved")
    run, model = halograph.load("moved"), halograph.load("model.safetensors")
    assert (run.val, run.test, run.metrics) == before and model.test is None
    assert_array_equal(run.logits(), logits)
    assert_array_equal(model.logits(graph), logits)
    assert command("predict moved --out out.csv").returncode == 0
    assert command("train --resume --out moved epochs=6").returncode == 0
    with pytest.raises(ValueError, match="no longer there"):
        model.logits()


def test_a_notebook_shows_the_report_in_a_frame(graph):
    run = halograph.train(graph, epochs=2)
    frame, _, page = run._repr_html_().partition('srcdoc="')
    assert frame.startswith("<iframe sandbox ")
    assert html.unescape(page.split('"')[0]) == (run.path / "report.html").read_text()


def test_a_callback_sees_each_epoch_on_this_thread_and_what_it_stops_can_resume(graph):
    seen = []

    def callback(epoch):
        seen.append((epoch["epoch"], threading.current_thread()))
        return epoch["epoch"] == 3 or "no request"

    stopped = halograph.train(graph, epochs=6, callback=callback, out="run")
    assert seen == [(epoch, threading.current_thread()) for epoch in (1, 2, 3)]
    assert halograph.load("run").val == stopped.val
    with pytest.raises(ValueError, match="run"):
        halograph.train({**graph, "x": -graph["x"]}, out="run")
    with pytest.raises(ZeroDivisionError):
        halograph.train(graph, out="run", resume=True, callback=lambda epoch: 1 / 0)
    resumed, whole = halograph.train(out="run", resume=True), halograph.train(graph, epochs=6)
    assert resumed.metrics == whole.metrics
    assert_array_equal(resumed.logits(), whole.logits())


def test_several_labels_amounts_and_three_graphs(graph):
    labels = np.eye(3)[graph["y"]] + np.eye(3)[2]
    assert (
        halograph.train({**graph, "y": labels.clip(max=1)}, epochs=40).predict()
        == labels.clip(max=1)
    ).mean() > 0.9
    amounts = halograph.train({**graph, "y": graph["y"] + 0.5}, epochs=40).predict()
    assert abs(amounts - graph["y"] - 0.5).mean() < 0.4
    assert halograph.train({"train": graph, "val": graph, "test": graph}, epochs=20).test > 0.9


@pytest.mark.parametrize(
    ("change", "settings", "error", "cause"),
    [
        ({}, {"epocs": 3}, ValueError, "did you mean `epochs`"),
        ({}, {"dropout": 2}, ValueError, "dropout"),
        ({}, {"epochs": np.ones(2)}, TypeError, "epochs cannot be"),
        ({}, {"resume": True}, TypeError, "needs out"),
        ({}, {"lr": 1e30}, RuntimeError, "NaN or infinite"),
        ({"y": [0, 1]}, {}, ValueError, "^y.npy: has 2 rows"),
        ({"y": ["a"] * 240}, {}, ValueError, "y must hold numbers"),
        ({"edge_index": [[0], [240]]}, {}, ValueError, "^edge_index.npy: .*240"),
        ({"edge_index": None}, {}, ValueError, "no edge_index"),
    ],
)
def test_a_fault_is_an_ordinary_exception_that_names_its_cause(
    graph, change, settings, error, cause
):
    with pytest.raises(error, match=cause):
        halograph.train(graph | change, **settings)


def test_data_of_no_known_form_is_refused():
    with pytest.raises(TypeError, match="a dict of arrays"):
        halograph.train(7)
    for call in (halograph.train, halograph.load):
        with pytest.raises(FileNotFoundError, match="nowhere"):
            call("nowhere")


def test_other_threads_run_during_training():
    ticks, done = [], threading.Event()
    sleeper = threading.Thread(
        target=lambda: [ticks.append(1) for _ in iter(lambda: done.wait(0.001), True)]
    )
    during = []
    sleeper.start()
    halograph.train(
        "demo",
        hidden_channels=1024,
        num_layers=3,
        epochs=2,
        callback=lambda _: during.append(len(ticks)),
    )
    done.set()
    sleeper.join()
    assert during[1] - during[0] > 3


# Each would run for many minutes. The first epoch of the second takes that alone.
@pytest.mark.parametrize(
    "settings", ["epochs=10**8", "model='appnp', num_layers=1024, num_parts=3000, batch_size=1"]
)
def test_ctrl_c_raises_keyboard_interrupt_and_python_goes_on(settings):
    script = f"""
import halograph, signal
# A job in the background inherits that the signal is ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    halograph.train("demo", out="run", verbose=True, {settings})
except KeyboardInterrupt:
    print("then", halograph.train("demo", model="gcn", epochs=1))
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            next(
                line
                for line in child.stdout
                if line.startswith("Epoch" if "epochs" in settings else "writing")
            )
            time.sleep(0.2)
            child.send_signal(2)
            assert "then Run(model='gcn', epochs=1" in child.communicate(timeout=60)[0]
        finally:
            child.kill()
    if "epochs" in settings:
        assert halograph.load("run").val > 0


def test_the_package_leaves_torch_and_pandas_alone_and_its_command_has_the_usual_statuses():
    script = "import halograph, sys; halograph.train('demo', model='mlp', epochs=1).predict(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "halograph._native" in modules and not {"torch", "pandas"} & set(modules)
    assert command("--version").stdout == f"halograph {halograph.__version__}\n"
    assert command("train demo epocs=1").returncode == 2
    words = ["train", "demo", "epochs=99999999", "log_every=1", "--out", "run"]
    with subprocess.Popen(
        [COMMAND, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.send_signal(2)
        assert b"--resume" in child.communicate()[1] and child.returncode == 130


def test_parts_follow_the_communities(graph):
    sources, targets = graph["edge_index"]
    for data in (graph, graph["edge_index"], graph["edge_index"].tolist()):
        parts = halograph.partition(data, 3)
        assert (parts[sources] != parts[targets]).mean() < 0.15 and np.bincount(parts).min() > 70
    assert halograph.partition(
        graph["edge_index"], 4, num_nodes=250, partitioner="streaming"
    ).shape == (250,)
    with pytest.raises(ValueError, match="num_parts"):
        halograph.partition(graph, 0)


def test_data_in_files_needs_no_temporary_folder(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "no-such-folder")
    assert halograph.train("demo", epochs=1, out="run").predict().shape == (3000,)
