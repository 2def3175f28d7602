"""A decoder's step at several lengths of the past, for cpu_wide.py --models models.decoders."""
from models.quantized import llama

MODELS = {f"llama_past_{n}": llama(1, n) for n in (16, 512, 2048)}
