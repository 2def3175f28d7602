"""Ways to extend a random graph: one function for each family of operators."""
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from graphs import Graph, Unsuitable, Value
from onnx import helper

PROPOSALS: list[Callable[[Graph], object]] = []
FAR = 2**63 - 1


def proposal(propose: Callable[[Graph], object]) -> Callable[[Graph], object]:
    PROPOSALS.append(propose)
    return propose


def one(g: Graph, *choices: Any) -> Any:
    return g.random.choice(choices)


def word(g: Graph, choices: str) -> str:
    return g.random.choice(choices.split())


def axis_of(g: Graph, x: Value) -> int:
    return g.random.randrange(-x.rank, x.rank)


def axes_of(g: Graph, x: Value) -> list[int]:
    return [axis - one(g, 0, x.rank) for axis in g.random.sample(range(x.rank), g.random.randint(1, x.rank))]


def ints(g: Graph, count: int, least: int, most: int) -> list[int]:
    return [g.random.randint(least, most) for _ in range(count)]


def size_of(g: Graph, x: Value, axis: int) -> Value:
    return g.add("Gather", g.add("Shape", x), g.constant([axis]))


def computed_size(g: Graph, x: Value, axis: int) -> Value:
    op, operand = one(g, ("Div", 2), ("Add", 1), ("Sub", 1), ("Mul", 2), ("Mod", 3), ("Min", 4), ("Max", 3), ("Mul", -1))
    return g.add(op, size_of(g, x, axis), g.constant([operand]))


def partner(g: Graph, x: Value) -> Value:
    """Returns a value of x's type that broadcasts with it."""
    for _ in range(4):
        y = g.pick(x.dtype.kind)
        if y.dtype == x.dtype and all(a.shape[-b.ndim:] == b.shape for a, b in zip(x.samples, y.samples)):
            return y if y is not x else g.add("Slice", x, starts=[-1], ends=[-FAR], axes=[axis_of(g, x)], steps=[-1])
    return g.constant(g.noise(one(g, [], [1], [x.fixed(-1)]), x.dtype))


def indices_into(g: Graph, x: Value, axis: int, *shape: int) -> Value:
    return g.constant(np.reshape(ints(g, int(np.prod(shape)), -x.least(axis), x.least(axis) - 1), shape), np.int64)


@proposal
def smooth(g: Graph) -> None:
    op = word(g, "Abs Neg Relu Sigmoid Tanh Erf Exp Sin Cos Atan Asinh Softplus Softsign HardSwish Mish Gelu Elu Selu Celu LeakyRelu HardSigmoid")
    g.add(op, g.pick("f"), alpha=one(g, None, None, 0.5), approximate=one(g, None, "tanh") if op == "Gelu" else None)


@proposal
def stepped(g: Graph) -> None:
    g.add(word(g, "Floor Ceil Round Sign Shrink ThresholdedRelu Hardmax"), g.pick("fi", exact=True))


@proposal
def arithmetic(g: Graph) -> None:
    x = g.pick("fi")
    g.add(word(g, "Add Sub Mul Min Max Sum Mean PRelu BitwiseAnd BitwiseXor"), x, partner(g, x))


@proposal
def divide(g: Graph) -> None:
    op = word(g, "Div Mod")
    x = g.pick("fi", exact=op == "Mod")
    g.add(op, x, g.constant(one(g, 2, 3, -3, -4), x.dtype), fmod=one(g, 0, 1) if op == "Mod" else None)


@proposal
def clip(g: Graph) -> None:
    x = g.pick("fi")
    g.add("Clip", x, min=one(g, None, g.constant(-1, x.dtype)), max=one(g, None, g.constant(1, x.dtype)))


@proposal
def select(g: Graph) -> None:
    x = g.pick("fi", exact=True)
    y = partner(g, x)
    if not y.exact:
        raise Unsuitable
    g.add("Where", g.add(word(g, "Less Greater Equal LessOrEqual GreaterOrEqual"), x, y), partner(g, x), x)


@proposal
def cast(g: Graph) -> None:
    g.add("Cast", g.pick(exact=True), to=one(g, onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64, onnx.TensorProto.BOOL))


