"""Compiles a model ahead of time, for a range of shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._errors import OptionError, ShapeError
from ._module import Module
from ._options import parse


@dataclass
class Input:
    """The shapes of one input: either `shape`, or `min_shape`, `opt_shape` and `max_shape`."""

    shape: Sequence[int] | None = None
    _: KW_ONLY
    min_shape: Sequence[int] | None = None
    opt_shape: Sequence[int] | None = None
    max_shape: Sequence[int] | None = None
    dtype: torch.dtype = torch.float32
    name: str = ""  # Torch-TensorRT's scripts have it; inputs go by their position or keyword

    def __post_init__(self) -> None:
        ends = [end for end in (self.min_shape, self.opt_shape, self.max_shape) if end is not None]
        if len(ends) != (3 if self.shape is None else 0):
            raise ShapeError(f"{self} has no one range\n  fix: give either shape, or all of min_shape, opt_shape and max_shape")
        if len(set(map(len, ends))) > 1 or any(not 0 <= least <= usual <= most for least, usual, most in self._axes()):
            raise ShapeError(f"{self} is no range\n  fix: give shapes of one length, with 0 <= min <= opt <= max on each axis")

    def _axes(self) -> list[tuple[int, int, int]]:
        return list(zip(*(self.shape or end or () for end in (self.min_shape, self.opt_shape, self.max_shape))))  # type: ignore[arg-type]


def _example(given: Any, device: torch.device, ranges: torch.export.ShapesCollection) -> Any:
    if not isinstance(given, Input):  # PyTorch would take a tensor that is given twice for one argument
        return given.detach().clone() if isinstance(given, torch.Tensor) else given
    axes = given._axes()
    # PyTorch takes a size of 0 or 1 in an example for a constant.
    example = torch.zeros([usual if least == most else min(max(usual, 2), most) for least, usual, most in axes], dtype=given.dtype, device=device)
    ranges[example] = {axis: torch.export.Dim.DYNAMIC(min=least, max=most) for axis, (least, _, most) in enumerate(axes) if least < most}
    return example


def compile(model: torch.nn.Module, ir: str = "default", inputs: Any = None, *, arg_inputs: Any = None,
            kwarg_inputs: Mapping[str, Any] | None = None, **options: Any) -> Any:
    """Builds one engine for all the shapes that `inputs` allow. Each is an Input, or an example of the argument."""
    if ir == "torch_compile":
        return torch.compile(model, backend="trident", options=options)
    if ir not in ("default", "dynamo"):
        raise OptionError(f'ir={ir!r} is unknown\n  fix: leave it out, or pass "dynamo" or "torch_compile"')
    parsed = parse(options)
    positional = arg_inputs if inputs is None else inputs
    if positional is None and not kwarg_inputs:
        raise ShapeError("the model's inputs are not given\n  fix: pass inputs=[trident.Input(...)], or example tensors")
    given = tuple(positional) if isinstance(positional, (list, tuple)) else () if positional is None else (positional,), dict(kwarg_inputs or {})
    tensors = [t for t in (*model.parameters(), *model.buffers(), *pytree.tree_leaves(given)) if isinstance(t, torch.Tensor)]
    device = tensors[0].device if tensors else torch.device("cuda" if parsed.settings.get("device") == "cuda" else "cpu")
    ranges: Any = torch.export.ShapesCollection()
    args, kwargs = pytree.tree_map(lambda each: _example(each, device, ranges), given)
    return Module(torch.export.export(model, args, kwargs, dynamic_shapes=ranges), model, parsed)
