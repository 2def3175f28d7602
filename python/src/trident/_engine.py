"""An engine that takes and gives PyTorch's tensors."""

import ctypes
import functools
import struct
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from . import _library
from ._errors import ShapeError

HOST = -1  # in place of a GPU's ordinal
_MAX_CALLS = 1024  # sets of shapes that an engine remembers
_address = torch.Tensor.data_ptr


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


class _Call:
    """All that stays the same between calls with the same shapes."""

    def __init__(self, engine: "Engine", inputs: Sequence[torch.Tensor]) -> None:
        given = [_describe_dense(t) for t in inputs]
        gpus = {array["GPU"] for array in given} | {_ordinal(device) for device in engine.places or ()}
        if strays := gpus - {HOST, engine.gpu}:
            raise ShapeError(f"the engine is on {_device(engine.gpu)}, but a tensor is on {_device(strays.pop())}\n"
                             "  fix: move the tensor, or compile or load the model for that device")
        self.gpu = max(gpus, default=HOST)
        places = engine.places or [_device(self.gpu)] * len(engine.outputs)
        prepared = _library.request("prepare", Handle=engine.handle.number, Inputs=given, Outputs=[{"GPU": _ordinal(place)} for place in places])
        self.handle = _library.Handle(prepared["Handle"])
        layouts: Any = {"dynamic_dims_sizes": [list(t.shape) for t in inputs], "dynamic_dims_strides": [list(t.stride()) for t in inputs]}
        self.suits = torch._C._dynamo.guards.TensorGuards(*inputs, **layouts).check  # quicker than making a key
        self.pack = struct.Struct(f"{1 + len(inputs) + len(places)}Q").pack
        shapes = [tuple(array["Shape"] or ()) for array in prepared["Outputs"]]
        self.unsized = [i for i, shape in enumerate(shapes) if -1 in shape]
        self.makers = [_maker((0,) if -1 in shape else shape, getattr(torch, array["DType"]), place)
                       for array, place, shape in zip(prepared["Outputs"], places, shapes)]


class Engine:
    """Its results are on `places`, or without those on the GPU if an input is."""

    def __init__(self, verb: str, places: Sequence[torch.device] | None = None, lent: object = None, **arguments: Any) -> None:
        self.handle, description = _library.build(verb, lent, **arguments)
        self.places = places
        self.gpu: int = description["GPU"]
        self.changed: list[int] = description["Changed"] or []
        self.inputs, self.outputs, self.weights, self.state = (
            [port["Name"] for port in description[kind] or ()] for kind in ("Inputs", "Outputs", "Weights", "State"))
        self._calls: dict[tuple[Any, ...], _Call] = {}
        self._last: _Call | None = None

    def _call_for(self, inputs: Sequence[torch.Tensor]) -> _Call:
        key = tuple((t.shape, t.dtype, t.device) for t in inputs)
        if (call := self._calls.get(key)) is None:
            if len(self._calls) >= _MAX_CALLS:
                self._calls.clear()
            call = self._calls[key] = _Call(self, inputs)
        return call

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        call, dense = self._last, inputs
        if call is None or not call.suits(*inputs):
            dense = [t.contiguous() for t in inputs]
            call = self._last = self._call_for(dense)
        outputs = [make() for make in call.makers]
        # PyTorch's allocator reuses memory in the order of this stream, so nothing need be kept after the call.
        stream = 0 if call.gpu == HOST else torch._C._cuda_getCurrentRawStream(call.gpu)
        if made := _library.run(call.handle.number, call.pack(stream, *map(_address, (*dense, *outputs)))):
            for i, array in zip(call.unsized, made):
                outputs[i] = _take(array, outputs[i].device)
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
