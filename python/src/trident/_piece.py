"""A stretch of a graph that runs in Trident, with whichever weights it is given."""

import ctypes
import operator
import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import GraphModule

from . import _library, _weights
from ._archive import archive
from ._engine import HOST, Engine, Recipe, describe
from ._errors import Error, UnsupportedError
from ._headers import Positions
from ._nodes import inputs_of, is_dynamic, results_of


class _Fit(NamedTuple):
    """An engine for one set of weights. library/builtins.c reads the first three fields."""

    headers: bytes
    recipes: list[Recipe]  # the engine's last, or none if its calls need Python
    starts_early: bool  # the GPU works while the host looks at the weights
    engine: Engine
    watch: _weights.Watch
    watchers: list[Any]  # weak references, which drop the Fit with any of its weights


class _Route(NamedTuple):
    """How library/builtins.c gets from the arguments of a call to its engine."""

    fits: dict[int, _Fit]
    weights: bytes
    pick: Callable[[tuple[Any, ...]], tuple[Any, ...]]  # the inputs
    otherwise: Callable[[tuple[Any, ...]], Sequence[Any]]


def _usual(size: Any) -> int:
    """Returns a size without making PyTorch guard on it."""
    if not isinstance(size, torch.SymInt):
        return size
    return size.node.hint if size.node.hint is not None else int(max(size.node.shape_env.bound_sympy(size.node.expr).lower, 2))


def _picker(positions: Sequence[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """An itemgetter needs two positions to give a tuple, or else a slice."""
    return operator.itemgetter(*positions) if len(positions) > 1 else operator.itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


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
        results = [node.meta["val"] for node in results_of(module)]
        self._places = [value.device if isinstance(value, torch.Tensor) else torch.device("cpu") for value in results]
        self._scalars = [i for i, value in enumerate(results) if not isinstance(value, torch.Tensor)]
        self._fits: dict[tuple[int, ...], _Fit] = {}
        self._by_last_weight: dict[int, _Fit] = {}  # a guess, with a cheap key
        self._in_order = self.taking(range(len(values)))

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        return self._in_order(*arguments)

    def taking(self, positions: Sequence[int]) -> Callable[..., Sequence[Any]]:
        """Returns the piece as a function whose arguments have the graph's inputs at these positions."""
        pick, weights = _picker([positions[i] for i in self._passed]), Positions(positions[self._count:])

        def run(arguments: tuple[Any, ...]) -> Sequence[Any]:
            fit, inputs = self._by_last_weight.get(id(arguments[positions[-1]]) if self._names else 0), pick(arguments)
            engine = fit.engine if fit and fit.watch.is_current(arguments, weights) else self.engine_for([arguments[i] for i in weights.indices])
            if engine.changed and _overlap(inputs, engine.changed):
                return self.module(*(arguments[i] for i in positions))
            results = engine.run(inputs)
            return [result.item() if i in self._scalars else result for i, result in enumerate(results)] if self._scalars else results

        return _library.builtins().taking(_Route(self._by_last_weight, weights.packed, pick, run))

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

        recipes = [] if engine.changed or self._scalars or watch.compared else engine.last
        return _Fit(watch.headers, recipes, engine.gpu != HOST, engine, watch, [weakref.ref(w, drop) for w in weights])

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


def _overlap(inputs: Sequence[Any], changed: Sequence[int]) -> bool:
    storages = [isinstance(t, torch.Tensor) and t.untyped_storage()._cdata for t in inputs]
    return any(storages.count(storages[i]) > 1 for i in changed)