@proposal
def reduce(g: Graph) -> None:
    op = "Reduce" + word(g, "Sum Mean Max Min L1 L2 SumSquare LogSumExp")
    x = g.pick("fi" if op in ("ReduceSum", "ReduceMax", "ReduceMin") else "f")
    g.add(op, x, axes=one(g, axes_of(g, x), [axis_of(g, x)], None), keepdims=one(g, 0, 1, None))


@proposal
def rank(g: Graph) -> None:
    x = g.pick("fi", exact=True)
    axis = axis_of(g, x)
    if one(g, True, False):
        g.add(word(g, "ArgMax ArgMin"), x, axis=axis, keepdims=one(g, 0, 1), select_last_index=one(g, None, 1))
    else:
        g.add("TopK", x, one(g, g.constant([x.least(axis)]), computed_size(g, x, axis)), outputs=2, axis=axis, largest=one(g, 0, 1))


@proposal
def accumulate(g: Graph) -> None:
    x = g.pick("fi")
    g.add("CumSum", x, axis=axis_of(g, x), exclusive=one(g, 0, 1), reverse=one(g, 0, 1))


@proposal
def softmax(g: Graph) -> None:
    x = g.pick("f")
    g.add(word(g, "Softmax LogSoftmax"), x, axis=one(g, axis_of(g, x), None))


@proposal
def normalize(g: Graph) -> None:
    x, op = g.pick("f", range(2, 6)), word(g, "Layer RMS Instance Batch")
    channels = x.fixed(-1 if op in ("Layer", "RMS") else 1)
    statistics = [g.weight(channels), g.constant(abs(g.noise([channels])))] if op == "Batch" else []
    g.add(op + "Normalization", x, g.weight(channels), *[g.weight(channels)] * (op != "RMS"), *statistics, epsilon=0.25)


@proposal
def transpose(g: Graph) -> None:
    x = g.pick()
    g.add("Transpose", x, perm=one(g, g.random.sample(range(x.rank), x.rank), None))


@proposal
def reshape(g: Graph) -> None:
    x = g.pick()
    kept = [size_of(g, x, axis) for axis in g.random.sample(range(x.rank), g.random.randrange(x.rank))]
    sizes = kept + [g.constant([-1])] + [g.constant([1])] * one(g, 0, 1)
    g.random.shuffle(sizes)
    g.add("Reshape", x, g.add("Concat", *sizes, axis=0))


@proposal
def regroup(g: Graph) -> None:
    x = g.pick()
    axis = g.random.randrange(x.rank)
    one(g, lambda: g.add("Flatten", x, axis=g.random.randint(-x.rank, x.rank)),
        lambda: g.add("Unsqueeze", x, axes=[axis_of(g, x)]),
        lambda: g.add("Squeeze", x, axes=[axis]),
        lambda: g.add("Reshape", x, shape=[0] * axis + [one(g, 2, x.fixed(axis)), -1]),
        lambda: g.add("DepthToSpace", x, blocksize=2, mode=word(g, "DCR CRD")),
        lambda: g.add("Trilu", x, k=g.random.randint(-2, 2), upper=one(g, 0, 1)))()


@proposal
def cut(g: Graph) -> None:
    x = g.pick()
    axis, step = axis_of(g, x), one(g, 1, 1, 2, 3, -1, -2)

    def bound(far: int) -> Any:
        return computed_size(g, x, axis) if g.random.random() < 0.3 else [one(g, far, g.random.randint(-6, 6))]

    g.add("Slice", x, starts=bound(0 if step > 0 else -1), ends=bound(FAR if step > 0 else -FAR), axes=[axis], steps=[step])


@proposal
def split(g: Graph) -> None:
    x = g.pick()
    axis = axis_of(g, x)
    first = g.add("Div", size_of(g, x, axis), g.constant([3]))
    g.add("Split", x, outputs=2, axis=axis, split=g.add("Concat", first, g.add("Sub", size_of(g, x, axis), first), axis=0))


@proposal
def join(g: Graph) -> None:
    x = g.pick()
    g.add("Concat", x, *[partner(g, x) for _ in range(one(g, 1, 2))], axis=axis_of(g, x))


