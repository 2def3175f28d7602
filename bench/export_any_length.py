"""Exports the peers' BERT to ONNX with both its batch and its length dynamic.

usage: export_any_length.py PEERS OUT.onnx
"""

import importlib
import sys

import torch


def main(peers: str, out: str) -> None:
    sys.path.insert(0, peers)
    net, sample = importlib.import_module("models").build("bert")
    torch.onnx.export(net, (sample(4),), out, input_names=["x"], dynamic_axes={"x": {0: "batch", 1: "length"}}, opset_version=17, dynamo=False)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
