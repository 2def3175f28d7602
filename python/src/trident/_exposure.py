"""Finds the weights that NumPy or a user of DLPack can write to without PyTorch's knowledge."""

import contextlib
import gc
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from . import _library

_storage_of = torch._C._storage_id  # type: ignore[attr-defined]
_references = torch.Tensor._use_count  # type: ignore[attr-defined]


def holders(weight: torch.Tensor) -> tuple[int, int]:
    """Counts the other tensors in a weight's memory, and the references to the weight from outside Python."""
    storage = weight.untyped_storage()
    return torch._C._storage_Use_Count(storage._cdata) - 2, _references(weight) - 1


def _in_graphs(results: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """Returns each tensor as many times as the autograd graphs of some results refer to it."""
    nodes: list[Any] = []
    for result in results:
        with contextlib.suppress(RuntimeError):  # a view that was changed in a way that autograd forbids
            nodes.append(result.grad_fn)
    held, seen = [], {None}
    for node in nodes:
        if node not in seen:
            seen.add(node)
            nodes += (following for following, _ in node.next_functions)
            held += [node.variable] if node.name() == "torch::autograd::AccumulateGrad" else []
            for name in (name for name in dir(node) if name.startswith("_raw_saved_")):
                with contextlib.suppress(RuntimeError):  # backward() has freed it
                    held += (saved.data for saved in pytree.tree_leaves(getattr(node, name)) if saved is not None and saved.unpack_hook is None)
    return [t for t in held if t is not None]


def _exported(weights: Sequence[torch.Tensor]) -> set[int]:
    """DLPack keeps a reference to the tensor that it was given, as only Python, a view and autograd otherwise do."""
    # A thread that is making a tuple fails if it runs while a list of all objects holds that.
    tensors = {id(t): t for t in _library.builtins().instances(gc.get_objects, torch.Tensor)}
    held = _in_graphs(tensors.values())
    storages, aliases = set(map(_storage_of, weights)), []
    for t in (tensors | {id(t): t for t in (*held, *weights)}).values():
        with contextlib.suppress(RuntimeError):  # some have no storage
            aliases += [t] if _storage_of(t) in storages else []
    explained = Counter(map(id, (*held, *(t._base for t in aliases))))
    return {_storage_of(t) for t in aliases if _references(t) > 1 + explained[id(t)]}


def exposed(weights: Sequence[torch.Tensor]) -> set[int]:
    """Returns the storages that are exposed. Others may be among them, at no cost but time."""
    # An array keeps a tensor of its own, and Tensor.numpy() has made the storage one of a fixed size.
    arrays = {_storage_of(w) for w in weights if holders(w)[0] and not w.untyped_storage().resizable()}
    held = [w for w in weights if any(holders(w)) and _storage_of(w) not in arrays]
    return arrays | _exported(held) if held else arrays
