"""Remembers PyTorch's records of some tensors as bytes, which the C library compares far faster than Python could ask.

A tensor's Python object points to its TensorImpl, and that to its StorageImpl and its version counter. Between them
they have its type, shape, strides, address, mark and version. No field's place is assumed: each record is compared whole.
"""

import ctypes
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from . import _library

_WORD = 8
_COUNTS = 16  # each record starts with its class and its counts of references, which come and go
_allocated = ctypes.CDLL(None).malloc_usable_size
_allocated.argtypes, _allocated.restype = [ctypes.c_void_p], ctypes.c_size_t


def _words(record: int) -> Sequence[int]:
    return memoryview(ctypes.string_at(record, _allocated(record) // _WORD * _WORD)).cast("Q")


@functools.cache
def _counter_word() -> int:
    """Finds where a TensorImpl points to its version counter: detach() shares that, and data does not."""
    with torch.inference_mode(False):
        probe = torch.empty(1, device="cpu")
        tensors = probe, probe.detach(), probe.detach(), probe.data
    words = zip(*(_words(t._cdata) for t in tensors))
    return next(i for i, (own, *detached, data) in enumerate(words) if detached == [own, own] and own and data and data != own)


def _spans(t: torch.Tensor) -> Iterator[tuple[int, int]]:
    """Yields the start and the size of each record, after the one that points to it."""
    yield id(t), torch._C.TensorBase.__basicsize__
    for record in t._cdata, t.untyped_storage()._cdata, _words(t._cdata)[_counter_word()]:
        if record:  # an inference tensor has no version
            yield record, _allocated(record)


class Positions:
    """Where a call's arguments have the weights."""

    def __init__(self, indices: Sequence[int]) -> None:
        self.indices, self.packed = indices, struct.pack(f"{len(indices) + 1}i", *indices, -1)


def remember(tensors: Sequence[torch.Tensor]) -> Callable[[tuple[Any, ...], bytes], bool]:
    """Returns a test of whether a tuple has these tensors at some packed positions, with their records as they are now."""
    words = [word for t in tensors for start, size in _spans(t) for word in (start + _COUNTS, (size - _COUNTS) // _WORD, 0)] + [0]
    spans = (ctypes.c_uint64 * len(words))(*words)
    _library.watching().trident_digest(spans)
    return functools.partial(_library.watching().trident_is_unchanged, struct.pack(f"{len(tensors)}Q", *map(id, tensors)), bytes(spans))
