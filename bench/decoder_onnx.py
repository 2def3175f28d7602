"""Writes a decoder of Llama 3.2 1B's sizes as an fp16 ONNX file with a past, for bench/tokens. Its weights are random.

usage: decoder_onnx.py MODEL.onnx [WIDTH]
"""
import pathlib
import sys
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

path, width = pathlib.Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 2048
layers, head, heads, kv_heads, hidden, vocabulary = 16, 64, width // 64, width // 256, 4 * width, 128256 * width // 2048
random, nodes, weights = np.random.default_rng(0), list[onnx.NodeProto](), list[onnx.TensorProto]()


def constant(values: np.ndarray) -> str:
    weights.append(numpy_helper.from_array(values.astype("f2"), f"w{len(weights)}"))
    return weights[-1].name


def weight(*shape: int) -> str:
    return constant(np.resize(random.normal(0, 0.02, 100_003).astype("f2"), shape))  # drawing them all would take a minute


def op(kind: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
    nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes)}", *more], **attributes))
    return nodes[-1].output[0]


def norm(x: str) -> str:
    return op("RMSNormalization", x, constant(random.normal(1, 0.1, width)))


angles = np.arange(8192)[:, None] * 5e5 ** -(np.arange(0, head, 2) / head)
cos, sin, x = constant(np.cos(angles)), constant(np.sin(angles)), op("Gather", weight(vocabulary, width), "ids")
for i in range(layers):
    h = norm(x)
    q, k, v = (op("MatMul", h, weight(width, n * head)) for n in (heads, kv_heads, kv_heads))
    q, k = (op("RotaryEmbedding", t, cos, sin, "positions", num_heads=n) for t, n in ((q, heads), (k, kv_heads)))
    h = op("Attention", q, k, v, "", f"past.{i}.key", f"past.{i}.value", more=(f"present.{i}.key", f"present.{i}.value"), q_num_heads=heads, kv_num_heads=kv_heads)
    x = op("Add", x, op("MatMul", h, weight(width, width)))
    h = norm(x)
    gate, up = (op("MatMul", h, weight(width, hidden)) for _ in range(2))
    x = op("Add", x, op("MatMul", op("Mul", op("Mul", gate, op("Sigmoid", gate)), up), weight(hidden, width)))
logits = op("MatMul", norm(x), weight(width, vocabulary))

caches = [f"{i}.{part}" for i in range(layers) for part in ("key", "value")]
inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [1, 1]) for name in ("ids", "positions")]
inputs += [helper.make_tensor_value_info(f"past.{name}", onnx.TensorProto.FLOAT16, [1, kv_heads, "past", head]) for name in caches]
outputs = [helper.make_empty_tensor_value_info(name) for name in (logits, *(f"present.{name}" for name in caches))]
model = helper.make_model(helper.make_graph(nodes, "decoder", inputs, outputs), opset_imports=[helper.make_opsetid("", 23)])
while weights:  # protobuf copies no message above 2 GiB whole
    model.graph.initializer.append(weights.pop())
path.with_suffix(".data").unlink(missing_ok=True)  # saving appends to it
onnx.save(model, path, save_as_external_data=True, location=path.with_suffix(".data").name)
