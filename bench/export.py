"""Writes the full-size models as cases: batch 1..32, with float64 references.
usage: export.py OUT_DIR [MODEL ...]    (default: qkv resnet50 vit bert; models/__init__.py has more)"""
import json
import pathlib
import sys
import warnings

import models
import onnx
import torch
from onnx import numpy_helper

warnings.filterwarnings("ignore")
for name in sys.argv[2:] or ["qkv", "resnet50", "vit", "bert"]:
    folder = pathlib.Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    net, sample = models.build(name)
    x = sample(4)
    torch.onnx.export(net, (x,), folder / "model.onnx", input_names=["x"], dynamic_axes={"x": {0: "batch"}}, opset_version=17, dynamo=False)
    rest = "".join(f"x{n}" for n in x.shape[1:])
    (folder / "case.json").write_text(json.dumps({"minShapes": f"x:1{rest}", "optShapes": f"x:4{rest}", "maxShapes": f"x:32{rest}"}))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    net = net.to(device, torch.float64)
    for k, batch in enumerate((1, 3, 4, 32)):
        x = sample(batch)
        with torch.no_grad():
            y = net((x.double() if x.is_floating_point() else x).to(device)).float().cpu()
        data = folder / f"test_data_set_{k}"
        data.mkdir(exist_ok=True)
        onnx.save_tensor(numpy_helper.from_array(x.numpy()), data / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(y.numpy()), data / "output_0.pb")
