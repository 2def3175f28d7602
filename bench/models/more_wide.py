"""Second members of the families in models.wide, for wide.py --models models.more_wide."""
import importlib
from collections.abc import Callable
from typing import Any

import torch
import torchvision.models as tv
from torch import nn
from torch.nn import functional as F

import models
from models import wide
from models.wide import Decoder, First, noise, pictures


class Batched(Decoder):
    """Decodes one token for each of several sequences, which stand at different positions."""

    def __init__(self, batch: int) -> None:
        super().__init__(capacity=2048)
        for layer in self.layers:
            layer.keys, layer.values = (torch.randn(batch, *layer.keys.shape[1:]) for _ in range(2))

    def forward(self, ids: torch.Tensor, positions: torch.Tensor) -> tuple[torch.Tensor]:
        x, cos, sin = self.embed(ids), self.cos[positions][:, None, None], self.sin[positions][:, None, None]
        visible = (torch.arange(2048, device=ids.device) <= positions[:, None])[:, None, None]
        for layer in self.layers:
            h, half = layer.before(x), layer.head // 2
            q, k, v = (f(h).unflatten(2, (-1, layer.head)).transpose(1, 2) for f in (layer.q, layer.k, layer.v))
            q, k = (t * cos + torch.cat([-t[..., half:], t[..., :half]], 3) * sin for t in (q, k))
            at = positions[:, None, None, None].expand_as(k)
            k, v = layer.keys.scatter_(2, at, k), layer.values.scatter_(2, at, v)
            x = x + layer.out(F.scaled_dot_product_attention(q, k, v, visible, enable_gqa=True).transpose(1, 2).flatten(2))
            h = layer.after(x)
            x = x + layer.down(F.silu(layer.gate(h)) * layer.up(h))
        return (F.linear(self.norm(x[:, -1]), self.embed.weight),)


def grouped(x: torch.Tensor, matrices: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    if x.dtype == torch.bfloat16:
        return F.grouped_mm(x, matrices, offs=ends)
    return torch.ops.transformers.grouped_mm_fallback(x, matrices, ends)


class Experts(nn.Module):
    """A mixture of experts in a residual stream, routed as transformers does it."""

    peer_type = torch.bfloat16  # the only one for which PyTorch has a grouped kernel

    def __init__(self, layers: int, count: int, chosen: int, width: int, hidden: int) -> None:
        super().__init__()
        importlib.import_module("transformers.integrations.moe")  # which registers the fallback
        self.count, self.chosen = count, chosen
        self.routers = nn.ModuleList(nn.Linear(width, count, bias=False) for _ in range(layers))
        self.ups = nn.ParameterList(torch.randn(count, 2 * hidden, width) / width ** 0.5 for _ in range(layers))
        self.downs = nn.ParameterList(torch.randn(count, width, hidden) / hidden ** 0.5 for _ in range(layers))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for router, up, down in zip(self.routers, self.ups, self.downs):
            h = F.rms_norm(x, x.shape[1:])
            shares, choices = router(h).softmax(1).topk(self.chosen)
            ascending, order = choices.flatten().sort()
            ends = torch.searchsorted(ascending, torch.arange(self.count, device=x.device), right=True, out_int32=True)
            gate, value = grouped(h[order // self.chosen], up.mT, ends).chunk(2, 1)
            results = grouped(F.silu(gate) * value, down.mT, ends) * shares.flatten()[order, None]
            back = torch.empty_like(order).index_put_((order,), torch.arange(order.shape[0], device=x.device))
            x = x + results[back].unflatten(0, (-1, self.chosen)).sum(1)
        return x


def transformer(name: str) -> nn.Module:
    return models.build(name)[0]


def from_transformers(family: str, kind: str = "Model", **config: Any) -> nn.Module:
    import transformers
    return First(getattr(transformers, family + kind)(getattr(transformers, family + "Config")(**config)))


def tokens(length: int) -> Callable[[int], tuple[torch.Tensor, ...]]:
    return lambda n: (models.tokens(length)(n),)


MODELS: dict[str, Any] = {
    "resnet50": (tv.resnet50, pictures, (1, 4, 32), [0]),
    "vit": (lambda: transformer("vit"), pictures, (1, 4, 32), [0]),
    "bert": (lambda: transformer("bert"), tokens(128), (1, 4, 32), [0]),
    "efficientnet": (tv.efficientnet_b0, pictures, (1, 32), [0]),
    "regnet": (tv.regnet_y_1_6gf, pictures, (1, 32), [0]),
    "shufflenet": (tv.shufflenet_v2_x1_0, pictures, (1, 32), [0]),
    "densenet": (tv.densenet121, pictures, (1, 32), [0]),
    "factored_video": (tv.video.r2plus1d_18, noise((3, 16, 112, 112)), (1, 8), [0]),
    "t5": (lambda: from_transformers("T5", "EncoderModel"), tokens(512), (1, 32), [0]),
    "beit": (lambda: from_transformers("Beit", image_size=384, use_relative_position_bias=True), noise((3, 384, 384)), (1, 16), [0]),
    "hubert": (lambda: from_transformers("Hubert"), noise((160000,)), (1, 8), [0]),
    "gemma": (lambda: from_transformers("Gemma", vocab_size=30000, hidden_size=1024, intermediate_size=4096, num_hidden_layers=4, num_attention_heads=8,
                                        num_key_value_heads=1, use_cache=False), tokens(2048), (1, 8), [0]),
    "experts": (lambda: Experts(2, 64, 8, 1024, 512), noise((1024,)), (1, 64, 4096), [0]),
    "gru": (lambda: First(nn.GRU(128, 384, 3, batch_first=True)), noise((300, 128)), (1, 64), [0]),
    "decode16": (lambda: Batched(16), lambda _: (torch.randint(2000, (16, 1)), torch.arange(16) * 64 + 544), (1,), []),
    "decode_narrow": (lambda: Decoder(2048, 24, 896, 14, 2, 64, 4864, 151936), wide.step, (1,), []),
}