@proposal
def repeat(g: Graph) -> None:
    x, y = g.pick(), g.pick()
    if one(g, True, False):
        g.add("Tile", x, repeats=ints(g, x.rank, 1, 2))
    else:
        g.add("Expand", x, g.add("Concat", size_of(g, y, axis_of(g, y)), g.constant([1] * x.rank), axis=0))


@proposal
def pad(g: Graph) -> None:
    x, mode = g.pick("fi"), word(g, "constant edge reflect wrap")
    if mode == "wrap" and g.opset < 19:
        raise Unsuitable
    pads = [g.random.randint(-(mode == "constant" and x.least(axis) > 2), min(2, x.least(axis) - (mode == "reflect"))) for axis in list(range(x.rank)) * 2]
    g.add("Pad", x, pads=pads, mode=mode, constant_value=one(g, None, g.constant(1, x.dtype)))


@proposal
def gather(g: Graph) -> None:
    x = g.pick()
    axis = axis_of(g, x)
    one(g, lambda: g.add("Gather", x, indices_into(g, x, axis, *ints(g, one(g, 0, 1, 2), 1, 3)), axis=axis),
        lambda: g.add("Gather", x, g.add("Mod", g.add("Cast", g.pick("i"), to=onnx.TensorProto.INT64), size_of(g, x, axis)), axis=axis),
        lambda: g.add("GatherElements", x, indices_into(g, x, axis, *[x.least(a) for a in range(x.rank)]), axis=axis),
        lambda: g.add("GatherND", x, indices_into(g, x, 0, 3, 1)))()


@proposal
def scatter(g: Graph) -> None:
    x = g.pick("fi")
    axis, reduction = axis_of(g, x), one(g, None, "add", "max" if g.opset >= 18 else "mul")
    shape = [x.least(a) for a in range(x.rank)]
    shape[axis] = 3 if reduction else 1  # without a reduction, repeated indices are undefined
    y = g.add("ScatterElements", x, indices_into(g, x, axis, *shape), g.constant(g.noise(shape, x.dtype)), axis=axis, reduction=reduction)
    y.exact = y.exact and reduction != "mul"


@proposal
def from_sizes(g: Graph) -> None:
    x = g.pick()
    stop = g.add("Squeeze", computed_size(g, x, axis_of(g, x)), axes=[0])
    one(g, lambda: g.add("Range", g.constant(one(g, 0, 1, -2)), stop, g.constant(one(g, 1, 2, -1))),
        lambda: g.add("ConstantOfShape", g.add("Shape", x), value=onnx.numpy_helper.from_array(np.array([0.5], np.float32))),
        lambda: g.add("Div", g.pick("f"), g.add("Cast", stop, to=onnx.TensorProto.FLOAT)))()


@proposal
def from_data(g: Graph) -> None:
    x = g.pick("fi", exact=True)
    mask = g.add("Greater", x, g.constant(-1, x.dtype))
    one(g, lambda: g.add("GatherND", x, g.add("Transpose", g.add("NonZero", mask))),
        lambda: g.add("Compress", x, g.add("Reshape", mask, shape=[-1])),
        lambda: g.add("Unique", x, outputs=4, sorted=one(g, 0, 1)))()


@proposal
def product(g: Graph) -> None:
    x, columns = g.pick("f"), one(g, 1, 5, 16)
    swapped = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    one(g, lambda: g.add("MatMul", x, g.weight(x.fixed(-1), *one(g, [columns], [columns], []))),
        lambda: g.add("MatMul", x, g.add("Transpose", partner(g, x), perm=swapped)),
        lambda: g.add("Gemm", x, g.weight(columns, x.fixed(0)), g.weight(columns), transA=1, transB=1, alpha=0.5, beta=2.0),
        lambda: g.add("Einsum", x, partner(g, x), equation=word(g, "...ij,...kj->...ik ...i,...i->... ...ij,...ik->...kj")))()


