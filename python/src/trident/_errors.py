"""What Trident raises and warns of. Each message says what is wrong, where, and the fix."""

from collections.abc import Sequence


class Error(RuntimeError):
    """Any failure of Trident's."""


class UnsupportedError(Error):
    """A model has something that Trident cannot compile."""

    def __init__(self, message: str, operators: Sequence[str] = (), node: str = "") -> None:
        super().__init__(message)
        self.operators, self.node = list(operators), node


class ShapeError(Error, ValueError):
    """Inputs, or their ranges, do not suit a model."""


class OptionError(Error, ValueError):
    """An option is unknown, or has a value that is not one of its choices."""


class BadIndexError(Error, IndexError):
    """An index in the data is outside its axis."""


class FileError(Error, OSError):
    """A file is missing, damaged, or not an engine."""


class OutOfMemoryError(Error, MemoryError):
    """A device cannot give the memory that a build or a call needs."""


class FallbackWarning(UserWarning):
    """Part of a model stays in PyTorch."""
