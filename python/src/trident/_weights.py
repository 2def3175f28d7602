"""Notices that weights have changed, without reading them.

A tensor's version misses writes through `.data` and `.numpy()`. So a weight's storage is marked
copy-on-write, with nobody to share it: PyTorch then drops the mark, and copies nothing, when anything
asks for the memory in order to write. Only then are the bytes compared. Memory that PyTorch does not
own, or that another library can write to, takes no mark, and is compared in every call.
"""

import contextlib
import ctypes
import hashlib
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from . import _exposure, _headers, _library

_is_marked, _address = torch._C._is_cow_tensor, torch._C._data_address  # type: ignore[attr-defined]
# Two engines may watch one weight. The one that marks it again hides the write from the other, which sees this instead.
_markings = ctypes.c_uint64()
_MAX_RANK = 5  # PyTorch keeps more strides than this outside the record that _headers compares


def snapshot(weight: torch.Tensor) -> torch.Tensor:
    """Returns a dense copy on the host. Asking for the address of the weight itself would count as a write."""
    return weight.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)


def memory(dense: torch.Tensor) -> memoryview:
    return memoryview((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()))


def _digest(weight: torch.Tensor) -> bytes:
    dense = snapshot(weight)
    return hashlib.sha256(memory(dense)).digest()


def _state(weight: torch.Tensor) -> tuple[Any, ...] | None:
    """Returns what stays the same until the weight is next written, or None if nothing can tell."""
    if not _is_marked(weight) or weight.dim() > _MAX_RANK:
        return None
    marking = getattr(weight.untyped_storage(), "trident_marking", None)
    return marking, _address(weight), weight.storage_offset(), weight.stride(), weight.is_inference() or weight._version


def _private_files() -> list[range]:
    """Returns the addresses at which files are mapped that no write reaches."""
    rows = []
    with contextlib.suppress(FileNotFoundError):
        rows = [line.split() for line in Path("/proc/self/maps").read_bytes().splitlines()]
    return [range(*(int(end, 16) for end in span.split(b"-"))) for span, access, _, _, inode, *_ in rows if access.endswith(b"p") and inode != b"0"]


def _unmap(weights: Sequence[torch.Tensor]) -> None:
    """Reads in the weights that are still in their checkpoint's file, as from_pretrained leaves them, so that they take a mark."""
    fixed = [w for w in weights if w.is_cpu and not w.untyped_storage().resizable()]
    files = _private_files() if fixed else []
    for weight in fixed:
        if any(_address(weight) in file for file in files):
            with torch.inference_mode(weight.is_inference()):
                weight.data = weight.detach().clone()


def _mark(weights: Sequence[torch.Tensor]) -> None:
    """Exposing a weight drops its mark, so only those without one can be exposed."""
    bare = [w for w in weights if not _is_marked(w)]
    exposed = _exposure.exposed(bare)
    private = [w for w in bare if w.untyped_storage()._cdata not in exposed]
    _unmap(private)
    for weight in private:
        with contextlib.suppress(RuntimeError):  # PyTorch does not own the memory
            weight.detach()._lazy_clone()
            _markings.value += 1
            weight.untyped_storage().trident_marking = _markings.value  # type: ignore[attr-defined]


def _contents(weights: Sequence[torch.Tensor]) -> torch.Tensor:
    """Returns the weights' bytes in one tensor, so that a GPU is waited for once."""
    return torch.cat([w.detach().flatten().contiguous().view(torch.uint8).to(weights[0].device) for w in weights])


class Watch:
    """Remembers the contents of some weights. It keeps none of them alive."""

    def __init__(self, weights: Sequence[torch.Tensor], earlier: "Watch | None" = None) -> None:
        self.digests: list[bytes] = [
            earlier.digests[i] if earlier and (state := _state(w)) and state == earlier._states[i] else _digest(w) for i, w in enumerate(weights)]
        _mark(weights)  # after the reading, which a device may take for a write
        self._states: list[tuple[Any, ...] | None] = list(map(_state, weights))
        self.compared = [i for i, state in enumerate(self._states) if state is None and weights[i].numel()]
        compared = [weights[i] for i in self.compared]
        self._holders, self._contents = list(map(_exposure.holders, compared)), _contents(compared) if compared else torch.empty(0)
        self.headers = _headers.remember(weights, _markings)

    def is_current(self, arguments: tuple[Any, ...], positions: _headers.Positions) -> bool:
        """Reports whether the arguments at the positions are the weights, unwritten. If in doubt, a new Watch tells."""
        if not _library.builtins().is_unchanged(self.headers, arguments, positions.packed):
            return False
        if not self.compared:
            return True
        compared = [arguments[positions.indices[i]] for i in self.compared]
        # A weight that has lost a holder may take a mark now.
        return all(map(operator.ge, map(_exposure.holders, compared), self._holders)) and torch.equal(_contents(compared), self._contents)
