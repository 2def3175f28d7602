"""Gives Trident all of a graph that it accepts, and leaves the rest to PyTorch."""

import operator
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils import _pytree as pytree

from ._cut import Cut
from ._errors import FallbackWarning, FileError, ShapeError, UnsupportedError
from ._nodes import attribute, base_of, changes_layout, draws, inputs_of, is_mode_switch, is_scalar, name_of, results_of, tidy, viewed, within, written
from ._options import Options
from ._piece import Piece

_ASKED = "torch_executed_ops has it"


def leave_to_pytorch(what: str, options: Options, operators: Sequence[str] = ()) -> None:
    if options.require_full_compilation:
        raise UnsupportedError(f"Trident cannot compile {what}\n  fix: write the model without that, or drop require_full_compilation", operators)
    warnings.warn(f"Trident leaves to PyTorch {what}", FallbackWarning, stacklevel=2)


def _tensors(node: Node) -> list[torch.Tensor]:
    return [value for value in pytree.tree_leaves(node.meta.get("val")) if isinstance(value, torch.Tensor)]


def _objection(node: Node, options: Options) -> str | None:
    """Says why a node cannot leave PyTorch, whatever Go thinks of its operator."""
    names = {name for inner in within(node) for name in (name_of(inner), name_of(inner).rpartition(".")[0])}
    if names & options.torch_executed_ops:
        return _ASKED
    if any(map(draws, within(node))):
        return "it draws from PyTorch's generator"
    if changes_layout(node) and base_of(node.all_input_nodes[0]).op == "placeholder":
        return "it reshapes an input in place"
    for t in (t for each in (node, *node.all_input_nodes) for t in _tensors(each)):
        if t.device.type not in ("cpu", "cuda") or t.layout != torch.strided or hasattr(t, "__tensor_flatten__"):
            return "its tensors are not plain ones, on the CPU or a CUDA GPU"
    return None


def _stranded(cut: Cut) -> list[Node]:
    """Returns the nodes that read or make a tensor that cannot cross the cut, because of its type."""
    def is_foreign(node: Node) -> bool:
        return any(t.is_complex() or t.is_floating_point() and t.element_size() == 1 for t in _tensors(node))

    given = [node for node in cut.operands if node not in cut.weights and is_foreign(node)]
    taken = [node.all_input_nodes[0] if node.target is operator.getitem else node for node in cut.results if is_foreign(node)]
    ends = {*taken, *(user for node in given for user in node.users)}
    return [node for node in cut.nodes if node in ends] or list(cut.nodes if given or taken else ())


def _function(module: GraphModule) -> Callable[..., Sequence[Any]]:
    """A graph that only calls one piece does without the code that torch.fx writes, which spends time on each weight."""
    calls, results = [node for node in module.graph.nodes if node.op == "call_function"], results_of(module)
    alone = calls and results == calls[1:] and all((node.target, *node.args) == (operator.getitem, calls[0], i) for i, node in enumerate(results))
    if not alone or not isinstance(piece := calls[0].target, Piece) or len(results) != len(results_of(piece.module)):
        return module.forward
    attributes = [node for node in module.graph.nodes if node.op == "get_attr"]
    positions: dict[Any, int] = {node: i for i, node in enumerate(inputs_of(module) + attributes)}
    run, constants = piece.taking([positions[node] for node in calls[0].args]), tuple(map(attribute, attributes))
    return (lambda *arguments: run(*arguments + constants)) if constants else run


