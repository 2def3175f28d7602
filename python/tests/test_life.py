import gc
import json
import os
import queue
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import trident
from models import Function, close, mlp
from torch import nn

BATCHES = trident.Input(min_shape=(1, 8), opt_shape=(2, 8), max_shape=(6, 8))


def test_an_engine_is_saved_with_its_present_weights(device, tmp_path):
    model, x = mlp().to(device), torch.randn(5, 8, device=device)
    compiled = trident.compile(model, inputs=BATCHES)
    model[0].weight.mul_(2)
    trident.save(compiled, tmp_path / "m.engine")
    loaded = trident.load(tmp_path / "m.engine")
    assert torch.equal(loaded(x), compiled(x)) and torch.equal(loaded(input=x), compiled(x))
    close(trident.load(tmp_path / "m.engine", device="cpu")(x.cpu()), model(x).cpu())


def test_saving_and_loading_as_torch_tensorrt_does(tmp_path):
    model, x = mlp(), torch.randn(5, 8)
    trident.save(trident.compile(model, inputs=[x]), tmp_path / "m.ep", inputs=[x])
    close(trident.load(tmp_path / "m.ep").module()(x), model(x))


def test_go_runs_a_saved_engine(tmp_path):
    compiled, x = trident.compile(mlp(), inputs=BATCHES), torch.randn(5, 8)
    trident.save(compiled, tmp_path / "m.engine")
    np.save(tmp_path / "x.npy", x.numpy())
    command = [os.environ["TRIDENT_TEST_BINARY"]] if "TRIDENT_TEST_BINARY" in os.environ else ["go", "run", "./cmd/trident"]
    subprocess.run([*command, "run", tmp_path / "m.engine", tmp_path / "x.npy", f"--out={tmp_path}"], cwd=Path(__file__).parents[2], check=True)
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), compiled(x).numpy())


def test_only_a_whole_engine_is_saved(tmp_path):
    with pytest.warns(trident.FallbackWarning):
        split = trident.compile(Function(torch.i0), inputs=BATCHES)
    with pytest.raises(trident.UnsupportedError, match="i0"):
        trident.save(split, tmp_path / "m.engine")
    with pytest.raises(trident.Error, match="no engine to save"):
        trident.save(mlp(), tmp_path / "m.engine")
    assert not list(tmp_path.iterdir())


def test_a_bad_file_is_an_error(tmp_path):
    (tmp_path / "m.engine").write_text(json.dumps({"not": "an engine"}))
    for name in "m.engine", "missing.engine":
        with pytest.raises(trident.FileError, match=name):
            trident.load(tmp_path / name)


def test_a_bad_index_is_an_error_and_the_engine_goes_on(flow, device):
    model, ids = nn.Embedding(5, 3).to(device), torch.tensor([1, 4], device=device)
    compiled = flow(model, ids)
    with pytest.raises(trident.BadIndexError, match="7"):
        compiled(ids + 3).cpu()
        compiled(ids)  # a GPU's error comes from a later call
    close(compiled(ids), model(ids))


def test_a_panic_is_an_exception():
    with pytest.raises(trident.Error, match="internal error"):
        trident._library.request("save", Handle=1 << 40)
    x = torch.randn(4, 8)
    engine = trident.compile(mlp(), inputs=x)._trident.engine()
    engine.run((x,))
    engine.last[0] = engine.last[0]._replace(call=1 << 40)
    with pytest.raises(trident.Error, match="internal error"):
        engine.run((x,))


@pytest.fixture
def interruptible():
    """A shell starts a background job with SIGINT ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_ctrl_c_stops_a_build(monkeypatch, since, interruptible):
    library, request, outcomes = trident._library._load(), trident._library.request, queue.Queue()
    cancel, cancelled = library.trident_cancel, threading.Event()

    def interrupted(verb, *job, **arguments):
        if verb != "compile":
            return request(verb, *job, **arguments)
        signal.raise_signal(signal.SIGINT)
        assert cancelled.wait(60)
        with pytest.raises(trident.Error) as outcome:
            request(verb, *job, **arguments)
        outcomes.put(str(outcome.value))

    monkeypatch.setattr(trident._library, "request", interrupted)
    monkeypatch.setattr(library, "trident_cancel", lambda job: cancel(job) or cancelled.set())
    with pytest.raises(KeyboardInterrupt):
        trident.compile(mlp(), inputs=BATCHES)
    assert "canceled" in outcomes.get(timeout=60) and since("engines") == 0


def test_dropping_a_module_frees_its_engine(flow, device, since):
    model, x = mlp().to(device), torch.randn(4, 8, device=device)
    compiled = flow(model, x)
    compiled(x)
    assert since("engines") == 1
    del compiled
    if flow.name == "jit":  # PyTorch keeps the graph for the next torch.compile, so the engine goes with the weights
        del model
        gc.collect()
    assert since("engines") == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_is_refused():
    x = torch.randn(4, 8)
    compiled = trident.compile(mlp(), inputs=x)
    compiled(x)
    if (child := os.fork()) == 0:
        try:
            compiled(x)
        except trident.Error as error:
            os._exit(0 if "spawn" in str(error) else 2)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
