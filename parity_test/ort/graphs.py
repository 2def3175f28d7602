"""Random ONNX graphs with dynamic shapes, and the values that ONNX Runtime gives them.

A graph grows a node at a time. A node stays only if ONNX Runtime runs it at every sampled shape, so a
proposal may be wrong as often as it likes."""
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)

OPSETS = [11, 12, 13, 14, 17, 18, 19, 21, 23]
MOST_ELEMENTS = 50_000
LARGEST_VALUE = 200
# These never round small dyadic fractions, so two implementations give them the same bits.
EXACT = {
    "Abs", "Add", "Cast", "Ceil", "Clip", "Compress", "Concat", "ConstantOfShape", "CumSum", "DepthToSpace", "Expand", "Flatten", "Floor",
    "Gather", "GatherElements", "GatherND", "Hardmax", "Max", "MaxPool", "Min", "Neg", "OneHot", "Pad", "Range", "ReduceMax", "ReduceMin",
    "ReduceSum", "Relu", "Reshape", "Round", "ScatterElements", "ScatterND", "Sign", "Slice", "SpaceToDepth", "Split", "Squeeze", "Sub",
    "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze", "Where",
}


class Unsuitable(Exception):
    """A proposal that makes no valid node."""


@dataclass(eq=False)
class Value:
    name: str
    samples: list[np.ndarray]  # one for each sampled shape
    exact: bool = True  # only such values feed a step function, whose result a rounding error could flip
    read: bool = False
    wild: bool = False  # it holds NaN or huge numbers, which only a mask may read

    @property
    def rank(self) -> int:
        return self.samples[0].ndim

    @property
    def dtype(self) -> np.dtype:
        return self.samples[0].dtype

    def least(self, axis: int) -> int:
        return min(sample.shape[axis] for sample in self.samples)

    def fixed(self, axis: int) -> int:
        if any(sample.shape[axis] != self.least(axis) for sample in self.samples):
            raise Unsuitable
        return self.least(axis)

    def declared(self, shape: Sequence[int | str] | None = None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), shape)


