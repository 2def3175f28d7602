"""Single operators at real sizes, for cliffs.py."""
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

Case = tuple[str, bool, Callable[[], dict[str, Any]], dict[str, tuple[int, ...]]]


def case(expression: str, half: bool = False, members: Callable[[], dict[str, Any]] = dict, **shapes: tuple[int, ...]) -> Case:
    """The expression reads its random inputs by their names, and its members from m."""
    return expression, half, members, shapes


def layer(make: Callable[[], nn.Module], shape: tuple[int, ...], half: bool = True) -> Case:
    return case("m.f(x)", half, lambda: {"f": make()}, x=shape)


def below(limit: int) -> str:
    """Indices that are known only in the call, made from the input i."""
    return f"((i.abs() * 1e6).long() % {limit})"


CASES = {
    "sum_of_all": case("x.square().sum()", x=(2 ** 24,)),
    "long_sum_of_equals": case("(x * 0 + 0.1).sum()", x=(2 ** 27,)),
    "global_pool": case("x.mean((2, 3))", x=(1, 32, 512, 512)),
    "argmax_of_logits": case("x.argmax(1)", x=(1, 152000)),
    "softmax_of_channels": case("x.softmax(1)", x=(4, 150, 128, 128)),
    "long_cumsum": case("x.abs().cumsum(1)", x=(2, 2 ** 20)),
    "sort": case("x.sort(descending=True)[0]", x=(8, 50000)),
    "top_k_of_experts": case("x.topk(4)[0]", x=(32768, 64)),
    "transpose": case("x.T + y", x=(4096, 4096), y=(4096, 4096)),
    "messages_summed": case(f"x.new_zeros(20000, 64).index_add(0, {below(20000)}, x)", x=(200000, 64), i=(200000,)),
    "rows_written": case("x.index_copy(0, m.at, y)", members=lambda: {"at": torch.randperm(8192)[:16]}, x=(8192, 1024), y=(16, 1024)),
    "masked_select": case("x[x > 1]", x=(2 ** 22,)),
    "histogram": case("x.histc(256, -4, 4)", x=(2 ** 20,)),
    "bilinear": case("F.interpolate(x, scale_factor=4.0, mode='bilinear')", x=(2, 21, 128, 128)),
    "antialias": case("F.interpolate(x, (224, 224), mode='bilinear', antialias=True)", x=(4, 3, 1080, 1920)),
    "grid_sample": case("F.grid_sample(x, y.tanh(), align_corners=False)", x=(8, 32, 100, 100), y=(8, 10000, 4, 2)),
    "group_norm": layer(lambda: nn.Sequential(nn.GroupNorm(32, 128), nn.SiLU()), (1, 128, 384, 384)),
    "adaptive_pool": case("F.adaptive_avg_pool2d(x, 6)", x=(4, 512, 65, 65)),
    "transposed_conv": layer(lambda: nn.ConvTranspose2d(256, 128, 4, 2, 1), (4, 256, 64, 64)),
    "large_depthwise": layer(lambda: nn.Conv2d(128, 128, 31, padding=15, groups=128), (4, 128, 56, 56)),
    "grouped_conv": layer(lambda: nn.Conv2d(256, 256, 3, padding=1, groups=8), (8, 256, 56, 56)),
    "conv_3d": layer(lambda: nn.Conv3d(32, 32, 3, padding=1), (1, 32, 48, 48, 48)),
    "many_small_products": case("x @ y", True, x=(16384, 16, 16), y=(16384, 16, 16)),
    "gram_matrix": case("x.T @ x", x=(2 ** 18, 32)),
    "distances": case("torch.cdist(x, y)", x=(2048, 128), y=(2048, 128)),
    "spectrogram": case("torch.stft(x, 1024, 256, window=m.w, return_complex=True).abs()", members=lambda: {"w": torch.hann_window(1024)}, x=(4, 160000)),
    "one_query_long_past": case("F.scaled_dot_product_attention(q, k, v, enable_gqa=True)", True, q=(1, 16, 1, 128), k=(1, 4, 32768, 128), v=(1, 4, 32768, 128)),
    "suppression": case("torchvision.ops.nms(torch.cat([x * 99, x * 99 + 30], 1), y, 0.5)", x=(5000, 2), y=(5000,)),
}
