"""Models for cpu_wide.py: quantized files as ONNX Runtime's tools write them, and operators at the sizes that people use.

Each entry of MODELS writes an ONNX file to a path, and returns the inputs' shapes. Any random inputs are valid for them.
"""
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
import torchvision
from onnx import helper, numpy_helper
from onnxruntime import quantization
from torch import nn

import models

logging.disable(logging.WARNING)
node = helper.make_node
Shapes = dict[str, tuple[int, ...]]
Writer = Callable[[str], Shapes]
Change = Callable[[str, Shapes], None]


def exported(make: Callable[[], nn.Module], **inputs: tuple[int, ...]) -> Writer:
    """Inputs are given by shape, and those named ids are integers. Only their first axis is dynamic."""
    def write(path: str) -> Shapes:
        torch.manual_seed(0)
        example = tuple(torch.randint(1, 99, s) if k == "ids" else torch.randn(s) for k, s in inputs.items())
        torch.onnx.export(make().eval(), example, path, input_names=list(inputs), dynamic_axes={k: {0: "n"} for k in inputs}, opset_version=17, dynamo=False)
        return inputs
    return write


def spelled(nodes: list[onnx.NodeProto], inputs: Shapes, outputs: list[str], opset: int = 20, **constants: object) -> Writer:
    def write(path: str) -> Shapes:
        ports = [helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, s) for k, s in inputs.items()]
        graph = helper.make_graph(nodes, "g", ports, [helper.make_empty_tensor_value_info(o) for o in outputs], [numpy_helper.from_array(np.asarray(v), k) for k, v in constants.items()])
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]), path)
        return inputs
    return write


def then(write: Writer, change: Change) -> Writer:
    def both(path: str) -> Shapes:
        inputs = write(path)
        change(path, inputs)
        return inputs
    return both


def dynamic_int8(**options: object) -> Change:
    return lambda path, _: quantization.quantize_dynamic(path, path, weight_type=quantization.QuantType.QInt8, **options)


def static_int8(**options: object) -> Change:
    def change(path: str, inputs: Shapes) -> None:
        class Samples(quantization.CalibrationDataReader):
            feeds = iter([{k: np.random.randint(1, 99, s) if k == "ids" else np.random.randn(*s).astype("f4") for k, s in inputs.items()}])

            def get_next(self) -> dict[str, Any] | None:
                return next(self.feeds, None)

        quantization.quantize_static(path, path, Samples(), activation_type=quantization.QuantType.QUInt8, per_channel=True, **options)
    return change


def four_bits(**options: object) -> Change:
    def change(path: str, _: object) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
        quantizer = MatMulNBitsQuantizer(onnx.load(path), accuracy_level=4, **options)
        quantizer.process()
        onnx.save(quantizer.model.model, path)
    return change


class Step(nn.Module):
    """New tokens through a Llama of SmolLM2-135M's layer size, given its past keys and values."""

    def __init__(self, layers: int, width: int = 576, heads: int = 9, kv_heads: int = 3, hidden: int = 1536) -> None:
        super().__init__()
        from transformers import LlamaConfig, LlamaForCausalLM
        self.net = LlamaForCausalLM(LlamaConfig(hidden_size=width, num_hidden_layers=layers, num_attention_heads=heads, num_key_value_heads=kv_heads, intermediate_size=hidden, vocab_size=16000))

    def forward(self, ids: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        from transformers import DynamicCache
        cache = DynamicCache()
        for i in range(len(past) // 2):
            cache.update(past[2 * i], past[2 * i + 1], i)
        result = self.net(input_ids=ids, past_key_values=cache, use_cache=True, logits_to_keep=1)
        return result.logits, *(t for layer in result.past_key_values.layers for t in (layer.keys, layer.values))


def llama(tokens: int, past: torch.Tensor, layers: int = 8, kv_heads: int = 3, **sizes: int) -> Writer:
    return exported(lambda: Step(layers, kv_heads=kv_heads, **sizes), ids=(1, tokens), **{f"past{i}": (1, kv_heads, past, 64) for i in range(2 * layers)})


def minilm(*shape: int) -> Writer:
    return exported(lambda: models.Bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536), ids=shape)


BOXES = [node("Sigmoid", ["raw"], ["unit"]), node("Mul", ["unit", "side"], ["at"]), node("Pow", ["unit", "eight"], ["rare"]), node("Mul", ["rare", "side"], ["size"]),
         node("Add", ["at", "size"], ["end"]), node("Concat", ["at", "end"], ["boxes"], axis=-1)]
SIZES: dict[str, Any] = {"side": np.float32(200), "eight": np.float32(8)}

MODELS = {
    "minilm_int8_short": then(minilm(1, 16), dynamic_int8()),
    "minilm_int8": then(minilm(1, 128), dynamic_int8()),
    "minilm_qdq": then(minilm(8, 128), static_int8(op_types_to_quantize=["MatMul"], extra_options={"MatMulConstBOnly": True})),
    "resnet18_qdq": then(exported(torchvision.models.resnet18, x=(1, 3, 224, 224)), static_int8()),
    "llama_step": llama(1, 1024),
    "llama_q4_step": then(llama(1, 256), four_bits(block_size=32, is_symmetric=True)),
    "llama_q4_prompt": then(llama(128, 1), four_bits(block_size=32, is_symmetric=True)),
    "causal_attention": spelled([node("Attention", list("qkv"), ["y"], is_causal=1)], {k: (1, 4, 4096, 64) for k in "qkv"}, ["y"], 23),
    "top_k": spelled([node("TopK", ["x", "k"], ["y", "i"])], {"x": (32, 152000)}, ["y", "i"], k=[50]),
    "stft": spelled([node("STFT", ["x", "hop", "window"], ["y"])], {"x": (1, 80000, 1)}, ["y"], hop=256, window=np.hanning(1024).astype("f4")),
    "suppression": spelled(BOXES + [node("Mul", ["s", "s"], ["scores"]), node("NonMaxSuppression", ["boxes", "scores", "most", "overlap", "least"], ["y"])],
                           {"raw": (1, 8400, 2), "s": (1, 80, 8400)}, ["y"], most=[100], overlap=np.array([0.5], "f4"), least=np.array([6], "f4"), **SIZES),
    "depth_multiplier": exported(lambda: nn.Conv2d(64, 256, 3, padding=1, groups=64), x=(2, 64, 56, 56)),
    "few_channels": exported(lambda: nn.Sequential(nn.Conv2d(8, 8, (3, 39), padding="same"), nn.ReLU(), nn.Conv2d(8, 1, 5, padding=2)), x=(1, 8, 172, 264)),
    "gru": exported(lambda: nn.GRU(161, 400, 2, batch_first=True), x=(1, 200, 161)),
}
