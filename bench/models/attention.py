"""Attention in fp16 over 16,384 tokens and 16 heads of 128, at each length, for cliffs.py --cases models.attention."""
from models.operators import Case, case


def attention(length: int, causal: bool, head: int = 128) -> Case:
    shape = (16384 // length, 2048 // head, length, head)
    return case(f"F.scaled_dot_product_attention(q, k, v, is_causal={causal})", True, q=shape, k=shape, v=shape)


CASES = {f"{'causal' if causal else 'full'}_{length}": attention(length, causal) for causal in (False, True) for length in (128, 256, 512, 1024, 2048, 8192)}
