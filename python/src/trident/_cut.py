"""Cuts a stretch of nodes out of a graph, and puts a call in its place."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from ._nodes import attribute, base_of, inputs_of, is_dynamic, is_scalar, name_inputs, results_of, viewed, written


def restride(t: torch.Tensor, order: list[int]) -> torch.Tensor:
    """Lays a tensor out as PyTorch would have, since a later view may count on that."""
    return t.permute(order).contiguous().permute(sorted(range(len(order)), key=order.__getitem__))


def _memory_order(value: Any) -> list[int] | None:
    """Returns the axes from the outermost in memory, or None if they are in order."""
    if not isinstance(value, torch.Tensor):
        return None
    strides = [(stride.node.hint or 0) if isinstance(stride, torch.SymInt) else stride for stride in value.stride()]
    order = sorted(range(value.dim()), key=lambda axis: -strides[axis])
    long = [axis for axis in order if strides[axis] and (is_dynamic(value.shape[axis]) or value.shape[axis] != 1)]
    return None if long == sorted(long) else order


class Cut:
    """`module` takes the values of `operands`, of which the last are `weights`, and gives those of `results`.

    An engine's results have memory of their own. So a view that shares memory with an operand or with
    another result is taken again in PyTorch, unless the cut is `whole`: the graph as it would be saved.
    """

    def __init__(self, source: GraphModule, nodes: Sequence[Node], weights: Mapping[Node, str], whole: bool) -> None:
        self.nodes, self._inside = nodes, set(nodes)
        self._leaving = [node for node in nodes if not self._inside.issuperset(node.users)]
        self._redone: set[Node] = set()
        self.results: list[Node] = []
        if whole:
            self.results = [result for result in results_of(source) if isinstance(result, Node)]
        else:
            sharers = Counter(map(base_of, self._leaving))
            for node in self._leaving:
                self._provide(node, redo=sharers[base_of(node)] > 1 or base_of(node) not in self._inside)
            if not self.results:  # an engine needs one
                self.results = [node for node in nodes if written(node) and isinstance(node.meta.get("val"), torch.Tensor)][-1:]

        used = [operand for node in nodes for operand in node.all_input_nodes] + self.results
        outside = [node for node in dict.fromkeys((inputs_of(source) if whole else []) + used) if node not in self._inside]
        bodies = [node for node in outside if node.op == "get_attr" and isinstance(attribute(node), GraphModule)]
        self.weights = [node for node in outside if node in weights and node in used]
        inputs = [node for node in outside if node not in weights and node not in bodies]
        axes = {size.node.expr: (node, axis) for node in reversed(inputs)
                for axis, size in enumerate(getattr(node.meta["val"], "shape", ())) if is_dynamic(size)}
        sizes = [] if whole else [node for node in inputs if is_dynamic(node.meta["val"]) and node.meta["val"].node.expr in axes]
        self.operands = [node for node in inputs if node not in sizes] + self.weights

        graph = Graph()
        copies = {node: graph.placeholder(node.name) for node in self.operands}
        for node in sizes:
            tensor, axis = axes[node.meta["val"].node.expr]
            copies[node] = graph.create_node("call_function", torch.ops.aten.sym_size.int, (copies[tensor], axis), name=node.name)
        for node in [*bodies, *nodes]:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        for node, copy in copies.items():
            copy.meta = {key: node.meta[key] for key in ("val", "unbacked_bindings") if key in node.meta}
        graph.output([copies[node] for node in self.results])
        self.module = GraphModule({str(node.target): attribute(node) for node in bodies}, graph)
        name_inputs(self.module, [node.name for node in self.operands])

    def _is_known_outside(self, node: Node) -> bool:
        """Reports whether PyTorch can work a size out without the engine, which it would have to wait for."""
        if node not in self._inside:
            return True
        reads_no_data = not isinstance(node.target, torch._ops.OpOverload) or node.target.overloadpacket in (torch.ops.aten.sym_size, torch.ops.aten.sym_numel)
        return is_scalar(node) and reads_no_data and node.target is not operator.getitem and all(map(self._is_known_outside, node.all_input_nodes))

    def _provide(self, node: Node, redo: bool) -> None:
        if node not in self._inside or node in self._redone or node in self.results:
            return
        if (redo and viewed(node)) or self._is_known_outside(node):
            self._redone.add(node)
            for operand in [viewed(node)] if written(node) else node.all_input_nodes:
                self._provide(operand or node, redo=True)
        else:
            self.results.append(node)

    def call(self, graph: Graph, copies: dict[Node, Node], piece: Callable[..., Any], goes_on: bool) -> None:
        """Adds the call to a graph. With `goes_on`, PyTorch works on the graph's results too."""
        call = graph.call_function(piece, tuple(copies[node] for node in self.operands))
        for i, node in enumerate(self.results):
            copies[node] = graph.call_function(operator.getitem, (call, i))
            used = goes_on or any(user in self._redone or user not in self._inside and user.op != "output" for user in node.users)
            if used and (order := _memory_order(node.meta["val"])):
                copies[node] = graph.call_function(restride, (copies[node], order))
        for node in self.nodes:
            if node in self._redone:
                copies[node] = copies[viewed(node) or node] if written(node) else graph.node_copy(node, copies.__getitem__)