class Partition:
    """`run` computes what `source` does, by calling the `pieces`. It has none if all stays in PyTorch."""

    def __init__(self, source: GraphModule, weights: Mapping[Node, tuple[str, torch.Tensor]], options: Options, *,
                 exported: bool = False, goes_on: bool = False, guards: Sequence[str] = ()) -> None:
        tidy(source.graph)
        nodes = list(source.graph.nodes)
        constants = {node: (node.name, attribute(node)) for node in nodes if node.op == "get_attr" and isinstance(attribute(node), torch.Tensor)}
        for node in nodes:
            if node.target is operator.getitem:  # a tuple never leaves its stretch
                node.args[0].append(node)
        self.source, self._options, self._exported, self._guards = source, options, exported, guards
        self._calls = [node for node in source.graph.nodes if node.op == "call_function" and not is_mode_switch(node)]
        changed = {base_of(operand) for node in self._calls for operand in written(node)}
        # What the graph writes is passed like an input, so that its tensor in PyTorch has the new value.
        self._weights = {node: weight for node, weight in {**weights, **constants}.items() if node not in changed}
        self.repeatable = all(node.op == "call_function" for node in changed) and not any(draws(inner) for node in self._calls for inner in within(node))
        devices = [t.device for node in nodes for t in _tensors(node) if t.is_cuda]
        self._target = options.target(devices[0] if devices else torch.device("cpu"))
        self.refused = {node: why for node in self._calls if (why := _objection(node, options))}

        self._built: dict[tuple[Node, ...], tuple[Cut, Piece] | None] = {}
        while not all(self._build(stretch) for stretch in self._stretches()):
            pass
        built = [each for stretch in self._stretches() if (each := self._built[stretch])]
        self._report()
        self.pieces = [piece for _, piece in built]
        self.whole = [cut for cut, _ in built if not self.refused]
        self.run = _function(self._stitch(built, goes_on))
        del self._weights, self._built  # which would keep the model and other engines alive

    def _stretches(self) -> list[tuple[Node, ...]]:
        stretches: list[list[Node]] = [[]]
        outside = set(self.refused)
        for node in self._calls:
            if node in outside or node.target is operator.getitem and node.args[0] in outside:
                outside.add(node)
                stretches.append([])
            else:
                stretches[-1].append(node)
        return [tuple(stretch) for stretch in stretches if stretch]

    def _build(self, stretch: tuple[Node, ...]) -> bool:
        """Compiles a stretch, or else refuses some of its nodes and returns False."""
        if stretch in self._built:
            return True
        whole = self._exported and not self.refused
        cut = Cut(self.source, stretch, {node: name for node, (name, _) in self._weights.items()}, whole)
        work = sum(1 for node in stretch if _tensors(node) and node.target is not operator.getitem and (written(node) or not viewed(node)))
        if not whole and (all(map(is_scalar, cut.results)) and not work or not cut.results or work < (self._options.min_block_size if self.refused else 1)):
            self._built[stretch] = None
            return True
        if stranded := _stranded(cut):
            self.refused |= dict.fromkeys(stranded, "an engine cannot take or give complex or 8-bit floats")
            return False
        piece = Piece(cut.module, [self._weights[node][0] for node in cut.weights], self._target, self._guards if whole else ())
        try:
            piece.engine_for([self._weights[node][1] for node in cut.weights])
        except (UnsupportedError, ShapeError, FileError) as error:
            self._refuse(stretch, error)
            return False
        self._built[stretch] = cut, piece
        return True

    def _refuse(self, stretch: Sequence[Node], error: Exception) -> None:
        lacking, origin = set(getattr(error, "operators", ())), re.findall('node "([^"]*)"', getattr(error, "node", ""))
        why = "Trident lacks it" if lacking else str(error).splitlines()[0]
        lacking |= {name_of(node) for node in stretch if {node.name, *(user.name for user in node.users if user.target is operator.getitem)} & set(origin[:1])}
        # One operator at a time, and not one node, bounds the attempts for a model of many like layers.
        culprits = [node for node in self._calls if node.target is not operator.getitem and lacking & set(map(name_of, within(node)))]
        if not set(culprits) & set(stretch):
            culprits = list(stretch)
        self.refused = dict.fromkeys(culprits, why) | self.refused

    def _report(self) -> None:
        reasons: dict[str, dict[str, None]] = {}
        for node, why in self.refused.items():
            if why is not _ASKED or self._options.require_full_compilation:
                reasons.setdefault(why, {})[name_of(node)] = None
        if reasons:
            what = "; ".join(f"{', '.join(names)} ({why})" for why, names in reasons.items())
            leave_to_pytorch(what, self._options, [name for names in reasons.values() for name in names])

    def _stitch(self, built: Sequence[tuple[Cut, Piece]], goes_on: bool) -> GraphModule:
        graph, ends = Graph(), {cut.nodes[-1]: (cut, piece) for cut, piece in built}
        taken = {node for cut, _ in built for node in cut.nodes}
        copies: dict[Node, Any] = {}
        for node in self.source.graph.nodes:
            if node in ends:
                ends[node][0].call(graph, copies, ends[node][1], goes_on)
            elif node not in taken:
                copies[node] = graph.node_copy(node, copies.__getitem__)
        return GraphModule(self.source, graph)
