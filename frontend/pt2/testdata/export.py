"""Writes linear.pt2, the one file of the tests that comes from PyTorch itself."""

from pathlib import Path

import torch

linear = torch.nn.Linear(2, 2, bias=False)
linear.load_state_dict({"weight": torch.tensor([[1.0, 1.0], [1.0, -1.0]])})
model = torch.nn.Sequential(linear, torch.nn.ReLU(inplace=True)).eval()

batch = torch.export.Dim("batch", min=1, max=8)
program = torch.export.export(model, (torch.ones(4, 2),), dynamic_shapes=({0: batch},))
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)  # it holds local paths
torch.export.save(program, Path(__file__).with_name("linear.pt2"))
