"""Writes the manual's model, which has random weights, and inputs for it, into the working folder."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.scores = nn.Linear(128, 16), nn.Linear(16, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.scores(self.hidden(x).relu()).softmax(-1)


torch.manual_seed(0)
model, example = Classifier().eval(), torch.randn(4, 128)
np.save("x.npy", example.numpy())
row = [round(value, 1) for value in example[0].tolist()]
Path("request.json").write_text(json.dumps({"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 128], "data": row}]}) + "\n")

torch.onnx.export(model, (example,), "model.onnx", input_names=["x"], output_names=["y"], dynamic_axes={"x": {0: "batch"}}, dynamo=False)

batch = torch.export.Dim("batch", min=1, max=32)
program = torch.export.export(model, (example,), dynamic_shapes=({0: batch},))
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)  # optional: it holds the paths of your files
torch.export.save(program, "model.pt2")
