"""Notices that weights have changed, without reading them.

A tensor's version misses writes through `.data` and `.numpy()`. So a weight's storage is marked
copy-on-write, with nobody to share it: PyTorch then drops the mark, and copies nothing, when anything
asks for the memory in order to write. Only then are the bytes compared.
"""

import contextlib
import ctypes
import hashlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

_is_marked, _address, _version = torch._C._is_cow_tensor, torch._C._data_address, operator.attrgetter("_version")  # type: ignore[attr-defined]
# Two engines may watch one weight. The one that marks it again hides the write from the other, which sees this instead.
_markings = 0


def snapshot(weight: torch.Tensor) -> torch.Tensor:
    """Returns a dense copy on the host. Asking for the address of the weight itself would count as a write."""
    return weight.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)


def memory(dense: torch.Tensor) -> memoryview:
    return memoryview((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()))


def _digest(weight: torch.Tensor) -> tuple[Any, ...]:
    dense = snapshot(weight)
    return dense.dtype, dense.shape, hashlib.sha256(memory(dense)).digest()


def _mark(weight: torch.Tensor) -> tuple[Any, ...] | None:
    """Returns what stays the same until the weight is next written, or None if nothing can tell."""
    global _markings
    storage = weight.untyped_storage()
    if not _is_marked(weight):
        with contextlib.suppress(RuntimeError):  # memory that PyTorch does not own, such as a mapped file's
            weight.detach()._lazy_clone()
            storage.trident_marking = _markings = _markings + 1  # type: ignore[attr-defined]
    if not _is_marked(weight) and weight.is_inference():
        return None
    marking = getattr(storage, "trident_marking", None)
    return marking, _address(weight), weight.storage_offset(), weight.stride(), None if weight.is_inference() else weight._version


class Watch:
    """Remembers the contents of some weights. It keeps none of them alive."""

    def __init__(self, weights: Sequence[torch.Tensor], earlier: "Watch | None" = None) -> None:
        self.digests: list[tuple[Any, ...]] = [
            earlier.digests[i] if earlier and (mark := _mark(w)) and mark == earlier._marks[i] else _digest(w) for i, w in enumerate(weights)]
        self._marks: list[tuple[Any, ...] | None] = [_mark(w) for w in weights]  # after the reading, which a device may take for a write
        self._markings = _markings
        self._blind = None in self._marks
        self._probes: list[Callable[[torch.Tensor], Any]] = [_address, _is_marked, _version_if_any if any(w.is_inference() for w in weights) else _version]
        self._seen = [list(map(probe, weights)) for probe in self._probes]

    def is_current(self, weights: Sequence[torch.Tensor]) -> bool:
        """Reports whether nothing can have written the weights. If something can, a new Watch tells."""
        if self._markings != _markings or self._blind:
            return False
        for probe, seen in zip(self._probes, self._seen):
            if list(map(probe, weights)) != seen:
                return False
        return True


def _version_if_any(weight: torch.Tensor) -> int:
    return 0 if weight.is_inference() else weight._version
