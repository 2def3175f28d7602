import gc
import os

import pytest
import torch
import trident


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def gpu():
    if not torch.cuda.is_available():
        (pytest.fail if os.environ.get("TRIDENT_REQUIRE_GPU") == "1" else pytest.skip)("this test needs a GPU, and a PyTorch for CUDA")
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return torch.device("cpu") if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(params=["jit", "aot", "export"])
def flow(request):
    """Compiles a model for its examples' shapes, in each of the three ways."""

    def compile(model, *args, options=None, **kwargs):
        if request.param == "jit":
            compiled = torch.compile(model, backend="trident", options=options)
            compiled(*args, **kwargs)
            return compiled
        if request.param == "aot":
            return trident.compile(model, inputs=args, kwarg_inputs=kwargs, **options or {})
        return trident.dynamo.compile(torch.export.export(model, args, kwargs), args, **options or {})

    compile.name = request.param
    return compile


@pytest.fixture
def since():
    """Gives how much one of trident.stats() has grown during the test."""
    gc.collect()
    before = trident.stats()
    return lambda name: trident.stats()[name] - before[name]
