"""Compiles the start of a vision transformer in Torch-TensorRT's three ways, on the GPU if there is one."""

import torch
import trident
from torch import nn


class QKV(nn.Module):
    """Puts a learnt token in front of the patches, projects to Q, K and V, and splits the 12 heads."""

    def __init__(self, width: int = 768) -> None:
        super().__init__()
        self.token, self.proj = nn.Parameter(torch.randn(1, 1, width)), nn.Linear(width, 3 * width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], dim=1)
        return self.proj(x).reshape(x.shape[0], x.shape[1], 3, 12, -1)


before = trident.stats()["compilations"]
device = "cuda" if torch.cuda.is_available() else "cpu"
model, x = QKV().eval().to(device), torch.randn(4, 196, 768, device=device)

torch._dynamo.mark_dynamic(x, 0, min=2, max=32)
jit = torch.compile(model, backend="trident")
a = jit(x)

batches = trident.Input(min_shape=(2, 196, 768), opt_shape=(4, 196, 768), max_shape=(32, 196, 768), dtype=torch.float32)
aot = trident.compile(model, inputs=batches)
b = aot(x)

bs = torch.export.Dim("bs", min=2, max=32)
exported = trident.dynamo.compile(torch.export.export(model, (x,), dynamic_shapes={"x": {0: bs}}), (x,))
c = exported(x)

assert torch.equal(a, b) and torch.equal(a, c)

with torch.no_grad():
    torch.testing.assert_close(a, model(x), atol=1e-4, rtol=1e-4)
for batch in (2, 7, 32):
    x = torch.randn(batch, 196, 768, device=device)
    a, b, c = jit(x), aot(x), exported(x)
    assert torch.equal(a, b) and torch.equal(a, c)
assert trident.stats()["compilations"] - before == 3
print(f"on {device}, each flow compiled once for batches of 2 to 32, and all three give the same bits")
