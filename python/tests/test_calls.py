import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import trident
from models import Function, close, mlp
from torch import nn


def test_the_example_compiles_once_in_each_flow(since):
    with torch.enable_grad():
        runpy.run_path(str(Path(__file__).parents[2] / "examples/torchcompile/three_flows.py"))
    assert since("compilations") == 3


def test_strided_inputs(flow, device):
    model = mlp().to(device)
    compiled = flow(model, torch.randn(4, 8, device=device))
    wide = torch.randn(9, 17, device=device)
    for x in wide[:4, :8], wide[:8, :4].t(), wide[1::2, 1::2], wide[0, :8].expand(4, 8), wide.view(-1)[1:33].view(4, 8):
        close(compiled(x), model(x))


def test_an_input_whose_negation_is_pending(flow, device):
    compiled, x = flow(nn.Tanh(), torch.randn(1, device=device)), torch.randn(1, dtype=torch.complex64, device=device).conj().imag
    assert x.is_neg() and x.is_contiguous()
    close(compiled(x), x.tanh())


def test_the_default_device_does_not_move_inputs():
    model, x = mlp(), torch.randn(8, 4).t()
    compiled = trident.compile(model, inputs=x)
    with torch.device("meta"):
        y = compiled(x)
    close(y, model(x))


def test_inputs_that_are_not_tensors_with_values():
    x = torch.randn(4, 8)
    compiled = trident.compile(mlp(), inputs=x)
    with pytest.raises(trident.ShapeError, match="Tensor.*called with.*NoneType"):
        compiled(None)
    x.untyped_storage().resize_(0)
    with pytest.raises(trident.Error, match="(?s)^a tensor has no memory.*fix"):
        compiled(x)


def test_torch_compile_of_a_model_that_contains_compiled_ones(tmp_path):
    model, x, traced = mlp(), torch.randn(4, 8), []
    inner = trident.compile(model, inputs=x)
    trident.save(inner, tmp_path / "m.engine")
    loaded = trident.load(tmp_path / "m.engine")

    def backend(graph, _):
        traced.extend(node.name for node in graph.graph.nodes if node.op.startswith("call"))
        return graph

    outer = torch.compile(lambda x: inner(x.sin()) * loaded(x), backend=backend)
    for each in x, x.t().contiguous().t():
        close(outer(each), model(each.sin()) * model(each))
    assert set(traced) == {"sin", "mul"}


def test_the_engine_reads_and_writes_the_tensors_themselves(device):
    x, addresses = torch.randn(4, 8, device=device), []
    compiled = trident.compile(mlp().to(device), inputs=x)
    compiled(x)
    last = compiled._trident.engine().last
    last[0] = last[0]._replace(address=lambda t: addresses.append(t.data_ptr()) or t.data_ptr())
    y = compiled(x)
    assert addresses == [x.data_ptr(), y.data_ptr()]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_a_call_like_the_last_stays_in_c(flow, device, mode, monkeypatch):
    model = mlp().to(device)
    compiled = flow(model, torch.randn(4, 8, device=device))
    compiled(torch.randn(4, 8, device=device))
    with mode():
        inputs = [torch.randn(4, 8, device=device) for _ in range(4)]
        wanted = [model(x).detach() for x in inputs]
        compiled(inputs[0])
        monkeypatch.delattr(trident._engine.Engine, "run")
        close([compiled(x) for x in inputs], wanted)


def test_an_exception_in_a_repeated_call_leaves_the_engine_working(device):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    model, x = Function(lambda y: (y + 1, y * 2)).to(device), torch.randn(4, 8, device=device)
    compiled = trident.compile(model, inputs=x)
    compiled(x)
    last = compiled._trident.engine().last
    recipe, references = last[0], sys.getrefcount(x)
    for fault in {"suits": exhausted}, {"stream": exhausted}, {"address": exhausted}, {"makers": (recipe.makers[0], exhausted)}:
        last[0] = recipe._replace(**fault)
        with pytest.raises(torch.OutOfMemoryError):
            compiled(x)
    last[0] = recipe
    close(compiled(x), model(x))
    assert sys.getrefcount(x) == references


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_float_types(flow, device, dtype):
    model, x = mlp().to(device, dtype), torch.randn(4, 8, device=device, dtype=dtype)
    close(flow(model, x)(x), model(x), max(2 * torch.finfo(dtype).eps, 1e-12))


def test_autocast_is_that_of_the_call(flow, device):
    model, x = mlp().to(device), torch.randn(4, 8, device=device)
    compiled = flow(model, x)
    with torch.autocast(device.type, torch.bfloat16):
        assert compiled(x).dtype == torch.bfloat16
        close(compiled(x), model(x), 2e-2)
    close(compiled(x), model(x))


def test_autocast_inside_the_model(flow, device):
    def mixed(y):
        with torch.autocast(device.type, torch.bfloat16):
            z = y @ y.t()
        return z, y @ y.t()

    model, x = Function(mixed).to(device), torch.randn(4, 8, device=device)
    close(flow(model, x)(x), model(x), 2e-2)


class Nested(nn.Module):
    def forward(self, x, pair, *, scale, mask=None):
        y = (x + pair["a"]) * scale
        return {"y": y.masked_fill(mask, 0), "more": [pair["b"].sum(), None, (x, 3, y)]}


