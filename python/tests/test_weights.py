import copy
import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import trident
from models import Function, close, mlp
from torch import nn
from torch.autograd import forward_ad

CHANGES = {
    "in place": lambda model: model[0].weight.mul_(2),
    "through data": lambda model: model[0].weight.data.add_(1),
    "a new data": lambda model: setattr(model[3].bias, "data", model[3].bias + 1),
    "a buffer": lambda model: model[1].running_mean.add_(1),
    "load_state_dict": lambda model: model.load_state_dict(mlp().state_dict()),
}


def test_a_changed_weight_is_refitted(flow, device, since):
    model, x = mlp().to(device), torch.randn(4, 8, device=device)
    compiled = flow(model, x)
    for count, (name, change) in enumerate(CHANGES.items(), 1):
        change(model)
        for _ in range(2):
            torch.testing.assert_close(compiled(x), model(x), msg=name)
        assert (since("compilations"), since("refits"), since("engines")) == (1, count, 1), name


def test_results_from_before_a_look_at_the_weights_are_dropped_if_stale(flow, monkeypatch):
    fit = trident._piece._Fit
    monkeypatch.setattr(trident._piece, "_Fit", lambda *fields: fit(*fields)._replace(starts_early=True))  # as on a GPU
    model, x = mlp(), torch.randn(4, 8)
    compiled = flow(model, x)
    for change in CHANGES.values():
        for _ in range(2):
            close(compiled(x), model(x))
        change(model)
    close(compiled(x), model(x))


def test_a_weight_that_is_only_read_is_not_refitted(flow, device, since):
    model, x = mlp().to(device), torch.randn(4, 8, device=device)
    compiled = flow(model, x)
    model[0].weight.data_ptr(), model.load_state_dict(copy.deepcopy(model.state_dict()))
    close(compiled(x), model(x))
    assert since("refits") == 0


def test_two_modules_see_one_write(flow):
    model, x = mlp(), torch.randn(4, 8)
    modules = flow(model, x), trident.compile(model, inputs=x)
    for _ in range(2):
        model[0].weight.detach().numpy()[0] += 1
        close([module(x) for module in modules], [model(x)] * 2)


EXPOSURES = {
    "numpy": lambda w: w.detach().numpy(),
    "a row in numpy": lambda w: w.data[1].numpy(),
    "dlpack": lambda w: torch.from_dlpack(w.detach()),
    "a row through dlpack": lambda w: torch.from_dlpack(w.data[:1]),
    "a capsule of the weight itself": lambda w: torch.from_dlpack(torch.utils.dlpack.to_dlpack(w)),
}


@pytest.mark.parametrize("exposure", EXPOSURES)
@pytest.mark.parametrize("early", [False, True])
def test_a_write_through_an_array_that_was_taken_before(flow, device, exposure, early, monkeypatch):
    if "numpy" in exposure and device.type != "cpu":
        pytest.skip("NumPy has no arrays on a GPU")
    model, x = mlp().to(device), torch.randn(4, 8, device=device)
    compiled = None if early else flow(model, x)
    arrays = [EXPOSURES[exposure](w) for w in (model[0].weight, model[1].running_mean)[:1 if "row" in exposure else 2]]
    compiled = compiled or flow(model, x)
    for i in [*range(len(arrays))] * 2:
        compiled(x)
        arrays[i] += 1
        close(compiled(x), model(x))
    arrays[0] += 1
    del arrays
    close(compiled(x), model(x))
    compiled(x)
    monkeypatch.delattr(trident._weights, "_contents")  # without the arrays, no weight is read
    compiled(x)


@pytest.mark.parametrize("exported", [lambda w: w, lambda w: w.t()], ids=["itself", "a view"])
def test_a_write_through_a_capsule_of_a_weight_that_autograd_holds(flow, exported):
    model, x = mlp(), torch.randn(4, 8)
    with torch.enable_grad():
        _result, array = model(x), torch.from_dlpack(torch.utils.dlpack.to_dlpack(exported(model[3].weight)))
    compiled = flow(model, x)
    for _ in range(2):
        array += 1
        close(compiled(x), model(x))


