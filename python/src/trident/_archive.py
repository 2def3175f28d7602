"""Writes a graph as the .pt2 that Go reads.

torch.export.save takes only an ExportedProgram, which neither torch.compile's graph nor a part of a graph is.
"""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._export.serde import schema, serialize
from torch.export import ExportGraphSignature
from torch.fx import GraphModule

from . import _weights
from ._nodes import inputs_of, is_dynamic


def _tensor_meta(t: torch.Tensor) -> dict[str, Any]:
    return serialize._dataclass_to_dict(serialize.serialize_tensor_meta(t))


def _ranges(values: Sequence[Any], metas: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Bounds the inputs' symbols. A size that follows from symbols which no input has becomes a symbol itself."""
    axes = [(size.node, written) for value, meta in zip(values, metas) for size, written in zip(value.shape, meta["sizes"]) if is_dynamic(size)]
    plain = {size.expr for size, _ in axes if size.expr.is_Symbol}
    ranges: dict[Any, Any] = {}
    names: dict[Any, str] = {}
    for size, written in axes:
        if size.expr.free_symbols <= plain:
            ranges |= {symbol: size.shape_env.bound_sympy(symbol) for symbol in size.expr.free_symbols}
        else:
            name = names.setdefault(size.expr, f"s{1_000_000 + len(names)}")
            written["as_expr"]["expr_str"], ranges[name] = f"Symbol('{name}', integer=True)", size.shape_env.bound_sympy(size.expr)
    return serialize._dataclass_to_dict(serialize.serialize_range_constraints(ranges))


def archive(module: GraphModule, weights: Mapping[str, tuple[str, torch.Tensor]], guards: Sequence[str]) -> io.BytesIO:
    """`weights` has, for the graph's inputs that are weights, their names in the model and their values."""
    serializer = serialize.GraphModuleSerializer(ExportGraphSignature([], []), [])
    graph = serialize._dataclass_to_dict(serializer.serialize_graph(module))
    specs: list[dict[str, Any]] = []
    tensors = []
    for node, argument in zip(inputs_of(module), graph["inputs"]):
        if node.name in weights:
            specs.append({"parameter": {"arg": argument["as_tensor"], "parameter_name": weights[node.name][0]}})
        elif isinstance(node.meta["val"], (torch.Tensor, torch.SymInt)):
            specs.append({"user_input": {"arg": argument}})
            tensors += [node] if "as_tensor" in argument else []
        else:
            specs.append({"constant_input": {"name": node.name}})
    outputs = [{"user_output": {"arg": argument}} for argument in graph["outputs"]]
    program = {
        "graph_module": {"graph": graph, "signature": {"input_specs": specs, "output_specs": outputs}},
        "range_constraints": _ranges([node.meta["val"] for node in tensors], [graph["tensor_values"][node.name] for node in tensors]),
        "guards_code": list(guards),
        "schema_version": dict(zip(("major", "minor"), schema.SCHEMA_VERSION)),
    }

    file, listing = io.BytesIO(), {}
    with zipfile.ZipFile(file, "w") as entries:
        paths: dict[int, str] = {}  # tied weights are stored once
        for name, weight in weights.values():
            dense = _weights.snapshot(weight)
            if id(weight) not in paths:
                paths[id(weight)] = f"weight_{len(paths)}"
                entries.writestr(f"model/data/weights/{paths[id(weight)]}", _weights.memory(dense))
            listing[name] = {"path_name": paths[id(weight)], "tensor_meta": _tensor_meta(dense)}
        entries.writestr("model/data/weights/model_weights_config.json", json.dumps({"config": listing}))
        entries.writestr("model/data/constants/model_constants_config.json", json.dumps({"config": {}}))
        entries.writestr("model/models/model.json", json.dumps(program, cls=serialize.EnumEncoder))
    return file
