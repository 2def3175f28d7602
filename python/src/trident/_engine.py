"""An engine that takes and gives PyTorch's tensors."""

import ctypes
import functools
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from . import _library
from ._errors import ShapeError

HOST = -1  # in place of a GPU's ordinal
_MAX_RECIPES = 1024  # sets of shapes that an engine remembers


def describe(dtype: torch.dtype, shape: Sequence[int], gpu: int = HOST, address: int = 0) -> dict[str, Any]:
    return {"DType": str(dtype).removeprefix("torch."), "Shape": list(shape), "GPU": gpu, "Address": address}


def _ordinal(device: torch.device) -> int:
    if device.type not in ("cpu", "cuda"):
        raise ShapeError(f"a tensor is on {device}, and Trident runs on cpu and cuda\n  fix: move it with .to()")
    return HOST if device.type == "cpu" else device.index


def _device(gpu: int) -> torch.device:
    return torch.device("cpu") if gpu == HOST else torch.device("cuda", gpu)


def _describe_dense(t: torch.Tensor) -> dict[str, Any]:
    return describe(t.dtype, t.shape, _ordinal(t.device), t.data_ptr())


def _take(made: dict[str, Any], device: torch.device) -> torch.Tensor:
    """Copies a result that Go made into PyTorch's memory."""
    loan = _library.Handle(made["Handle"])
    result = torch.empty(made["Shape"], dtype=getattr(torch, made["DType"]), device=device)
    if result.nbytes and made["GPU"] == HOST:
        raw = torch.frombuffer((ctypes.c_char * result.nbytes).from_address(made["Address"]), dtype=torch.uint8)
        result.view(-1).view(torch.uint8).copy_(raw)
    elif result.nbytes:
        interface = {"shape": (result.nbytes,), "typestr": "|u1", "data": (made["Address"], False), "version": 2}
        source = _device(made["GPU"])
        result.view(-1).view(torch.uint8).copy_(torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=source))
        torch.cuda.current_stream(source).synchronize()
    del loan
    return result


def _maker(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Callable[[], torch.Tensor]:
    """Inductor's functions are the quickest way to a tensor, but know only the current GPU."""
    if device.type == "cuda" and torch.cuda.device_count() > 1:
        return functools.partial(torch.empty(0, dtype=dtype, device=device).new_empty, shape)
    make = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}")
    return functools.partial(make, shape, torch.empty(shape, device="meta").stride(), dtype)


def _finish(unsized: Sequence[int], reply: int, outputs: list[torch.Tensor]) -> list[torch.Tensor]:
    for i, array in zip(unsized, _library.read(reply)):
        outputs[i] = _take(array, outputs[i].device)
    return outputs


def _guard(inputs: Sequence[torch.Tensor]) -> Callable[..., bool]:
    """Returns a test of whether other inputs are of the same kind, which is quicker than making a key."""
    layouts: Any = {"dynamic_dims_sizes": [list(t.shape) for t in inputs], "dynamic_dims_strides": [list(t.stride()) for t in inputs]}
    return torch._C._dynamo.guards.TensorGuards(*inputs, **layouts).check


class Recipe(NamedTuple):
    """All that stays the same between calls with the same shapes, in the order in which library/builtins.c reads it."""

    suits: Callable[..., bool]
    call: int
    stream: Callable[[], int]  # PyTorch's allocator reuses memory in its order, so nothing need be kept after the call
    address: Callable[[torch.Tensor], int]
    makers: tuple[Callable[[], torch.Tensor], ...]
    finish: Callable[[int, list[torch.Tensor]], list[torch.Tensor]]  # if Go has an error, or results that it made
    handle: _library.Handle  # of the call


class Engine:
    """Its results are on `places`, or without those on the GPU if an input is."""

    def __init__(self, verb: str, places: Sequence[torch.device] | None = None, lent: object = None, **arguments: Any) -> None:
        self.handle, description = _library.build(verb, lent, **arguments)
        self.places = places
        self.gpu: int = description["GPU"]
        self.changed: list[int] = description["Changed"] or []
        self.inputs, self.outputs, self.weights, self.state = (
            [port["Name"] for port in description[kind] or ()] for kind in ("Inputs", "Outputs", "Weights", "State"))
        self._recipes: dict[tuple[Any, ...], Recipe] = {}
        self.last: list[Recipe] = []  # at most one, in a list that pieces share
        self._follow = _library.builtins().run

    def _prepare(self, inputs: Sequence[torch.Tensor]) -> Recipe:
        given = [_describe_dense(t) for t in inputs]
        gpus = {array["GPU"] for array in given} | {_ordinal(device) for device in self.places or ()}
        if strays := gpus - {HOST, self.gpu}:
            raise ShapeError(f"the engine is on {_device(self.gpu)}, but a tensor is on {_device(strays.pop())}\n"
                             "  fix: move the tensor, or compile or load the model for that device")
        gpu = max(gpus, default=HOST)
        places = self.places or [_device(gpu)] * len(self.outputs)
        prepared = _library.request("prepare", Handle=self.handle.number, Inputs=given, Outputs=[{"GPU": _ordinal(place)} for place in places])
        handle = _library.Handle(prepared["Handle"])
        shapes = [tuple(array["Shape"] or ()) for array in prepared["Outputs"]]
        makers = tuple(_maker((0,) if -1 in shape else shape, getattr(torch, array["DType"]), place)
                       for array, place, shape in zip(prepared["Outputs"], places, shapes))
        stream = int if gpu == HOST else functools.partial(torch._C._cuda_getCurrentRawStream, gpu)
        finish = functools.partial(_finish, [i for i, shape in enumerate(shapes) if -1 in shape])
        return Recipe(_guard(inputs), handle.number, stream, torch.Tensor.data_ptr, makers, finish, handle)

    def _recipe_for(self, inputs: Sequence[torch.Tensor]) -> Recipe:
        key = tuple([(t.shape, t.dtype, t.device) for t in inputs])
        if (recipe := self._recipes.get(key)) is None:
            if len(self._recipes) >= _MAX_RECIPES:
                self._recipes.clear()
            recipe = self._recipes[key] = self._prepare(inputs)
        elif not recipe.suits(*inputs):  # such as under inference_mode, after calls without it
            recipe = self._recipes[key] = recipe._replace(suits=_guard(inputs))
        self.last[:] = [recipe]
        return recipe

    def run(self, inputs: tuple[Any, ...]) -> list[torch.Tensor]:
        """Takes tensors, or what torch.as_tensor does."""
        dense = inputs
        if not self.last or not (recipe := self.last[0]).suits(*inputs):
            inputs = tuple([t if isinstance(t, torch.Tensor) else torch.as_tensor(t, device="cpu") for t in inputs])
            dense = tuple([t.resolve_neg().contiguous() for t in inputs])
            recipe = self._recipe_for(dense)
        outputs = self._follow(recipe, dense)
        for i in self.changed:
            if dense[i] is not inputs[i]:
                inputs[i].copy_(dense[i])
            elif not inputs[i].is_inference():
                torch.autograd.graph.increment_version(inputs[i])
        return outputs

    def refit(self, weights: Mapping[str, torch.Tensor]) -> "Engine":
        """Returns an engine with other weights, which are dense and on the host."""
        return Engine("refit", self.places, (self, weights), Handle=self.handle.number, Weights={name: _describe_dense(t) for name, t in weights.items()})

    def save(self, path: str) -> None:
        _library.request("save", Handle=self.handle.number, Path=path)
