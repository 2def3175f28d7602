"""The back end that torch.compile finds by the name "trident"."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import GlobalStateSource
from torch.fx import GraphModule, Node

from ._compiled import Compiled, wants_tangents
from ._errors import OptionError
from ._nodes import inputs_of, is_dynamic, is_mode_switch, results_of, trace
from ._options import parse
from ._partition import Partition, leave_to_pytorch

_MODES: dict[str, dict[str, Any]] = {"default": {}, "reduce-overhead": {}, "max-autotune": {"tune": True}, "max-autotune-no-cudagraphs": {"tune": True}}


def _is_weight(node: Node, value: Any) -> bool:
    owned = isinstance(value, torch.nn.Parameter) or re.search("_(parameters|buffers)_", node.name)
    return bool(owned) and isinstance(value, torch.Tensor) and not any(map(is_dynamic, node.meta["example_value"].shape))


def backend(module: GraphModule, examples: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str = "default") -> Callable[..., Any]:
    if mode not in _MODES:
        raise OptionError(f"mode={mode!r} is unknown\n  fix: use one of {', '.join(_MODES)}")
    parsed = parse({**_MODES[mode], **(options or {})})
    install_guard(GlobalStateSource().make_guard(GuardBuilder.DUAL_LEVEL))  # which torch.compile would not notice
    if wants_tangents(parsed):
        return module.forward
    inputs = inputs_of(module)
    fakes = [node.meta["example_value"] for node in inputs]
    try:
        traced = trace(module, fakes)
    except Exception as cause:  # noqa: BLE001  whatever PyTorch cannot trace, it can still run
        leave_to_pytorch(f"a graph that cannot be traced to ATen operators ({cause!r:.300})", parsed)
        return module.forward
    weights = {copy: (node.name, value) for node, copy, value in zip(inputs, inputs_of(traced), examples) if _is_weight(node, value)}
    goes_on = module.compile_subgraph_reason.graph_break  # type: ignore[union-attr]
    partition = Partition(traced, weights, parsed, goes_on=bool(goes_on))

    # torch.compile guards on the mode of gradients and on the inputs that require them, but misses a model that is unfrozen.
    frozen = torch.is_grad_enabled() and weights and not torch._C._any_requires_grad(*examples)
    ends = [node.meta.get("example_value") for node in results_of(module) if isinstance(node, Node)] + ([] if partition.repeatable else fakes)
    if not frozen and not any(getattr(value, "grad_fn", None) for value in ends):
        return partition.run
    if not torch.is_grad_enabled():
        leave_to_pytorch("a graph that turns gradients on", parsed)
        return module.forward
    compiled = Compiled(module.forward, partition, parsed, repeatable=not (goes_on and any(map(is_mode_switch, traced.graph.nodes))))
    return lambda *arguments: compiled.call(arguments)