def test_other_holders_of_a_weight_do_not_make_calls_read_it(flow, monkeypatch):
    model, x = mlp(), torch.randn(4, 8)
    del model[1]
    with torch.enable_grad():
        _holders = model(x), model.state_dict(), model[0].weight.data[0], model[0].bias[1:]
        _saved = (model[0].weight * model[0].weight[0]).sum(), torch.cat([model[0].bias, x[0]])
        (_freed := model(x).sum()).backward()
    monkeypatch.delattr(trident._weights, "_contents")
    close(flow(model, x)(x), model(x))


def test_looking_for_holders_does_not_disturb_other_threads():
    model, x, done = mlp(), torch.randn(4, 8), threading.Event()
    compiled, _holders = trident.compile(model, inputs=x), model.state_dict()

    def make_tuples():
        while not done.is_set():
            tuple(done.wait(0.001) for _ in range(3))  # which is resized at its end, and must have no other holder then

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(make_tuples)
        try:
            for _ in range(5):
                model[0].bias.add_(1)
                close(compiled(x), model(x))
        finally:
            done.set()
        assert other.exception() is None


def test_a_write_through_an_address_counts_once_the_version_says_so(flow):
    model, x = mlp(), torch.randn(4, 8)
    first = ctypes.c_float.from_address(model[0].weight.data_ptr())
    compiled = flow(model, x)
    first.value += 1
    torch.autograd.graph.increment_version(model[0].weight)
    close(compiled(x), model(x))


@pytest.mark.parametrize("shape", [(8, 8), (2, 2, 2, 2, 2, 2)])
def test_a_weight_that_becomes_another_view_of_its_memory(shape):
    model, x, both = nn.LayerNorm(shape), torch.randn(shape), torch.randn(2, *shape)
    model.weight.data = both[0]
    compiled = trident.compile(model, inputs=x)
    for view in both[1], both[1].transpose(0, 1), both[1].transpose(0, -1):
        model.weight.data = view
        close(compiled(x), model(x))


def test_weights_that_are_swapped_and_swapped_back(flow):
    model, x = mlp(), torch.randn(4, 8)
    compiled, other = flow(model, x), torch.randn(16, 8)
    for _ in range(3):
        model[0].weight.data, other = other, model[0].weight.data
        close(compiled(x), model(x))


@pytest.mark.parametrize("inference", [False, True])
def test_weights_in_memory_that_pytorch_does_not_own(flow, inference):
    with torch.inference_mode(inference), torch.no_grad():
        model, x = mlp(), torch.randn(4, 8)
        model[0].weight = nn.Parameter(torch.from_numpy(torch.randn(16, 8).numpy()))
        compiled = flow(model, x)
        for layer in model[0], model[3]:
            layer.weight.data.mul_(2)
            close(compiled(x), model(x))


def test_weights_that_are_mapped_from_a_checkpoint(flow, tmp_path, monkeypatch):
    model, x = mlp(), torch.randn(4, 8)
    torch.save(mlp().state_dict(), tmp_path / "weights.pt")
    model.load_state_dict(torch.load(tmp_path / "weights.pt", mmap=True), assign=True)
    compiled = flow(model, x)
    model[0].weight.data.mul_(2)
    close(compiled(x), model(x))
    monkeypatch.delattr(trident._weights, "_digest")  # a steady call reads no weight
    close(compiled(x), model(x))


def test_replaced_parameters_and_layers(since):
    model, x = mlp(), torch.randn(4, 8)
    compiled = trident.compile(model, inputs=x)
    compiled.load_state_dict(mlp().state_dict(), assign=True)
    close(compiled(x), model(x))
    model[3] = nn.Linear(16, 4)
    close(compiled(x), model(x))
    assert (since("compilations"), since("engines")) == (1, 1)
    model[3].weight = nn.Parameter(model[3]._parameters.pop("weight") * 2)  # at another place in its dict
    close(compiled(x), model(x))
    for _ in range(2):  # a layer that came after the compilation is watched too
        close(compiled(x), model(x))
    model[3].bias = nn.Parameter(torch.randn(4))
    close(compiled(x), model(x))
    model[3] = nn.Linear(16, 5)
    with pytest.raises(trident.Error, match="(?s)'3.weight' was.*fix"):
        compiled(x)


def test_tied_weights_change_together(flow):
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8)), torch.randn(4, 8)
    model[1].weight = model[0].weight
    compiled = flow(model, x)
    model[0].weight.mul_(2)
    close(compiled(x), model(x))


