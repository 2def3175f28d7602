"""Finds the weights that NumPy or a user of DLPack can write to without PyTorch's knowledge."""

import contextlib
import gc
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

_storage_of = torch._C._storage_id  # type: ignore[attr-defined]
_references = torch.Tensor._use_count  # type: ignore[attr-defined]


def holders(weight: torch.Tensor) -> tuple[int, int]:
    """Counts the other tensors in a weight's memory, and the references to the weight from outside Python."""
    storage = weight.untyped_storage()
    return torch._C._storage_Use_Count(storage._cdata) - 2, _references(weight) - 1


def _is_in_a_graph(t: torch.Tensor) -> bool:
    """Reports whether autograd holds a tensor. Asking for a leaf's node makes one, unless a graph has it."""
    if not t.requires_grad or t.is_inference():
        return False
    before = _references(t)
    with torch.inference_mode(False), torch.enable_grad():
        _edge = torch.autograd.graph.get_gradient_edge(t)
    return _references(t) == before


def _aliases(weights: Sequence[torch.Tensor]) -> dict[int, list[torch.Tensor]]:
    """Returns, by storage, the weights and all other tensors of Python's that are in their memory."""
    found = defaultdict(list)
    tensors = {id(t): t for t in gc.get_objects() if issubclass(type(t), torch.Tensor)}
    for t in (tensors | {id(w): w for w in weights}).values():
        with contextlib.suppress(RuntimeError):  # some have no storage
            found[_storage_of(t)].append(t)
    return found


def _is_exported(aliases: Sequence[torch.Tensor]) -> bool:
    """DLPack keeps a reference to the tensor that it was given, as only a view and autograd otherwise do."""
    views = Counter(id(t._base) for t in aliases)
    return any(_references(t) > 1 + views[id(t)] and not _is_in_a_graph(t) for t in aliases)


def exposed(weights: Sequence[torch.Tensor]) -> set[int]:
    """Returns the storages that are exposed. Others may be among them, at no cost but time."""
    # An array keeps a tensor of its own, and Tensor.numpy() has made the storage one of a fixed size.
    arrays = {_storage_of(w) for w in weights if holders(w)[0] and not w.untyped_storage().resizable()}
    held = [w for w in weights if any(holders(w)) and _storage_of(w) not in arrays]
    aliases = _aliases(held) if held else {}
    return arrays | {storage for storage in map(_storage_of, held) if _is_exported(aliases[storage])}
