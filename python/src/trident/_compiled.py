"""A compiled graph, and what happens when a call to it needs gradients."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _headers
from ._options import Options
from ._partition import Partition, leave_to_pytorch
from ._piece import Piece


def autocast_state() -> tuple[tuple[str, torch.dtype], ...]:
    if not torch._C._is_any_autocast_enabled():
        return ()
    return tuple((kind, torch.get_autocast_dtype(kind)) for kind in ("cpu", "cuda") if torch.is_autocast_enabled(kind))


def _wants_gradient(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad


def wants_tangents(options: Options) -> bool:
    """Reports whether a call must stay in PyTorch for forward-mode derivatives, which no_grad does not stop."""
    if forward_ad._current_level < 0:
        return False
    leave_to_pytorch("calls inside forward_ad.dual_level()", options)
    return True


def _free(pieces: Sequence[Piece]) -> None:
    for piece in pieces:
        piece.free()


class Compiled:
    """`call` takes and gives flat values, as `eager` does.

    Parameters require gradients by default, so most calls that could be differentiated never are. Such a
    call runs in Trident, and again in PyTorch if backward() comes. Later ones then stay in PyTorch.
    """

    def __init__(self, eager: Callable[..., Sequence[Any]], partition: Partition, options: Options, repeatable: bool = True) -> None:
        self.eager, self.partition, self._run = eager, partition, partition.run
        self._options, self._may_repeat, self._trains = options, repeatable and partition.repeatable, False
        self._any_requires_grad = _headers.any_requires_grad()
        # A graph has cycles, and would hold its engines until a collection.
        weakref.finalize(self, _free, partition.pieces).atexit = False  # type: ignore[misc]

    def call(self, arguments: tuple[Any, ...]) -> Sequence[Any]:
        if wants_tangents(self._options):
            return self.eager(*arguments)
        if not torch.is_grad_enabled() or not self._any_requires_grad(arguments):
            return self._run(*arguments)
        if self._may_repeat and not self._trains and not torch._C._are_functorch_transforms_active():
            with torch.no_grad():  # first, so that a GPU works while autograd notes each weight
                results = self._run(*arguments)
            return _record((self, results), *arguments)
        self.note_training()
        return self.eager(*arguments)

    def note_training(self) -> None:
        if not self._trains:
            leave_to_pytorch("calls that need gradients; for inference, call the model under torch.no_grad()", self._options)
            self._trains = True


class _Repeated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Compiled, Sequence[Any]], *arguments: Any) -> tuple[Any, ...]:
        (ctx.compiled, results), ctx.autocast, saved = call, dict(autocast_state()), list(arguments)
        # An inference tensor cannot be saved, and has no version to check.
        ctx.others = {i: a for i, a in enumerate(arguments) if not isinstance(a, torch._C.TensorBase) or a.is_inference()}
        for i in ctx.others:
            saved[i] = None
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        ctx.compiled.note_training()
        again = torch.is_grad_enabled()
        cpu, cuda = (torch.autocast(kind, ctx.autocast.get(kind), enabled=kind in ctx.autocast) for kind in ("cpu", "cuda"))
        with torch.enable_grad(), cpu, cuda:
            # Each argument gets a node of its own, since one tensor may be passed twice.
            arguments = [ctx.others[i] if t is None else t.view_as(t) for i, t in enumerate(ctx.saved_tensors)]
            pairs = [(result, g) for result, g in zip(ctx.compiled.eager(*arguments), gradients) if g is not None and _wants_gradient(result)]
        if not pairs:
            return (None,) * (1 + len(arguments))
        results, given = zip(*pairs)
        found = iter(torch.autograd.grad(results, list(filter(_wants_gradient, arguments)), given, allow_unused=True, create_graph=again))
        return None, *(next(found) if _wants_gradient(a) else None for a in arguments)


# Function.apply prepares each argument for torch.func, which takes as long as all the rest.
_record = super(torch.autograd.Function, _Repeated).apply  # type: ignore[misc]
