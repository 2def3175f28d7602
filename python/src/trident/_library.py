"""The C library, whose functions are described in library/exports.go."""

import ctypes
import functools
import json
import os
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import _errors

_KINDS = {"shape": _errors.ShapeError, "option": _errors.OptionError, "index": _errors.BadIndexError,
          "file": _errors.FileError, "memory": _errors.OutOfMemoryError}
_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


@functools.cache
def _load() -> ctypes.CDLL:
    """Loads the library at its first use, since Go reads the environment only as it starts."""
    library = ctypes.CDLL(str(Path(__file__).with_name("libtrident.so")))
    handle, text, pointer = ctypes.c_size_t, ctypes.c_char_p, ctypes.c_void_p
    signatures: list[tuple[Any, list[Any], Any]] = [
        (library.trident_new_job, [], handle),
        (library.trident_cancel, [handle], pointer),
        (library.trident_request, [handle, text, text], pointer),
        (library.trident_free, [pointer], None),
    ]
    for function, arguments, result in signatures:
        function.argtypes, function.restype = arguments, result
    os.register_at_fork(after_in_child=_note_fork)
    return library


@functools.cache
def builtins() -> SimpleNamespace:
    """Returns the functions of library/builtins.c."""
    make = ctypes.PyDLL(_load()._name).trident_builtin
    make.restype = ctypes.py_object
    return SimpleNamespace(**{function.__name__: function for function in map(make, range(6))})


def _refuse_if_forked() -> None:
    if _forked:  # Go's threads are gone, and a call would wait for them for ever
        raise _errors.Error('this process was forked from one that had used Trident\n  fix: start processes with multiprocessing.get_context("spawn")')


def _library() -> ctypes.CDLL:
    _refuse_if_forked()
    return _load()


def read(reply: int | None) -> Any:
    """Frees a reply, and returns its result or raises its error."""
    _refuse_if_forked()
    if reply is None:
        return None
    answer = json.loads(ctypes.string_at(reply))
    _load().trident_free(reply)
    if not (failure := answer["Error"]):
        return answer["Result"]
    if failure["Kind"] == "unsupported":
        raise _errors.UnsupportedError(failure["Message"], failure["Operators"] or (), failure["Node"])
    raise _KINDS.get(failure["Kind"], _errors.Error)(failure["Message"])


def request(verb: str, job: int = 0, /, **arguments: Any) -> Any:
    return read(_library().trident_request(job, verb.encode(), json.dumps(arguments).encode()))


def _release(number: int) -> None:
    if not _forked:
        request("release", Handle=number)


class Handle:
    """Keeps something of Go's for as long as Python refers to it."""

    def __init__(self, number: int) -> None:
        self.number = number
        weakref.finalize(self, _release, number).atexit = False  # type: ignore[misc]  # CUDA may have shut down by then

    def __reduce__(self) -> str:
        raise _errors.Error("a compiled module cannot be copied or pickled\n  fix: use trident.save and trident.load")


def build(verb: str, lent: object, **arguments: Any) -> tuple[Handle, dict[str, Any]]:
    """Makes an engine on another thread, so that this one can take Ctrl-C and stop it.

    That thread keeps `lent`, whose memory the arguments point to, until Go has done with it.
    """
    job = Handle(_library().trident_new_job())

    def work(_: object) -> tuple[Handle, dict[str, Any]]:
        description = request(verb, job.number, **arguments)
        return Handle(description["Handle"]), description

    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(work, lent)
            while not wait([future], timeout=0.1).done:  # a signal that another thread took does not end a wait
                pass
            return future.result()
        finally:
            read(_library().trident_cancel(job.number))


def stats() -> dict[str, int]:
    """Counts this process's `compilations` (loads too) and `refits` so far, and the `engines` that are alive."""
    return request("stats")
