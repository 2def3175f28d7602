"""Turns Torch-TensorRT's options into the target's, which Go checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from . import _library
from ._errors import OptionError

# From the least precise, which is the one that a set of them stands for.
_PRECISIONS = {torch.float8_e4m3fn: "fp8", torch.int8: "int8", torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32"}
# These ask for what Trident always does, or choose among things that it has one of.
_MOOT = {
    "cache_built_engines", "debug", "disable_tf32", "dynamic", "hardware_compatible", "immutable_weights", "make_refittable",
    "pass_through_build_failures", "reuse_cached_engines", "truncate_double", "truncate_long_and_double", "use_explicit_typing",
    "use_fp32_acc", "use_python_runtime", "version_compatible",
}


@dataclass
class Options:
    settings: dict[str, str] = field(default_factory=dict)  # of the target
    require_full_compilation: bool = False
    torch_executed_ops: frozenset[str] = frozenset()
    min_block_size: int = 1

    def target(self, device: torch.device | None = None) -> list[tuple[str, str]]:
        """Returns the settings, for tensors on a device unless they name one."""
        return list(((_placed(device) if device else {}) | self.settings).items())


def _placed(device: torch.device) -> dict[str, str]:
    return {"device": device.type} | ({} if device.index is None or device.type != "cuda" else {"gpu": str(device.index)})


def _precision(dtypes: Any) -> str:
    dtypes = {dtypes} if isinstance(dtypes, (torch.dtype, str)) else set(dtypes)
    if not dtypes or dtypes - set(_PRECISIONS):
        raise ValueError(f"the choices are {list(_PRECISIONS)}")
    return next(name for dtype, name in _PRECISIONS.items() if dtype in dtypes)


def _apply(options: Options, name: str, value: Any) -> None:
    match name:
        case "torch_executed_ops":
            options.torch_executed_ops = frozenset(str(op).removeprefix("torch.ops.") for op in ([value] if isinstance(value, str) else value))
        case "min_block_size":
            options.min_block_size = int(value)
        case "require_full_compilation":
            options.require_full_compilation = bool(value)
        case "enabled_precisions":
            options.settings["precision"] = _precision(value)
        case "precision" | "io" if isinstance(value, torch.dtype):
            options.settings[name] = _precision(value)
        case "workspace_size":
            options.settings["workspace"] = str(value)
        case "optimization_level":
            options.settings["tune"] = str(value is not None and int(value) >= 4).lower()
        case "device" if value != "auto":
            options.settings |= _placed(torch.device(value))
        case _ if name not in _MOOT:
            options.settings[name] = str(value).lower() if isinstance(value, bool) else str(value)


def parse(given: Mapping[str, Any]) -> Options:
    options = Options()
    for name, value in given.items():
        try:
            _apply(options, name, value)
        except (TypeError, ValueError, RuntimeError) as cause:
            raise OptionError(f"option {name}={value!r}: {cause}") from None
    _library.request("target", Settings=options.target())
    return options
