"""Remembers PyTorch's records of some tensors as bytes, which the C library compares far faster than Python could ask.

A tensor's Python object points to its TensorImpl, which has its type, shape and strides, and points to its StorageImpl and its
version counter. No field's place is assumed: a TensorImpl is compared whole, and the words that matter of the others are found by trial.
"""

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import _library

_WORD = 8
_COUNTS = 2  # each record starts with its class and its counts of references, which come and go
_allocated = ctypes.CDLL(None).malloc_usable_size
_allocated.argtypes, _allocated.restype = [ctypes.c_void_p], ctypes.c_size_t


def _words(record: int, size: int = 0) -> list[int]:
    return [0] * _COUNTS + list((ctypes.c_uint64 * ((size or _allocated(record)) // _WORD)).from_address(record))[_COUNTS:]


def _changed(record: int, change: Callable[[], object]) -> dict[int, int]:
    """Returns what the words were that a change alters."""
    before = _words(record)
    change()
    return {i: before[i] for i, word in enumerate(_words(record)) if word != before[i]}


@functools.cache
def _places() -> tuple[int, ...]:
    """Finds the words with an object's TensorImpl, a StorageImpl's mark, a TensorImpl's counter, and a counter's version."""
    with torch.inference_mode(False), torch._C._DisableTorchDispatch():
        probe = torch.empty(1, device="cpu")
        tensors = probe, probe.detach(), probe.detach(), probe.data
        impl = _words(id(probe), torch._C.TensorBase.__basicsize__).index(probe._cdata)
        # detach() shares the counter, and data does not.
        words = zip(*(_words(t._cdata) for t in tensors))
        counter = next(i for i, (own, *detached, data) in enumerate(words) if detached == [own, own] and own and data and data != own)
        (version,) = _changed(_words(probe._cdata)[counter], probe.zero_)
        # A mark replaces the deleter and its context, which for plain memory is the address.
        address = probe.data_ptr()
        (mark,) = (i for i, old in _changed(probe.untyped_storage()._cdata, probe._lazy_clone).items() if old == address)
    return impl, mark, counter, version


def any_requires_grad() -> Callable[[tuple[Any, ...]], bool]:
    """Returns a test of a tuple, which asks c10::TensorImpl::requires_grad directly. Python's ways take ten times as long."""
    method = ctypes.cast(ctypes.CDLL(torch._C.__file__)._ZNK3c1010TensorImpl13requires_gradEv, ctypes.c_void_p).value
    return functools.partial(_library.builtins().is_true_of_any, struct.pack("3Q", method, id(torch.Tensor), _places()[0]))


class Positions:
    """Where a call's arguments have the weights."""

    def __init__(self, indices: Sequence[int]) -> None:
        self.indices, self.packed = indices, struct.pack(f"{1 + len(indices)}i", len(indices), *indices)


def _record(t: torch.Tensor, size: int) -> bytes:
    impl, mark, counter, version = _places()
    fields = _words(t._cdata, size)
    own = id(t) + impl * _WORD
    # An inference tensor has no version.
    watched = own, t.untyped_storage()._cdata + mark * _WORD, fields[counter] + version * _WORD if fields[counter] else own
    words = id(t), *(each for address in watched for each in (address, ctypes.c_uint64.from_address(address).value)), *fields[_COUNTS:]
    return struct.pack(f"{len(words)}Q", *words)


def remember(tensors: Sequence[torch.Tensor], epoch: ctypes.c_uint64) -> bytes:
    """Returns the watch of library/builtins.c: the tensors' records, and a number that must stay the same too."""
    start, end = _COUNTS * _WORD, min((_allocated(t._cdata) // _WORD for t in tensors), default=_COUNTS) * _WORD
    return struct.pack("4Q", ctypes.addressof(epoch), epoch.value, start, end - start) + b"".join(_record(t, end) for t in tensors)
