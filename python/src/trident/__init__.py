"""Trident for PyTorch: torch.compile(model, backend="trident"), trident.compile and trident.dynamo.compile."""

from . import dynamo
from ._ahead import Input, compile
from ._errors import BadIndexError, Error, FallbackWarning, FileError, OptionError, OutOfMemoryError, ShapeError, UnsupportedError
from ._library import stats
from ._module import load, save

__all__ = [
    "BadIndexError", "Error", "FallbackWarning", "FileError", "Input", "OptionError", "OutOfMemoryError", "ShapeError", "UnsupportedError",
    "compile", "dynamo", "load", "save", "stats",
]
