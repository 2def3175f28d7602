"""The headline models, with seeded random weights."""
from collections.abc import Callable

import torch
from torch import nn

Sampler = Callable[[int], torch.Tensor]


class ClassTokenQKV(nn.Module):
    """Prepends a learnt token, projects to Q, K and V, and splits the heads."""

    def __init__(self, width: int = 768, heads: int = 12) -> None:
        super().__init__()
        self.heads = heads
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.proj = nn.Linear(width, 3 * width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        n = x.shape[0]
        y = self.proj(torch.cat([self.token.expand(n, -1, -1), x], 1))
        return y.reshape(n, y.shape[1], 3, self.heads, -1)


class Bert(nn.Module):
    """With masked set, token 0 is padding."""

    def __init__(self, masked: bool = False, **config: int) -> None:
        super().__init__()
        from transformers import BertConfig, BertModel
        self.masked, self.net = masked, BertModel(BertConfig(**config), add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.net(input_ids=ids, attention_mask=(ids != 0).long() if self.masked else None).last_hidden_state


def pictures(batch: int) -> torch.Tensor:
    """Noise over coarse blobs, so that one picture's features differ from another's."""
    blobs = nn.functional.interpolate(torch.randn(batch, 3, 4, 4), size=224, mode="bilinear")
    return blobs + 0.5 * torch.randn(batch, 3, 224, 224)


def tokens(length: int, padded: bool = False) -> Sampler:
    def sample(batch: int) -> torch.Tensor:
        ids = torch.randint(1, 30000, (batch, length))
        return ids * (torch.arange(length) < torch.randint(8, length + 1, (batch, 1))) if padded else ids
    return sample


@torch.no_grad()
def roughen(net: nn.Module, sample: Sampler) -> nn.Module:
    """Fresh modules hold zeros and ones that would hide a dropped bias, and norms that flatten every input."""
    for name, p in net.named_parameters():
        if p.dim() == 1 or not p.any():
            p.add_(0.05 * torch.randn_like(p))
        if name.endswith("bn3.weight"):
            p.mul_(0.2)  # small residual branches, as after training
    norms = [m for m in net.eval().modules() if isinstance(m, nn.BatchNorm2d)]
    for m in norms:
        m.train().momentum = 1.0
    if norms:
        net(sample(16))
    return net.eval()


def build(name: str) -> tuple[nn.Module, Sampler]:
    """Returns the model and a function from batch size to a random input."""
    import torchvision.models as tv
    small = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    known: dict[str, tuple[Callable[[], nn.Module], Sampler]] = {
        "qkv": (ClassTokenQKV, lambda batch: torch.randn(batch, 196, 768)),
        "resnet50": (tv.resnet50, pictures),
        "vit": (tv.vit_b_16, pictures),
        "bert": (Bert, tokens(128)),
        "bert_masked": (lambda: Bert(masked=True), tokens(128, padded=True)),
        "mobilenet": (tv.mobilenet_v3_large, pictures),
        "encoder16": (lambda: Bert(masked=True, **small), tokens(16, padded=True)),
        "encoder128": (lambda: Bert(masked=True, **small), tokens(128, padded=True)),
    }
    make, sample = known[name]
    torch.manual_seed(0)
    return roughen(make(), sample), sample