@dataclass
class Graph:
    random: random.Random
    opset: int
    points: list[dict[str, int]]  # the size of each dim: the least, the most, and some between
    inputs: dict[Value, Sequence[int | str]] = field(default_factory=dict)
    constants: list[Value] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    def noise(self, shape: Sequence[int], dtype: Any = np.float32) -> np.ndarray:
        steps = np.random.default_rng(self.random.getrandbits(32)).integers(-16, 17, shape)
        return np.asarray(steps / 8 if np.dtype(dtype).kind == "f" else steps, dtype)

    def input(self, shape: Sequence[int | str], dtype: Any) -> None:
        samples = [self.noise([point[size] if isinstance(size, str) else size for size in shape], dtype) for point in self.points]
        self.inputs[Value(f"x{len(self.inputs)}", samples)] = shape

    def junk(self, like: Value) -> Value:
        """Returns a scalar that must not reach any result."""
        value = self.constant(self.random.choice([np.nan, np.inf, -np.inf, 1e30, -3e38]), like.dtype)
        value.wild = True
        return value

    def constant(self, data: Any, dtype: Any = None) -> Value:
        array = np.asarray(data, dtype)
        if array.dtype == np.float64 and dtype is None:
            array = array.astype(np.float32 if array.size else np.int64)
        self.constants.append(Value(f"c{len(self.constants)}", [array] * len(self.points)))
        return self.constants[-1]

    def weight(self, *shape: int) -> Value:
        return self.constant(self.noise(shape) / 4)

    def pick(self, kinds: str = "fib", ranks: Sequence[int] = range(1, 6), exact: bool = False, empty: bool = False) -> Value:
        """Prefers recent values, which makes chains, but not always, which makes shared ones."""
        suitable = [v for v in [*self.inputs, *self.results]
                    if v.dtype.kind in kinds and v.rank in ranks and (v.exact or not exact) and not v.wild
                    and (empty or all(sample.size for sample in v.samples))]
        if not suitable:
            raise Unsuitable
        return suitable[max(self.random.randrange(len(suitable)) for _ in range(2))]

    def model(self, nodes: Sequence[onnx.NodeProto], inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> bytes:
        read = {name for node in nodes for name in node.input}
        weights = [numpy_helper.from_array(c.samples[0], c.name) for c in self.constants if c.name in read]
        graph = helper.make_graph(nodes, "random", inputs, outputs, weights)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)]).SerializeToString()

    def file(self, outputs: list[Value]) -> bytes:
        return self.model(self.nodes, [v.declared(shape) for v, shape in self.inputs.items()], [v.declared() for v in outputs])

    def add(self, op: str, *operands: Value, outputs: int = 1, captured: Sequence[Value] = (), wild: bool = False, **settings: Any) -> Value:
        """Adds a node. A setting becomes an attribute or an input, whichever it is in the graph's opset; None leaves it out.
        captured holds the values that its subgraphs read, and wild lets its results be NaN or huge."""
        if not onnx.defs.has(op, self.opset):
            raise Unsuitable
        schema = onnx.defs.get_schema(op, self.opset)
        settings = {name: setting for name, setting in settings.items() if setting is not None}
        arguments: list[Value | None] = list(operands)
        for formal in schema.inputs[len(operands):]:
            setting = settings.pop(formal.name, None)
            arguments.append(setting if setting is None or isinstance(setting, Value) else self.constant(setting))
        while arguments[-1] is None:
            arguments.pop()
        if any(name not in schema.attributes or isinstance(setting, Value) or setting == [] for name, setting in settings.items()):
            raise Unsuitable
        names = [f"v{len(self.results) + i}" for i in range(outputs)]
        node = helper.make_node(op, [a.name if a else "" for a in arguments], names, name=f"{op}_{names[0]}", **settings)
        given = [a for a in [*arguments, *captured] if a]
        for name, samples in zip(names, self.evaluate(node, [a for a in dict.fromkeys(given) if a not in self.constants], wild)):
            self.results.append(Value(name, samples, samples[0].dtype.kind != "f" or op in EXACT and all(a.exact for a in given), wild=wild))
        self.nodes.append(node)
        for a in given:
            a.read = True
        return self.results[-outputs]

    def accepts(self, propose: Callable[["Graph"], object]) -> bool:
        nodes, results, unread = len(self.nodes), len(self.results), [v for v in self.results if not v.read]
        try:
            propose(self)
        except Unsuitable:
            del self.nodes[nodes:], self.results[results:]
            for v in unread:
                v.read = False
            return False
        return True

    def evaluate(self, node: onnx.NodeProto, operands: list[Value], wild: bool) -> list[list[np.ndarray]]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 1
        model = self.model([node], [v.declared() for v in operands], [onnx.ValueInfoProto(name=name) for name in node.output])
        try:
            session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            runs = [session.run(None, {v.name: v.samples[i] for v in operands}) for i in range(len(self.points))]
        except Exception as refusal:  # its errors have no narrower base class
            raise Unsuitable from refusal
        results = [list(samples) for samples in zip(*runs)]
        for samples in results:
            if any(y.ndim != samples[0].ndim or y.size > MOST_ELEMENTS for y in samples):
                raise Unsuitable
            if not wild and any(y.dtype.kind == "f" and not np.all(abs(y) <= LARGEST_VALUE) for y in samples):
                raise Unsuitable
        return results


def generate(seed: int, proposals: Sequence[Callable[[Graph], object]]) -> Graph:
    r = random.Random(seed)
    least = {"n": 1, "h": r.randint(1, 5), "w": r.randint(1, 5)}
    most = {name: size + r.randint(3, 14) for name, size in least.items()}
    between = [{name: r.randint(least[name], most[name]) for name in least} for _ in range(2)]
    g = Graph(r, r.choice(OPSETS), [least, most, *between])
    g.input(["n", r.choice([4, 8]), "h", "w"], np.float32)
    g.input(["n", "w", r.choice([4, 6, 16])], np.float32)
    g.input(["h", "w"], r.choice([np.int32, np.int64]))
    for propose in r.choices(proposals, k=r.randint(5, 11)):
        for _ in range(10):  # or the operators that are hard to please, such as Conv, would be rare
            if g.accepts(propose):
                break
    return g
