"""Exports BERT to ONNX with both its batch and its length dynamic.

usage: export_any_length.py OUT.onnx
"""

import sys

import models
import torch


def main(out: str) -> None:
    net, sample = models.build("bert")
    torch.onnx.export(net, (sample(4),), out, input_names=["x"], dynamic_axes={"x": {0: "batch", 1: "length"}}, opset_version=17, dynamo=False)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
