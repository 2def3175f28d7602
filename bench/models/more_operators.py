"""A second member of each family in models.operators, and the operators whose time must grow no faster than their job.

For cliffs.py --cases models.more_operators.
"""
import torch
from torch import nn

from models.operators import below, case, layer

CASES = {
    "column_sums": case("x.sum(0)", x=(2 ** 18, 48)),
    "long_sort": case("x.sort()[0]", x=(2 ** 22,)),
    "sums_of_short_rows": case("x.sum(1)", x=(2 ** 19, 30)),
    "argmax_of_channels": case("x.argmax(1)", x=(4, 150, 256, 256)),
    "softmax_of_logits": case("x.softmax(1)", x=(1, 152000)),
    "softmax_down": case("x.softmax(0)", x=(8192, 1024)),
    "log_softmax": case("x.log_softmax(1)", x=(2048, 32000)),
    "instance_norm": case("F.instance_norm(x)", x=(1, 32, 512, 512)),
    "median": case("x.median(1)[0]", x=(64, 100000)),
    "nearest_neighbours": case("x.topk(20)[0]", x=(32768, 1024)),
    "many_proposals": case("x.topk(5000)[0]", x=(4, 10 ** 6)),
    "top_k_of_logits": case("x.topk(50)[0]", x=(4, 152000)),
    "top_k_of_classes": case("x.topk(5)[0]", x=(8192, 1000)),
    "cumsum_down": case("x.abs().cumsum(0)", x=(4096, 512)),
    "few_targets": case(f"x.new_zeros(12, 16).index_add(0, {below(12)}, x.abs())", x=(500000, 16), i=(500000,)),
    "wide_messages": case(f"x.new_zeros(64, 32768).index_add(0, {below(64)}, x)", x=(1024, 32768), i=(1024,)),
    "largest_messages": case(f"x.new_zeros(20000, 64).scatter_reduce(0, {below(20000)}[:, None].expand(-1, 64), x, 'amax', include_self=False)", x=(200000, 64), i=(200000,)),
    "sums_along_rows": case(f"x.new_zeros(64, 1000).scatter_add(1, {below(1000)}, x)", x=(64, 50000), i=(64, 50000)),
    "searchsorted": case("torch.searchsorted(x.sort()[0], y)", x=(10 ** 5,), y=(10 ** 6,)),
    "searchsorted_10x": case("torch.searchsorted(x.sort()[0], y)", x=(10 ** 6,), y=(10 ** 7,)),
    "isin": case(f"torch.isin((x.abs() * 1e5).long(), {below(10 ** 5)}).float()", x=(10 ** 5,), i=(10 ** 4,)),
    "isin_10x": case(f"torch.isin((x.abs() * 1e6).long(), {below(10 ** 6)}).float()", x=(10 ** 6,), i=(10 ** 5,)),
    "bincount": case(f"{below(10 ** 4)}.bincount()", i=(10 ** 6,)),
    "bincount_10x": case(f"{below(10 ** 5)}.bincount()", i=(10 ** 7,)),
    "unique": case(f"{below(10 ** 4)}.unique()", i=(10 ** 6,)),
    "bags": case(f"F.embedding_bag({below(10 ** 5)}, x, m.at, mode='mean')", members=lambda: {"at": torch.arange(0, 40000, 20)}, x=(10 ** 5, 64), i=(40000,)),
    "bags_10x": case(f"F.embedding_bag({below(10 ** 5)}, x, m.at, mode='mean')", members=lambda: {"at": torch.arange(0, 400000, 20)}, x=(10 ** 5, 64), i=(400000,)),
    "one_bag": case(f"F.embedding_bag({below(10 ** 5)}, x.abs(), m.at, mode='sum')", members=lambda: {"at": torch.tensor([0])}, x=(10 ** 5, 64), i=(100000,)),
    "fold": case("F.fold(x, 64, 3, padding=1)", x=(2, 9 * 32, 64 * 64)),
    "fold_10x": case("F.fold(x, 200, 3, padding=1)", x=(2, 9 * 32, 200 * 200)),
    "wide_pool": case("F.max_pool2d(x, 13, 1, 6)", x=(2, 32, 128, 128)),
    "wide_pool_10x": case("F.avg_pool2d(x, 41, 1, 20)", x=(2, 32, 400, 400)),
    "fft": case("torch.fft.rfft(x).abs()", x=(16, 48000)),
    "fft_10x": case("torch.fft.rfft(x).abs()", x=(16, 480000)),
    "fft_of_images": case("torch.fft.fft2(x).abs()", x=(32, 256, 256)),
    "fft_of_a_prime": case("torch.fft.fft(x).abs()", x=(256, 4099)),
    "fft_convolution": case("torch.fft.irfft(torch.fft.rfft(x, 8192) * torch.fft.rfft(y, 8192))[..., :4096]", x=(4, 256, 4096), y=(256, 4096)),
    "fft_of_patches": case("torch.fft.irfft2(torch.fft.rfft2(x, dim=(1, 2)) * y, dim=(1, 2))", x=(32, 14, 14, 384), y=(14, 8, 384)),
    "dilated_depthwise": layer(lambda: nn.Conv1d(512, 512, 31, padding=30, dilation=2, groups=512), (8, 512, 1000)),
    "narrow_groups": layer(lambda: nn.Conv2d(432, 432, 3, 2, 1, groups=18), (16, 432, 28, 28)),
    "strided_3d": layer(lambda: nn.Conv3d(64, 128, (3, 5, 5), (1, 2, 2), (1, 2, 2)), (2, 64, 8, 56, 56)),
    "causal_attention": case("F.scaled_dot_product_attention(q, k, v, is_causal=True)", True, q=(2, 16, 8192, 128), k=(2, 16, 8192, 128), v=(2, 16, 8192, 128)),
    "full_attention": case("F.scaled_dot_product_attention(q, k, v)", True, q=(2, 16, 8192, 128), k=(2, 16, 8192, 128), v=(2, 16, 8192, 128)),
    "short_attention": case("F.scaled_dot_product_attention(q, k, v)", True, q=(64, 16, 256, 128), k=(64, 16, 256, 128), v=(64, 16, 256, 128)),
    "largest_head": case("F.scaled_dot_product_attention(q, k, v)", True, q=(1, 1, 4096, 512), k=(1, 1, 4096, 512), v=(1, 1, 4096, 512)),
    "gru": case("m.f(x)[0]", True, lambda: {"f": nn.GRU(128, 384, batch_first=True)}, x=(8, 300, 128)),
}
