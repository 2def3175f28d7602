"""Compiles what torch.export.export gives, like torch_tensorrt.dynamo."""

from typing import Any

import torch

from ._errors import Error
from ._module import Module
from ._options import parse

__all__ = ["compile"]


def compile(exported_program: torch.export.ExportedProgram, inputs: Any = None, *, arg_inputs: Any = None, kwarg_inputs: Any = None, **options: Any) -> Module:
    """Builds one engine for all the shapes that the program's dims allow.

    The program holds its inputs' types and ranges, so the examples that Torch-TensorRT needs are not read.
    """
    if not isinstance(exported_program, torch.export.ExportedProgram):
        raise Error(f"a {type(exported_program).__name__} is no exported program\n  fix: pass what torch.export.export returns, or use trident.compile")
    return Module(exported_program, exported_program.module(), parse(options))
