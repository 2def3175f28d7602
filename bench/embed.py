"""Times the embedding of 1,000 texts of mixed lengths, from strings to vectors, beside sentence-transformers.

    go build -o embed ./bench/embed
    python bench/embed.py ./embed                   on the CPU, in fp32
    python bench/embed.py ./embed --device=cuda     on the GPU, in fp16

It needs no network: by default the model has the shape of all-MiniLM-L6-v2, with random weights and words.
"""

import argparse
import json
import random
import string
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer
from tokenizers import BertWordPieceTokenizer

LONGEST = 256
LINES = """the of and to in is was for that with as by on from at are this which be an or it has were not but one their also new first
after two other city time years during school between world state music people government river century history research water
company system language population however important development university unbelievably tokenizers 1984 3.5 (see) well-known, end."""
PROSE = LINES.split()


def write_model(folder: Path) -> None:
    rng = random.Random(0)
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *string.punctuation, *(w for w in PROSE if w.isalpha() and len(w) < 10)]
    pieces += [mark + c for c in string.ascii_lowercase + string.digits for mark in ("", "##")]
    pieces += [rng.choice(["", "##"]) + "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 7))) for _ in range(40_000)]
    vocabulary = {piece: i for i, piece in enumerate(list(dict.fromkeys(pieces))[:30522])}
    torch.manual_seed(0)
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    transformers.BertModel(config).save_pretrained(folder)
    BertWordPieceTokenizer(vocabulary).save(str(folder / "tokenizer.json"))
    modules = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")]
    files = {
        "modules.json": [{"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"} for i, (path, kind) in enumerate(modules)],
        "1_Pooling/config.json": {"word_embedding_dimension": 384, "pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": LONGEST},
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"},
    }
    (folder / "1_Pooling").mkdir()
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))


def make_texts() -> list[str]:
    """Most are a sentence or two, and a few are beyond the model's length."""
    rng = random.Random(1)
    return [" ".join(rng.choices(PROSE, k=1 + int(rng.lognormvariate(3.2, 0.9)))).capitalize() for _ in range(1000)]


def compare(binary: str, model: str, device: str, rounds: int) -> None:
    texts, target = make_texts(), "cuda -precision=fp16" if device == "cuda" else "cpu"
    ours = json.loads(subprocess.check_output([binary, f"-target={target}", f"-rounds={rounds}", model], input=json.dumps(texts).encode()))
    print(f"{len(texts)} texts, {ours['Tokens']} tokens, on {target}; the best of {rounds} rounds")
    print(f"{'trident':36} {min(ours['Rounds']):8.4f} s   first round {ours['Rounds'][0]:.4f} s, load and first embedding {ours['First']:.2f} s")
    peer = SentenceTransformer(model, device=device).to(torch.float16 if device == "cuda" else torch.float32)
    for batch in [32, 128, 256] if device == "cuda" else [32, 16]:  # its default first
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            theirs = peer.encode(texts, batch_size=batch).astype(np.float64)
            times.append(time.perf_counter() - start)
        vectors = np.array(ours["Vectors"])
        cosine = ((vectors * theirs).sum(1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(theirs, axis=1)).min()
        print(f"{f'sentence-transformers, batch {batch}':36} {min(times):8.4f} s   trident is {min(times) / min(ours['Rounds']):.2f}x, least cosine {cosine:.7f}")
        if not cosine >= (0.999 if device == "cuda" else 0.99999):
            raise SystemExit("the embeddings differ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--model", help="a folder or a name on the Hub, in place of the random model")
    parser.add_argument("--rounds", type=int, help="by default 3 on the CPU, and 7 on the GPU")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.model:
            write_model(Path(scratch))
        compare(str(Path(arguments.binary).resolve()), arguments.model or scratch, arguments.device, arguments.rounds or (7 if arguments.device == "cuda" else 3))
