"""Attention with other heads, lengths and masks, for cliffs.py --cases models.more_attention."""
from models.attention import attention
from models.operators import Case, case


def masked(length: int, head: int, mask: str, shape: tuple[int, ...]) -> Case:
    heads = (16384 // length, 2048 // head, length, head)
    return case(f"F.scaled_dot_product_attention(q, k, v, {mask})", True, q=heads, k=heads, v=heads, x=shape)


CASES = {
    "head_64": attention(600, False, 64),
    "causal_head_64": attention(4096, True, 64),
    "head_256": attention(1024, False, 256),
    "causal_head_256": attention(4096, True, 256),
    "short_causal_head_256": attention(600, True, 256),
    "padded": masked(512, 128, "x < 1", (32, 1, 1, 512)),
    "masked": masked(512, 64, "x < 1", (32, 1, 512, 512)),
    "biased": masked(1024, 64, "x", (1, 32, 1024, 1024)),
}
