#!/usr/bin/env python3
"""Completes the cases in operators/*.txt that end in "=>", with what ONNX Runtime gives.
Where it lacks an operator, ONNX's reference evaluator serves. operators_test.go has the format."""
import pathlib
import re
from typing import Any

import numpy as np
import onnx
import onnx.reference
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


def tensor(text: str, seed: int) -> np.ndarray:
    [(dtype, sizes, values)] = re.findall(r"^=?(\w+)\[(.*)\](.*)$", text)
    shape = [int(size.strip("~")) for size in sizes.split(",") if size]
    if values:
        return np.array(values.split(), "f8").astype(dtype).reshape(shape)
    steps = (np.arange(int(np.prod(shape))) * 7 + seed * 5 + 3) % 23
    return ((steps - 11) / 8 if "float" in dtype else steps).astype(dtype).reshape(shape)


def attribute(text: str) -> Any:
    if text.startswith("["):
        return [attribute(item) for item in text[1:-1].split(",")]
    return int(text) if re.fullmatch(r"-?\d+", text) else float(text) if re.fullmatch(r"-?\d+\.\d+", text) else text


def evaluate(case: str) -> list[np.ndarray]:
    head, *operands = (part.strip() for part in case.split("|"))
    op, opset, *settings = head.split()
    attributes = {name: attribute(value) for name, value in (a.split("=") for a in settings)}
    outputs = [f"y{i}" for i in range(attributes.pop("outputs", 1))]
    values = {f"x{i}": tensor(text, i) for i, text in enumerate(operands) if text != "-"}
    domain, _, op = op.rpartition(".")
    node = helper.make_node(op, [f"x{i}" if text != "-" else "" for i, text in enumerate(operands)], outputs, domain=domain, **attributes)
    declared = [helper.make_tensor_value_info(name, numpy_helper.from_array(x).data_type, x.shape) for name, x in values.items()]
    graph = helper.make_graph([node], "case", declared, [onnx.ValueInfoProto(name=name) for name in outputs])
    opsets = [helper.make_opsetid("", int(opset)), helper.make_opsetid("com.microsoft", 1), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString())
    except Exception as refusal:  # noqa: BLE001 (ONNX Runtime's errors have no narrower base)
        print(f"{head}: using the reference evaluator: {refusal}")
        session = onnx.reference.ReferenceEvaluator(model)
    return session.run(None, values)


def spell(x: np.ndarray) -> str:
    return f"{x.dtype}[{','.join(map(str, x.shape))}]" + "".join(f" {float(v):.6g}" for v in x.flat)


for path in sorted(pathlib.Path(__file__).parent.glob("operators/*.txt")):
    lines = path.read_text().splitlines()
    for i, line in enumerate(lines):
        if line.endswith("=>"):
            lines[i] += " " + " | ".join(map(spell, evaluate(line[:-2])))
            path.write_text("\n".join(lines) + "\n")
