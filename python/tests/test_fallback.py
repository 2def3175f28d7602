import pytest
import torch
import trident
from models import Function, close, mlp
from torch import nn


@torch.library.custom_op("trident_test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


def gapped(y):
    return (twice(y.relu().t() + 1).t().view(-1).log().i0() * y.shape[0]).sum()


def test_what_trident_lacks_stays_in_pytorch_with_one_warning(flow, device, since):
    model, x = Function(gapped).to(device), torch.randn(4, 8, device=device)
    with pytest.warns(trident.FallbackWarning, match="trident_test.twice.*aten.i0") as caught:
        close(flow(model, x)(x), model(x))
    assert sum(warning.category is trident.FallbackWarning for warning in caught) == 1
    assert since("compilations") == 3


def test_a_split_graph_serves_its_whole_range(device, since):
    model = Function(lambda y: twice(y.flatten()).view(y.shape[0], -1).softmax(1) + y.shape[0]).to(device)
    with pytest.warns(trident.FallbackWarning, match="twice"):
        compiled = trident.compile(model, inputs=trident.Input(min_shape=(2, 8), opt_shape=(3, 8), max_shape=(9, 8)))
    for batch in 2, 5, 9:
        x = torch.randn(batch, 8, device=device)
        close(compiled(x), model(x))
    assert since("compilations") == 2
    with pytest.raises(trident.ShapeError):
        compiled(torch.randn(10, 8, device=device))


def test_a_write_reaches_views_across_a_split(flow, device):
    def aliased(y):
        left, row = y[:, :4], y[0]
        left.add_(twice(row[:4]))
        twice(y)
        row.mul_(twice(left).sum())
        return y + 1, left

    model, x = Function(aliased).to(device), torch.randn(4, 8, device=device)
    with pytest.warns(trident.FallbackWarning):
        close(flow(model, x)(x), model(x))


def test_views_and_strides_outlast_a_graph_break(device):
    def broken(x):
        row, turned = x[0], x.t() * 2
        torch._dynamo.graph_break()
        row.add_(1)
        return turned.t().view(-1)

    x = torch.randn(4, 8, device=device)
    same = x.clone()
    close((torch.compile(broken, backend="trident")(x), x), (broken(same), same))


def test_a_type_that_trident_lacks_costs_only_its_operator(flow, since):
    model, x = Function(lambda y: (y * 2).to(torch.float8_e5m2).float().sin()), torch.randn(4, 8)
    with pytest.warns(trident.FallbackWarning, match="aten.to"):
        close(flow(model, x)(x), model(x))
    assert since("compilations") == 2


def test_random_numbers_are_pytorchs(flow, device):
    model, x = Function(lambda y: nn.functional.dropout(y, 0.5) + torch.rand_like(y)).to(device), torch.randn(4, 8, device=device)
    with pytest.warns(trident.FallbackWarning, match="dropout.*rand_like"):
        compiled = flow(model, x)
    for seed in 1, 2:
        torch.manual_seed(seed)
        want = model(x)
        torch.manual_seed(seed)
        close(compiled(x), want)


def test_require_full_compilation(flow):
    with pytest.raises(RuntimeError, match="(?s)cannot compile trident_test.twice.*aten.i0.*fix"):
        flow(Function(gapped), torch.randn(4, 8), options={"require_full_compilation": True})


@pytest.mark.parametrize("min_block_size, engines", [(1, 2), (2, 1), (3, 0)])
def test_torch_executed_ops_and_min_block_size(flow, since, min_block_size, engines):
    model, x = mlp(), torch.randn(4, 8)
    close(flow(model, x, options={"torch_executed_ops": {torch.ops.aten.gelu.default}, "min_block_size": min_block_size})(x), model(x))
    assert since("compilations") == engines


def test_torch_tensorrts_names_become_the_targets():
    theirs = {"enabled_precisions": {torch.float32, torch.half}, "workspace_size": 1 << 20, "optimization_level": 5, "device": "cuda:1", "truncate_double": True}
    assert dict(trident._options.parse(theirs).target()) == {"precision": "fp16", "workspace": "1048576", "tune": "true", "device": "cuda", "gpu": "1"}


def test_the_targets_keys_reach_the_engine(flow):
    model, x = nn.Linear(128, 128), torch.randn(4, 128)
    rounded = flow(model, x, options={"weights": "int8", "threads": 1})(x)
    assert 1e-4 < (rounded - model(x)).abs().max() < 3e-2


@pytest.mark.parametrize("options, message", [
    ({"precison": "fp16"}, "(?s)no such option.*nearest is -precision"),
    ({"precision": "fp4"}, "the choices are"),
    ({"enabled_precisions": {torch.int32}}, "the choices are"),
    ({"min_block_size": "many"}, "min_block_size='many'"),
])
def test_a_bad_option_is_an_error(flow, options, message):
    with pytest.raises((trident.OptionError, torch._dynamo.exc.BackendCompilerFailed), match=message):
        flow(mlp(), torch.randn(4, 8), options=options)


FOREIGN = {
    "a complex input": (lambda y, z: y * z.imag + z.real, torch.complex64),
    "an unused one": (lambda y, z: y.sin(), torch.complex64),
    "a complex result": (lambda y, z: torch.fft.rfft(y * z), torch.float32),
    "a complex operand of PyTorch's": (lambda y, z: torch.fft.irfft(torch.fft.rfft(y).sgn()).sin() * z, torch.float32),
    "an input of 8 bits": (lambda y, z: y * z.float(), torch.float8_e4m3fn),
}


@pytest.mark.filterwarnings("ignore::trident.FallbackWarning")
@pytest.mark.parametrize("case", FOREIGN)
def test_types_that_cannot_enter_or_leave_an_engine(flow, case, since):
    function, dtype = FOREIGN[case]
    model, x = Function(function), torch.randn(4, 8)
    z = torch.randn(4, 8, dtype=dtype if dtype.is_complex else None).to(dtype)
    close(flow(model, x, z)(x, z), model(x, z))
    assert since("compilations") or case == "an unused one"
