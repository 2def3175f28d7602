"""Writes the files of this folder that come from PyTorch itself.

linear.pt2 is the example's model. operators.pt2 evaluates each line of
operators.txt, decomposed.pt2 is the same after run_decompositions(), and
expected.npz holds their inputs and PyTorch's outputs.
"""

import io
import json
import math
import zipfile
from pathlib import Path

import numpy as np
import torch
import torchvision  # type: ignore[import-untyped]
from torch import Tensor, nn

HERE = Path(__file__).parent
LINES = (HERE / "operators.txt").read_text().splitlines()
EXPRESSIONS = [line for line in LINES if line and not line.startswith("#")]


def write_through_views(x: Tensor) -> Tensor:
    y = x.clone()
    view, copy = y.transpose(1, 2), y.transpose(1, 2).flatten(1)
    view[:, 1] = 3
    copy.add_(1)
    y.view(-1, 5)[:, ::2] += 1
    torch.split(y, [1, 3], 1)[0].zero_()
    y.diagonal(1, 1, 2).neg_()
    return y + view.transpose(1, 2) + copy.view(y.shape)


def write_by_index(x: Tensor) -> Tensor:
    y, rows = x.clone(), x[:, :, 0] > 0
    y[y > 0.5] = 7
    y[:, [0, 2]] = x[:, :2]
    y[:, [1, 3], [0, 4]] += 2
    y[rows] = y[rows] * 2
    return y


def write_to_complex(x: Tensor) -> Tensor:
    z = torch.zeros_like(torch.fft.fft(x))
    pairs = torch.view_as_real(z)
    z[:, :2, 1:4] = torch.fft.rfft(x[:, 2:])
    z[:, 3] = x[:, 0]
    z.imag[:, 2] = 5
    z.mul_(1 + 2j)
    pairs[:, :, 0] += 1
    return pairs + z.real[..., None]


def without_gradients(x: Tensor) -> Tensor:
    with torch.no_grad():
        y = x.round()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        y = y @ y.mT
    return y.float()


class Operators(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight_norm = nn.utils.parametrizations.weight_norm(nn.Linear(7, 3))
        self.conv_same = nn.Conv2d(4, 2, (2, 3), padding="same", dilation=(1, 2))
        self.conv_transpose = nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, 2, dilation=2)
        self.conv_valid = nn.Conv2d(4, 2, 3, padding="valid")
        self.conv3d = nn.Conv3d(4, 2, (1, 2, 2))
        self.conv_channels_last = nn.Conv2d(4, 2, 3)
        weight = self.conv_channels_last.weight
        weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        self.gru_cell = nn.GRUCell(5, 3)
        self.lstm_cell = nn.LSTMCell(5, 3)
        self.rnn_cell = nn.RNNCell(5, 3)
        self.gru = nn.GRU(5, 3, 2, batch_first=True, bidirectional=True)
        self.rnn = nn.RNN(5, 3, nonlinearity="relu", bias=False, batch_first=True)
        self.lstm = nn.LSTM(5, 3, 2, batch_first=True)
        self.lstm_projected = nn.LSTM(5, 3, proj_size=2, batch_first=True)
        self.bag = nn.EmbeddingBag(2, 3, mode="max", padding_idx=0)
        self.register_buffer("rotation", torch.polar(torch.ones(4), torch.randn(4)))

    def forward(self, x: Tensor, image: Tensor) -> list[Tensor]:
        modules = {"F": nn.functional, "math": math, "torchvision": torchvision}
        names = globals() | modules | {"m": self, "x": x, "image": image}
        return [eval(expression, names) for expression in EXPRESSIONS]


def save(program: torch.export.ExportedProgram, name: str) -> None:
    """Saves a program compressed, and without stack traces or sample inputs."""
    saved = io.BytesIO()
    torch.export.save(program, saved)
    with (
        zipfile.ZipFile(saved) as source,
        zipfile.ZipFile(HERE / name, "w") as target,
    ):
        for member in source.namelist():
            data = source.read(member)
            if member.endswith("model.json"):
                tree = json.loads(data, object_hook=lambda o: without(o, "metadata"))
                data = json.dumps(tree).encode()
            if "sample_inputs" not in member:
                target.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 9)


def without(entries: dict[str, object], key: str) -> dict[str, object]:
    return {k: v for k, v in entries.items() if k != key}


def export_linear() -> None:
    linear = nn.Linear(2, 2, bias=False)
    linear.load_state_dict({"weight": torch.tensor([[1.0, 1.0], [1.0, -1.0]])})
    model = nn.Sequential(linear, nn.ReLU(inplace=True)).eval()
    shapes = ({0: torch.export.Dim("batch", min=1, max=8)},)
    program = torch.export.export(model, (torch.ones(4, 2),), dynamic_shapes=shapes)
    save(program, "linear.pt2")


def export_operators() -> None:
    torch.manual_seed(0)
    model = Operators().eval()
    x, image = torch.randn(3, 4, 5), torch.randn(3, 4, 6, 7)
    with torch.no_grad():
        outputs = {f"output_{i}": y for i, y in enumerate(model(x, image))}
    tensors = outputs | {"x": x, "image": image}
    arrays = {name: t.numpy(force=True) for name, t in tensors.items()}
    np.savez_compressed(HERE / "expected.npz", allow_pickle=False, **arrays)

    examples = (torch.randn(6, 4, 5), torch.randn(6, 4, 6, 7))  # another batch size
    batch = {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(model, examples, dynamic_shapes=(batch, batch))
    save(program, "operators.pt2")
    save(program.run_decompositions(), "decomposed.pt2")


if __name__ == "__main__":
    export_linear()
    export_operators()
