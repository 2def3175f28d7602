"""Notices that weights have changed, without reading them.

A tensor's version misses writes through `.data` and `.numpy()`. So a weight's storage is marked
copy-on-write, with nobody to share it: PyTorch then drops the mark, and copies nothing, when anything
asks for the memory in order to write. Only then are the bytes compared. Memory that PyTorch does not
own takes no mark, and is compared in every call.
"""

import contextlib
import ctypes
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

_is_marked, _address = torch._C._is_cow_tensor, torch._C._data_address  # type: ignore[attr-defined]
# Two engines may watch one weight. The one that marks it again hides the write from the other, which sees this instead.
_markings = 0


def snapshot(weight: torch.Tensor) -> torch.Tensor:
    """Returns a dense copy on the host. Asking for the address of the weight itself would count as a write."""
    return weight.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)


def memory(dense: torch.Tensor) -> memoryview:
    return memoryview((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()))


def _digest(weight: torch.Tensor) -> bytes:
    dense = snapshot(weight)
    return hashlib.sha256(memory(dense)).digest()


def _mark(weight: torch.Tensor) -> tuple[Any, ...] | None:
    """Returns what stays the same until the weight is next written, or None if nothing can tell."""
    global _markings
    storage: Any = weight.untyped_storage()
    if not _is_marked(weight):
        try:
            weight.detach()._lazy_clone()
        except RuntimeError:
            return None
        storage.trident_marking = _markings = _markings + 1
    return getattr(storage, "trident_marking", None), _address(weight), weight.storage_offset(), weight.stride(), weight.is_inference() or weight._version


def _private_files() -> list[range]:
    """Returns the addresses at which files are mapped that no write reaches."""
    rows = []
    with contextlib.suppress(FileNotFoundError):
        rows = [line.split() for line in Path("/proc/self/maps").read_bytes().splitlines()]
    return [range(*(int(end, 16) for end in span.split(b"-"))) for span, access, _, _, inode, *_ in rows if access.endswith(b"p") and inode != b"0"]


def _unmap(weights: Sequence[torch.Tensor]) -> None:
    """Reads in the weights that are still in their checkpoint's file, as from_pretrained leaves them, so that they take a mark."""
    mapped = [w for w in weights if _mark(w) is None]
    files = _private_files() if mapped else []
    for weight in mapped:
        storage = weight.untyped_storage()
        if torch._C._storage_Use_Count(storage._cdata) <= 2 and any(_address(weight) in file for file in files):  # it has no views
            with torch.inference_mode(weight.is_inference()):
                weight.data = weight.detach().clone()


class Watch:
    """Remembers the contents of some weights. It keeps none of them alive."""

    def __init__(self, weights: Sequence[torch.Tensor], earlier: "Watch | None" = None) -> None:
        if not earlier:
            _unmap(weights)
        self.digests: list[bytes] = [
            earlier.digests[i] if earlier and (mark := _mark(w)) and mark == earlier._marks[i] else _digest(w) for i, w in enumerate(weights)]
        self._marks: list[tuple[Any, ...] | None] = [_mark(w) for w in weights]  # after the reading, which a device may take for a write
        self._markings = -1 if None in self._marks else _markings
        self._versioned = not any(w.is_inference() for w in weights)
        self._seen = [(_address(w), self._versioned and w._version) for w in weights]

    def is_current(self, weights: Sequence[torch.Tensor]) -> bool:
        """Reports whether nothing can have written the weights. If something can, a new Watch tells."""
        versioned = self._versioned
        return self._markings == _markings and self._seen == [_is_marked(w) and (_address(w), versioned and w._version) for w in weights]
