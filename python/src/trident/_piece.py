"""A stretch of a graph that runs in Trident, with whichever weights it is given."""

import ctypes
import functools
import re
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule

from . import _weights
from ._archive import archive
from ._engine import HOST, Engine, describe
from ._errors import Error, UnsupportedError
from ._headers import Positions
from ._nodes import inputs_of, is_dynamic, results_of


@dataclass
class _Fit:
    engine: Engine
    watch: _weights.Watch
    watchers: list[Any]  # weak references, which drop the Fit with any of its weights
    starts_early: bool  # the GPU works while the host looks at the weights


def _usual(size: Any) -> int:
    """Returns a size without making PyTorch guard on it."""
    if not isinstance(size, torch.SymInt):
        return size
    return size.node.hint if size.node.hint is not None else int(max(size.node.shape_env.bound_sympy(size.node.expr).lower, 2))


class Piece:
    """Its graph takes the inputs, and then the weights, which have `names` in the model.

    torch.compile runs one graph for every instance of a class, so each set of weights has its own engine.
    """

    __name__ = "trident_piece"  # torch.fx calls it by this

    def __init__(self, module: GraphModule, names: Sequence[str], target: list[tuple[str, str]], guards: Sequence[str] = ()) -> None:
        self.module, self._names, self._target, self._guards = module, names, target, guards
        values = [node.meta["val"] for node in inputs_of(module)]
        self._count = len(values) - len(names)
        self._weight_types = [(w.dtype, w.shape) for w in values[self._count:]]
        self._passed = [i for i in range(self._count) if isinstance(values[i], (torch.Tensor, torch.SymInt))]
        self._examples = [values[i] if isinstance(values[i], torch.Tensor) else torch.tensor(0) for i in self._passed]
        self._only_tensors = all(isinstance(value, torch.Tensor) for value in values)
        results = [node.meta["val"] for node in results_of(module)]
        self._places = [value.device if isinstance(value, torch.Tensor) else torch.device("cpu") for value in results]
        self._scalars = [i for i, value in enumerate(results) if not isinstance(value, torch.Tensor)]
        self._fits: dict[tuple[int, ...], _Fit] = {}
        self._by_last_weight: dict[int, _Fit] = {}  # a guess, with a cheap key
        self._in_order = self.taking(range(len(values)))

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        return self._in_order(arguments)

    def taking(self, positions: Sequence[int]) -> Callable[[tuple[Any, ...]], Sequence[Any]]:
        """Returns the piece as a function of one tuple, which has the graph's inputs at these positions."""
        return functools.partial(self._run, positions, [positions[i] for i in self._passed], Positions(positions[self._count:]))

    def _run(self, positions: Sequence[int], passed: list[int], weights: Positions, arguments: tuple[Any, ...]) -> Sequence[Any]:
        fit = self._by_last_weight.get(id(arguments[positions[-1]]) if self._names else 0)
        inputs = [arguments[i] for i in passed] if self._only_tensors else [torch.as_tensor(arguments[i]) for i in passed]
        early = fit.engine.run(inputs) if fit and fit.starts_early else None
        engine = fit.engine if fit and fit.watch.is_current(arguments, weights) else self.engine_for([arguments[i] for i in weights.indices])
        if engine.changed and _overlap(inputs, engine.changed):
            return self.module(*(arguments[i] for i in positions))
        results = early if fit and early and engine is fit.engine else engine.run(inputs)
        return [result.item() if i in self._scalars else result for i, result in enumerate(results)] if self._scalars else results

    def engine_for(self, weights: Sequence[torch.Tensor]) -> Engine:
        """Returns an engine that has the present values of the weights."""
        key = tuple(map(id, weights))
        fit = self._fits.get(key)
        if not fit or not fit.watch.is_current(tuple(weights), Positions(range(len(key)))):
            fit = self._fits[key] = self._fit(key, weights)
        self._by_last_weight[key[-1] if key else 0] = fit
        return fit.engine

    def _fit(self, key: tuple[int, ...], weights: Sequence[torch.Tensor]) -> _Fit:
        own = self._fits.get(key)
        nearest = own or next(iter(list(self._fits.values())), None)
        watch = _weights.Watch(weights, own.watch if own else None)
        for name, (dtype, shape), weight in zip(self._names, self._weight_types, weights):
            if weight.dtype != dtype or weight.shape != shape:
                raise Error(f"weight {name!r} was {dtype}{list(shape)}, and is now {weight.dtype}{list(weight.shape)}\n  fix: compile the changed model")
        if nearest is None:
            engine = self._compile(weights)
        else:
            engine = nearest.engine
            changed = {name: w for name, w, now, before in zip(self._names, weights, watch.digests, nearest.watch.digests) if now != before}
            if any(name not in engine.weights or w.is_complex() for name, w in changed.items()):
                engine = self._compile(weights)
            elif changed:
                engine = engine.refit({name: _weights.snapshot(w) for name, w in changed.items()})
        this = weakref.ref(self)

        def drop(_: object) -> None:
            if piece := this():
                piece._fits.pop(key, None)
                piece._by_last_weight.pop(key[-1], None)

        return _Fit(engine, watch, [weakref.ref(w, drop) for w in weights], starts_early=engine.gpu != HOST and not engine.changed)

    def free(self) -> None:
        self._fits.clear()
        self._by_last_weight.clear()

    def _compile(self, weights: Sequence[torch.Tensor]) -> Engine:
        named = {node.name: (name, w) for node, name, w in zip(inputs_of(self.module)[self._count:], self._names, weights)}
        try:
            file = archive(self.module, named, self._guards).getbuffer()
        except (torch._export.serde.serialize.SerializeError, KeyError) as cause:
            culprit = "".join(f'node "{name}"' for name in re.findall(r"^Failed serializing node (\w+)", str(cause)))
            raise UnsupportedError(f"PyTorch cannot write it: {(cause.__cause__ or cause)!r}", node=culprit) from cause
        engine = Engine(
            "compile", self._places, file, Settings=self._target,
            Program=describe(torch.uint8, [len(file)], address=ctypes.addressof(ctypes.c_char.from_buffer(file))),
            Inputs=[describe(t.dtype, [_usual(size) for size in t.shape]) for t in self._examples],
            Dynamic=[[axis for axis, size in enumerate(t.shape) if is_dynamic(size)] for t in self._examples])
        if engine.state:
            raise UnsupportedError(f"a branch or a loop changes {', '.join(engine.state)}, which PyTorch would not see")
        return engine


def _overlap(inputs: Sequence[torch.Tensor], changed: Sequence[int]) -> bool:
    storages = [t.untyped_storage()._cdata for t in inputs]
    return any(storages.count(storages[i]) > 1 for i in changed)
