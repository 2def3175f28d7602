"""Proposals for what most often goes wrong with no error: empty axes, junk in places that are masked, and sizes computed in floats."""
import numpy as np
import onnx
from graphs import Graph, Value
from proposals import FAR, axis_of, one, proposal, size_of, word


def float_size(g: Graph, x: Value, axis: int) -> Value:
    """Returns a size that an exact fraction would often put one off."""
    dtype = one(g, np.float32, np.float64)
    size = g.add("Cast", size_of(g, x, axis), to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    op, number = one(g, ("Mul", 0.7), ("Mul", 0.1), ("Mul", 1 / 3), ("Mul", 15 / 11), ("Div", 0.35), ("Div", 1.1), ("Div", 3))
    scaled = g.add(op, g.add("Mul", size, g.constant([one(g, 1, 10, 11, 30)], dtype)), g.constant([number], dtype))
    return g.add("Cast", g.add(word(g, "Floor Ceil Round Identity"), scaled), to=onnx.TensorProto.INT64)


@proposal
def size_in_floats(g: Graph) -> None:
    x = g.pick()
    axis = axis_of(g, x)
    size = float_size(g, x, axis)
    if one(g, True, False):
        g.add("ConstantOfShape", size)
    else:
        g.add("Slice", x, starts=[0], ends=g.add("Mod", size, g.constant([7])), axes=[axis])


@proposal
def range_in_floats(g: Graph) -> None:
    x = g.pick()
    limit = g.add("Cast", g.add("Gather", g.add("Shape", x), g.constant(axis_of(g, x))), to=onnx.TensorProto.FLOAT)
    g.add("Range", g.constant(0.0), limit, g.constant(one(g, 0.1, 0.35, 0.7, 1 / 3))).exact = False


@proposal
def resize_by_a_fraction(g: Graph) -> None:
    g.add("Resize", g.pick("f", [4]), scales=[1.0, 1.0, one(g, 0.7, 15 / 11, 1.1), one(g, 4 / 3, 0.9, 1.4)], mode="linear", coordinate_transformation_mode="asymmetric")


@proposal
def empty_axis(g: Graph) -> None:
    x = g.pick("f")
    axis = g.random.randrange(x.rank)
    rest = g.add("Slice", x, starts=[x.least(axis)], ends=[FAR], axes=[axis])  # it is empty at the least sizes
    match word(g, "join reduce reshape multiply"):
        case "join":
            g.add("Concat", g.add("Tanh", rest), x, axis=axis)
        case "reduce":
            g.add("Reduce" + word(g, "Sum Mean L1 SumSquare"), rest, axes=[axis], keepdims=one(g, 0, 1))
        case "reshape":
            g.add("Reshape", rest, g.add("Concat", g.constant([-1]), size_of(g, rest, -1), axis=0))
        case _:
            g.add("MatMul", g.add("Transpose", g.add("Flatten", rest, axis=axis + 1)), g.add("Flatten", rest, axis=axis + 1))


@proposal
def use_empty(g: Graph) -> None:
    g.add(word(g, "Relu Transpose Flatten Softmax Shape NonZero"), g.pick("f", exact=True, empty=True))


@proposal
def junk_behind_a_select(g: Graph) -> None:
    x = g.pick("f", exact=True)
    kept = g.add("Greater", x, g.constant(0, x.dtype))
    spoilt = g.add("Where", kept, x, g.junk(x), wild=True)
    g.add("Where", kept, g.add("Mul", spoilt, g.constant(0.5, x.dtype), wild=True), x)


@proposal
def junk_in_masked_keys(g: Graph) -> None:
    x = g.pick("f", [3, 4])
    keys = g.add("Pad", x, pads=[0] * (2 * x.rank - 2) + [2, 0], constant_value=g.junk(x), wild=True)
    values = g.add("Pad", x, pads=[0] * (2 * x.rank - 2) + [2, 0])
    turned = g.add("Transpose", keys, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2], wild=True)
    seen = g.add("Cast", g.add("Pad", g.add("Expand", g.constant([1.0]), size_of(g, x, -2)), pads=[0, 2]), to=onnx.TensorProto.BOOL)
    scores = g.add("Where", seen, g.add("MatMul", g.add("Tanh", x), turned, wild=True), g.constant(-np.inf), wild=True)
    g.add("MatMul", g.add("Softmax", scores, axis=-1), values)


@proposal
def junk_outside_the_windows(g: Graph) -> None:
    x = g.pick("f", [4])
    wide = g.add("Conv", x, g.weight(16, x.fixed(1), 1, 1))
    spoilt = g.add("Pad", wide, pads=[0, 0, 2, 2, 0, 0, 1, 0], constant_value=g.junk(x), wild=True)
    y = g.add("Conv", spoilt, g.weight(16, 16, 3, 3), wild=True)
    g.add("Slice", y, starts=[2, 2], ends=[-1, FAR], axes=[2, 3])