def test_keywords_and_nested_values(flow, device):
    x, a, b = torch.randn(3, 5, device=device).unbind()
    compiled = flow(Nested(), x.clone(), {"a": a.clone(), "b": b.clone()}, scale=2, mask=x > 0)
    close(compiled(x=b, pair={"a": x, "b": a}, mask=a > 0, scale=2), Nested()(b, {"a": x, "b": a}, scale=2, mask=a > 0))
    if flow.name != "jit":
        with pytest.raises(trident.ShapeError, match="compiled in as 2"):
            compiled(x, {"a": a, "b": b}, scale=3, mask=x > 0)
        with pytest.raises(trident.ShapeError, match="compiled for the arguments"):
            compiled(x)


def test_one_example_for_two_arguments(flow):
    model, x = nn.Bilinear(8, 8, 2), torch.randn(4, 8)
    close(flow(model, x, x.clone() if flow.name == "export" else x)(x, -x), model(x, -x))


def test_an_input_that_the_model_changes(flow, device):
    model = Function(lambda y, total: total.add_(y) * 2).to(device)
    x = torch.randn(4, 8, device=device)
    compiled = flow(model, x, torch.zeros_like(x))
    for total in torch.ones(4, 8, device=device), torch.ones(8, 4, device=device).t():
        close(compiled(x, total), 2 * (1 + model.layer(x)))
        close(total, 1 + model.layer(x))


def test_sizes_that_depend_on_data(device):
    model, x = Function(lambda y: (y[y > 0], y + 1, (y > 99).nonzero())).to(device), torch.randn(4, 8, device=device)
    compiled = trident.compile(model, inputs=x)
    for each in x, -x:
        close(compiled(each), model(each))


def test_sizes_and_numbers_that_torch_compile_makes_dynamic(device, since):
    compiled = torch.compile(lambda x, n: (x[:, :n].sum(1) * n, x.shape[0] * 2), backend="trident", dynamic=True)
    for rows, n in (3, 4), (5, 2), (40, 7):
        x = torch.randn(rows, 9, device=device)
        close(compiled(x, n), (x[:, :n].sum(1) * n, rows * 2))
    assert since("compilations") == 1


def test_a_sum_of_many_sizes(device):
    def padded(x, y):
        return torch.ones(torch.sym_sum([1, x.shape[0], y.shape[0]]), device=device).cumsum(0) + x.sum()

    compiled = torch.compile(padded, backend="trident", dynamic=True)
    x, y = torch.randn(3, device=device), torch.randn(5, device=device)
    close(compiled(x, y), padded(x, y))


def test_a_float_that_changes_between_calls(device):
    compiled, x = torch.compile(lambda x, scale: x.sin() * scale, backend="trident"), torch.randn(5, device=device)
    for scale in 0.5, 1.5, 2.5:
        close(compiled(x, scale), x.sin() * scale)


def test_a_range_holds_from_one_to_its_end(device):
    model = mlp().to(device)
    compiled = trident.compile(model, inputs=[trident.Input(min_shape=(1, 8), opt_shape=(1, 8), max_shape=(6, 8))])
    for x in torch.randn(1, 8, device=device), torch.randn(6, 8, device=device):
        close(compiled(x), model(x))
    with pytest.raises(trident.ShapeError, match="(?s)7.*6.*fix"):
        compiled(torch.randn(7, 8, device=device))
    with pytest.raises(trident.ShapeError, match="float64"):
        compiled(torch.randn(2, 8, device=device).double())


def test_threads_share_a_module(device):
    model, xs = mlp().to(device), torch.randn(64, 4, 8, device=device)
    compiled = trident.compile(model, inputs=xs[0])
    with ThreadPoolExecutor(4) as pool:
        close(list(pool.map(compiled, xs)), [model(x) for x in xs])


@pytest.mark.parametrize("own_stream", [False, True])
def test_work_is_in_the_order_of_the_current_stream_and_is_not_waited_for(flow, gpu, own_stream):
    model, x, inputs = mlp().to(gpu), torch.zeros(4, 8, device=gpu), torch.randn(8, 4, 8, device=gpu)
    compiled, got = flow(model, x), torch.zeros(8, 4, 4, device=gpu)
    stream = torch.cuda.Stream() if own_stream else torch.cuda.current_stream()
    wanted = torch.stack([model(each) for each in inputs])  # first, since PyTorch's own call may count as a write to a weight
    for _ in range(2):  # the first round allocates, and loads kernels, which may wait
        got.zero_()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(400_000_000)
            for i, each in enumerate(inputs):
                got[i] = compiled(x.copy_(each))
            was_busy = not stream.query()
        stream.synchronize()
        close(got, wanted)
    assert was_busy


def test_streams_take_turns_with_one_engine(gpu):
    model, inputs = mlp().to(gpu), torch.randn(32, 2048, 8, device=gpu)
    compiled, streams, got = trident.compile(model, inputs=inputs[0]), [torch.cuda.Stream() for _ in range(4)], []
    torch.cuda.synchronize()
    for i, x in enumerate(inputs):
        with torch.cuda.stream(streams[i % 4]):
            torch.cuda._sleep(2_000_000)
            got.append(compiled(x))
    torch.cuda.synchronize()
    close(got, [model(x) for x in inputs])
