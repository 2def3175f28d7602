"""Questions about the nodes of a graph of ATen operators, whose meta["val"] are fake tensors."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensor
from torch.fx import Graph, GraphModule, Interpreter, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

_MODE_SWITCHES = {"_set_grad_enabled", "_enter_autocast", "_exit_autocast", "_enter_inference_mode", "_exit_inference_mode"}
_VIEW_OR_COPY = {"aten.reshape", "aten.reshape_as", "aten.flatten", "aten.ravel", "aten.contiguous", "aten.to"}


class _Autocasting(Interpreter):
    """Tracing records where autocast is entered, but does not enter it, and would then record the wrong types."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__(module)
        self._outer: list[tuple[str, torch.dtype, bool]] = []

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is torch.amp._enter_autocast:
            kind, dtype, enabled = args[:3]
            self._outer.append((kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)))
            self._switch(kind, dtype or torch.get_autocast_dtype(kind), enabled)
        elif target is torch.amp._exit_autocast:
            self._switch(*self._outer.pop())
        return super().call_function(target, args, kwargs)

    def _switch(self, kind: str, dtype: torch.dtype, enabled: bool) -> None:
        torch.set_autocast_dtype(kind, dtype)
        torch.set_autocast_enabled(kind, enabled)

    def __call__(self, *args: Any) -> Any:
        try:
            return self.run(*args)
        finally:
            torch.clear_autocast_cache()  # of fake weights
            while self._outer:
                self._switch(*self._outer.pop())


def trace(module: GraphModule, fakes: Sequence[Any]) -> GraphModule:
    """Returns the operators that a graph calls, as torch.export would record them under the present autocast."""
    values = [*fakes, *(node.meta.get("example_value") for node in module.graph.nodes)]
    mode: Any = next(value.fake_mode for value in values if isinstance(value, FakeTensor))
    # A graph that ends at a graph break may leave the other mode of gradients on.
    gradients = torch.set_grad_enabled(torch.is_grad_enabled())
    with torch._guards.tracing(None), mode, mode.shape_env.ignore_fresh_unbacked_symbols(), enable_python_dispatcher(), gradients:
        traced = make_fx(lambda *args: _Autocasting(module)(*args), pre_dispatch=True)(*fakes)
    name_inputs(traced, [node.name for node in inputs_of(module)])
    return traced


def name_inputs(module: GraphModule, names: Sequence[str]) -> None:
    """torch.fx changes names, such as `input`, that a saved engine should have as the model did."""
    taken = {node.name for node in module.graph.nodes}
    for node, name in zip(inputs_of(module), names):
        if name not in taken:
            node.name = name


def tidy(graph: Graph) -> None:
    """Rewrites what PyTorch records but cannot write: a sum of many sizes, and a number that was only asked for."""
    for node in list(graph.nodes):
        if node.target is torch.sym_sum:
            total, *terms = node.args[0]
            for term in terms:
                value = operator.add(*(each.meta["val"] if isinstance(each, Node) else each for each in (total, term)))
                with graph.inserting_before(node):
                    total = graph.call_function(operator.add, (total, term))
                total.meta["val"] = value
            node.replace_all_uses_with(total)
            graph.erase_node(node)
        elif node.target is torch.ops.aten.item.default and not node.users:
            graph.erase_node(node)


def inputs_of(module: GraphModule) -> list[Node]:
    return [node for node in module.graph.nodes if node.op == "placeholder"]


def results_of(module: GraphModule) -> list[Any]:
    return list(module.graph.output_node().args[0])  # type: ignore[arg-type]


def attribute(node: Node) -> Any:
    return operator.attrgetter(str(node.target))(node.graph.owning_module)


def is_dynamic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def is_scalar(node: Node) -> bool:
    return isinstance(node.meta.get("val"), (torch.SymInt, torch.SymFloat, torch.SymBool, int, float))


def is_mode_switch(node: Node) -> bool:
    """An engine needs none of these, since every node has its result's type."""
    return getattr(node.target, "__name__", "") in _MODE_SWITCHES


def name_of(node: Node) -> str:
    """Returns an operator's name as Go gives it, such as aten.add.Tensor."""
    target = node.target
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"higher_order.{target.name()}"
    return str(target) if isinstance(target, torch._ops.OpOverload) else f"{target.__module__}.{getattr(target, '__name__', target)}"


def within(node: Node) -> Iterator[Node]:
    """Yields a call, and those in its branches or its body."""
    yield node
    for operand in node.all_input_nodes:
        if operand.op == "get_attr" and isinstance(body := attribute(operand), GraphModule):
            for inner in body.graph.nodes:
                if inner.op == "call_function":
                    yield from within(inner)


def _arguments(node: Node) -> Iterator[tuple[torch.Argument, Any]]:
    if isinstance(node.target, torch._ops.OpOverload):
        for i, formal in enumerate(node.target._schema.arguments):
            yield formal, node.args[i] if i < len(node.args) else node.kwargs.get(formal.name, formal.default_value)


def draws(node: Node) -> bool:
    """Reports whether a node draws random numbers, which an engine would repeat in every call."""
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    return all(value or value is None for formal, value in _arguments(node) if formal.name in ("train", "training", "dropout", "dropout_p", "p"))


def written(node: Node) -> list[Node]:
    """Returns the operands that a node changes. The norms' schemas leave out their running statistics."""
    arguments = list(_arguments(node))
    trains = any(value for formal, value in arguments if formal.name in ("training", "use_input_stats"))
    changed = [value for formal, value in arguments if formal.alias_info and formal.alias_info.is_write or trains and formal.name.startswith("running_")]
    return [operand for operand in pytree.tree_leaves(changed) if isinstance(operand, Node)]


def changes_layout(node: Node) -> bool:
    return torch.Tag.inplace_view in getattr(node.target, "tags", ()) and node.target is not torch.ops.aten.detach_.default


def _storages(node: Node) -> set[int]:
    return {t.untyped_storage()._cdata for t in pytree.tree_leaves(node.meta.get("val")) if isinstance(t, torch.Tensor) and t.layout == torch.strided}


def viewed(node: Node) -> Node | None:
    """Returns the operand whose memory a node's result is in, if there is one."""
    if node.op != "call_function" or not node.all_input_nodes or changes_layout(node):
        return None
    first = node.all_input_nodes[0]
    if node.target is operator.getitem:
        return first if viewed(first) else None
    if not isinstance(node.target, torch._ops.OpOverload) or not (returns := node.target._schema.returns):
        return None
    if alias := returns[0].alias_info:
        if alias.is_write:
            return written(node)[0] if len(returns) == 1 else None
        if str(node.target.overloadpacket) not in _VIEW_OR_COPY:
            return first
    return first if _storages(node) & _storages(first) else None


def base_of(node: Node) -> Node:
    while operand := viewed(node):
        node = operand
    return node