def test_instances_of_a_class_have_an_engine_each(since):
    models, x = [mlp(), mlp()], torch.randn(4, 8)
    compiled = [torch.compile(model, backend="trident") for model in models]
    for _ in range(3):
        close([each(x) for each in compiled], [model(x) for model in models])
    assert since("compilations") + since("refits") == 2


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(8))

    def forward(self, x):
        self.total.add_(x)
        return self.total * 2


def test_a_buffer_that_the_model_writes_is_pytorchs(flow, device, since):
    model, x = Counter().to(device), torch.ones(8, device=device)
    compiled = flow(model, x)
    model.total.zero_()
    close([compiled(x), compiled(x), model.total], [2 * x, 4 * x, 2 * x])
    assert since("refits") == 0


def test_a_functional_program_writes_its_buffer_too():
    x = torch.ones(8)
    compiled = trident.dynamo.compile(torch.export.export(Counter(), (x,)).run_decompositions())
    close([compiled(x), compiled(x), compiled.total], [2 * x, 4 * x, 2 * x])


@pytest.mark.filterwarnings("ignore:Trident leaves to PyTorch calls that need gradients")
def test_gradients_come_from_pytorch(flow, device, since):
    model, x = Function(torch.tanh).to(device), torch.randn(4, 8, device=device, requires_grad=True)
    with torch.enable_grad():
        compiled, wanted = flow(model, x), [x, *model.parameters()]
        for _ in range(3):
            close(torch.autograd.grad(compiled(x).square().sum(), wanted), torch.autograd.grad(model(x).square().sum(), wanted))
            model.layer.weight.data.mul_(0.9)
    assert (since("compilations"), since("refits")) == (1, 0)


@pytest.mark.filterwarnings("ignore:Trident leaves to PyTorch calls that need gradients")
def test_a_model_that_is_unfrozen_gets_gradients(flow):
    model, x = mlp().requires_grad_(False), torch.randn(4, 8)
    with torch.enable_grad():
        compiled = flow(model, x)
        assert not any(compiled(x).requires_grad for _ in range(3))
        weight = model[0].weight.requires_grad_()
        close(torch.autograd.grad(compiled(x).sum(), weight), torch.autograd.grad(model(x).sum(), weight))


@pytest.mark.filterwarnings("ignore:Trident leaves to PyTorch calls that need gradients")
def test_a_frozen_model_passes_gradients_to_a_view_of_its_input(flow):
    model, x = mlp().requires_grad_(False), torch.randn(5, 8, requires_grad=True)
    with torch.enable_grad():
        compiled = flow(model, x.detach()[1:])
        close(torch.autograd.grad(compiled(x[1:]).sum(), x), torch.autograd.grad(model(x[1:]).sum(), x))


def test_torch_func_takes_gradients_from_pytorch():
    model, x = mlp(), torch.randn(4, 8)
    compiled = trident.compile(model, inputs=x)
    with pytest.warns(trident.FallbackWarning, match="gradients"):
        close(torch.func.jacrev(compiled)(x), torch.func.jacrev(model)(x))


def test_tangents_come_from_pytorch(flow):
    model, x = mlp(), torch.randn(4, 8)
    compiled = flow(model, x)
    close(compiled(x), model(x))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        with pytest.warns(trident.FallbackWarning, match="dual_level"):
            y = compiled(dual)
        close(forward_ad.unpack_dual(y).tangent, forward_ad.unpack_dual(model(dual)).tangent)


def test_gradients_are_refused_where_all_must_be_compiled(flow):
    x = torch.randn(4, 8)
    with torch.enable_grad():
        y = flow(mlp(), x, options={"require_full_compilation": True})(x)
        with pytest.raises(trident.UnsupportedError, match="no_grad"):
            y.sum().backward()


def test_a_training_step_updates_batch_norm_once():
    model, x = mlp().train(), torch.randn(4, 8)
    same = copy.deepcopy(model)
    with torch.enable_grad(), pytest.warns(trident.FallbackWarning):
        (torch.compile(model, backend="trident")(x) + same(x)).square().sum().backward()
    close((model.state_dict(), model[0].weight.grad), (same.state_dict(), same[0].weight.grad))