@proposal
def attend(g: Graph) -> None:
    x = g.pick("f", [3, 4])
    keys = g.add("Transpose", g.add("Tanh", x), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    g.add("MatMul", g.add("Softmax", g.add("Mul", g.add("MatMul", g.add("Sin", x), keys), g.constant(0.25)), axis=-1), x)


def window(g: Graph, x: Value) -> tuple[list[int], dict[str, Any]]:
    """Returns a kernel's shape and its settings, such that it fits the smallest input."""
    count = x.rank - 2
    kernel, dilations = ints(g, count, 1, 3), one(g, None, ints(g, count, 1, 2))
    pads = [g.random.randrange(size) for size in kernel * 2]
    if dilations is None and g.random.random() < 0.3:
        strides = [g.random.randint(1, size) for size in kernel]
        return kernel, {"strides": strides, "auto_pad": word(g, "SAME_UPPER SAME_LOWER")}
    if any((size - 1) * (dilations or [1] * count)[i] >= x.least(2 + i) for i, size in enumerate(kernel)):
        raise Unsuitable
    return kernel, {"strides": ints(g, count, 1, 3), "dilations": dilations, "pads": pads}


@proposal
def convolve(g: Graph) -> None:
    x = g.pick("f", [3, 4, 5])
    channels, (kernel, settings) = x.fixed(1), window(g, x)
    groups = one(g, 1, 1, channels, 2)
    filters = groups * one(g, 1, 2, 4)
    if g.random.random() < 0.7:
        g.add("Conv", x, g.weight(filters, channels // groups, *kernel), B=one(g, None, g.weight(filters)), group=groups, **settings)
    else:
        g.add("ConvTranspose", x, g.weight(channels, filters // groups, *kernel), B=one(g, None, g.weight(filters)), group=groups, **settings)


@proposal
def pool(g: Graph) -> None:
    x, op = g.pick("f", [3, 4, 5]), word(g, "MaxPool MaxPool AveragePool AveragePool LpPool GlobalAveragePool GlobalMaxPool")
    if op.startswith("Global"):
        g.add(op, x)
        return
    kernel, settings = window(g, x)
    ceil_mode, count_pads = one(g, None, 1) if "pads" in settings else None, one(g, 0, 1) if op == "AveragePool" else None
    if count_pads and (ceil_mode or g.opset >= 19):
        raise Unsuitable  # there ONNX Runtime 1.24 miscounts the padding, by the specification
    g.add(op, x, outputs=one(g, 1, 2) if op == "MaxPool" and x.exact else 1, kernel_shape=kernel, ceil_mode=ceil_mode, count_include_pad=count_pads, **settings)


@proposal
def resize(g: Graph) -> None:
    x = g.pick("f", [4])
    g.add("Resize", x, roi=g.constant([], np.float32), scales=[1.0, 1.0, one(g, 0.5, 2.0, 1.0), one(g, 0.5, 2.0, 4.0)], mode=word(g, "nearest linear cubic"),
          coordinate_transformation_mode=word(g, "half_pixel asymmetric pytorch_half_pixel"),
          nearest_mode=word(g, "floor ceil round_prefer_floor round_prefer_ceil"))


@proposal
def recur(g: Graph) -> None:
    x, (op, gates), direction = g.pick("f", [3]), one(g, ("RNN", 1), ("GRU", 3), ("LSTM", 4)), word(g, "forward reverse bidirectional")
    ways, hidden = 1 + (direction == "bidirectional"), 3
    g.add(op, x, g.weight(ways, gates * hidden, x.fixed(2)), g.weight(ways, gates * hidden, hidden), g.weight(ways, 2 * gates * hidden),
          outputs=2, hidden_size=hidden, direction=direction, linear_before_reset=one(g, 0, 1) if op == "GRU" else None)


@proposal
def fused_attention(g: Graph) -> None:
    x = g.pick("f", [4])
    keys = g.add("Sin", x)
    g.add("Attention", keys, keys, g.add("Tanh", x), is_causal=one(g, 0, 1), scale=one(g, None, 0.5))


@proposal
def positive(g: Graph) -> None:
    x = g.add("Add", g.add("Abs", g.pick("f")), g.constant(0.5))
    op = word(g, "Sqrt Log Reciprocal Pow ReduceLogSum LpNormalization")
    g.add(op, x, *[g.constant(one(g, 2.0, -0.5, 3))] * (op == "Pow"))


@proposal
def logic(g: Graph) -> None:
    x = g.pick("fi", exact=True)
    mask = g.add("Not", g.add("Less", x, g.constant(1, x.dtype)))
    g.add(word(g, "And Or Xor"), mask, partner(g, mask))


@proposal
def broadcast_at_run_time(g: Graph) -> None:
    """One operand's axis is 1 in some calls, and equal to the other's in the rest."""
    x = g.pick("fi")
    axis = axis_of(g, x)
    size = size_of(g, x, axis)
    length = g.add("Max", g.add("Mul", size, g.add("Mod", size, g.constant([2]))), g.constant([1]))
    g.add(word(g, "Add Sub Max"), x, g.add("Slice", x, starts=[0], ends=length, axes=[axis]))


@proposal
def quantize(g: Graph) -> None:
    scale, zero = g.constant(one(g, 0.25, 1 / 128)), g.constant(one(g, 0, 5), one(g, np.int8, np.uint8))
    g.add("DequantizeLinear", g.add("QuantizeLinear", g.pick("f", exact=True), scale, zero), scale, zero)


@proposal
def place(g: Graph) -> None:
    x = g.pick("fi")
    length = g.add("Max", g.add("Div", size_of(g, x, 0), g.constant([2])), g.constant([1]))  # at 0, ONNX Runtime writes no result
    one(g, lambda: g.add("ScatterND", x, indices_into(g, x, 0, 1, 1), g.add("Neg", g.add("Gather", x, g.constant([-1])))),
        lambda: g.add("OneHot", g.pick("i"), g.constant(20), g.constant([-1.0, 2.0]), axis=one(g, 0, 1, -1)),
        lambda: g.add("ReverseSequence", x, g.add("Expand", length, size_of(g, x, 1))))()


@proposal
def sample(g: Graph) -> None:
    x = g.pick("f", [4])
    sizes = g.add("Concat", size_of(g, x, 0), size_of(g, x, 1), computed_size(g, x, 3), g.constant([one(g, 1, 5)]), axis=0)
    grid = g.add("Expand", g.constant(g.noise([1, 3, 2, 2]) * 0.7), g.add("Concat", size_of(g, x, 0), g.constant([1, 1, 1]), axis=0))
    one(g, lambda: g.add("Resize", x, sizes=sizes, mode=word(g, "linear cubic"), coordinate_transformation_mode=word(g, "half_pixel align_corners asymmetric")),
        lambda: g.add("GridSample", x, grid, padding_mode=word(g, "zeros border"), align_corners=one(g, 0, 1)))()


def body(name: str, inputs: list[onnx.ValueInfoProto], outputs: list[str], *nodes: onnx.NodeProto) -> onnx.GraphProto:
    return helper.make_graph(nodes, name, inputs, [onnx.ValueInfoProto(name=output) for output in outputs])


@proposal
def branch(g: Graph) -> None:
    x, name = g.pick("f", exact=True), f"if{len(g.nodes)}"
    decider = one(g, lambda: g.add("Cast", g.add("Mod", size_of(g, x, axis_of(g, x)), g.constant([2])), to=onnx.TensorProto.BOOL),
                  lambda: g.add("Greater", g.add("ReduceSum", x, keepdims=0), g.constant(0.0)))()
    longer = body(name, [], [name + "a"], helper.make_node("Concat", [x.name, x.name], [name + "a"], axis=axis_of(g, x)))
    g.add("If", decider, captured=[x], then_branch=longer, else_branch=body(name, [], [name + "b"], helper.make_node("Sin", [x.name], [name + "b"])))


@proposal
def loop(g: Graph) -> None:
    x, name = g.pick("f"), f"loop{len(g.nodes)}"
    i, go, state, going, total, following, emitted = (name + part for part in ("i", "go", "state", "going", "total", "following", "emitted"))
    declared = [helper.make_tensor_value_info(i, onnx.TensorProto.INT64, []), helper.make_tensor_value_info(go, onnx.TensorProto.BOOL, []),
                helper.make_tensor_value_info(state, onnx.TensorProto.FLOAT, None)]
    step = body(name, declared, [going, following, emitted], helper.make_node("Identity", [go], [going]), helper.make_node("Add", [state, x.name], [total]),
                helper.make_node("Tanh", [total], [following]), helper.make_node("Neg", [total], [emitted]))
    g.add("Loop", g.add("Squeeze", size_of(g, x, axis_of(g, x)), axes=[0]), g.constant(True), x, captured=[x], outputs=2, body=step)
