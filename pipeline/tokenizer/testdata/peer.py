"""Writes to a folder some tokenizers, and what Hugging Face's library makes of seeded strings with each."""

import json
import random
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

PUBLISHED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
]
LINES = """the quick brown fox Don't WE'LL it's I'm unbelievably tokenization 12345 3.14 ½ Ⅻ ²³ café cafe\u0301 naïve Ångström İstanbul ǅ ß ẞ ſ ΟΔΟΣ ﬁn ｆｕｌｌ
привет Ёлка 你好世界 東京 こんにちは ｶﾞｷﾞ 한국어 \u1112\u1161\u11ab مرحبا שָׁלוֹם हिन्दी क़ ไทย Việt 😀 👩‍👩‍👧 👍🏽 🇫🇷 ❤️ 1️⃣ 🫠 … — “q” ... !!! ---- $5 a_b http://a.b/c?d=e
aaaaaaa hahahaha ▁ ## <s> </s> <mask> <unk> [MASK] [SEP] <|endoftext|> <|im_start|> <extra_id_3> <0x41> Added added wide a\u166db a\u1734b a\u1885b a\ua9bdb a\U000111c9b a\U0002ec96<"""
WORDS = LINES.split()
SPACES = [" "] * 12 + ["", "", "", "  ", "     ", "\t", "\n", "\r\n", "\n\n ", *"\u00a0\u2003\u3000\u200b\u200d\u2028\ufeff\u00ad\x00\x1c\x85\ufffd\x0b"]
BLOCKS = [(0x20, 0x7E), (0xA0, 0x24F), (0x300, 0x36F), (0x370, 0x6FF), (0x900, 0xEFF), (0x1100, 0x11FF), (0x1E00, 0x27FF), (0x3000, 0x33FF),
          (0x4E00, 0x9FFF), (0xAC00, 0xD7A3), (0xF900, 0xFFFF), (0x1D400, 0x1D7FF), (0x1F100, 0x1FAFF), (0x20000, 0x2FA1F)]
QWEN = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
POSSESSIVE = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"


def strings(count: int, seed: int) -> list[str]:
    rng = random.Random(seed)

    def word() -> str:
        kind = rng.random()
        if kind < 0.01:
            return rng.choice(WORDS) * 40
        if kind < 0.02:
            return "e" + "".join(chr(rng.randint(0x300, 0x36F)) for _ in range(40))
        if kind < 0.7:
            return rng.choice(WORDS)
        block = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 5)))

    return ["".join(rng.choice(SPACES) + word() for _ in range(rng.randint(0, 10)))[rng.randint(0, 1):] + rng.choice(SPACES) * rng.randint(0, 1) for _ in range(count)]


def train(model: Any, trainer: Any, **components: Any) -> Tokenizer:
    tokenizer = Tokenizer(model)
    for name, component in components.items():
        setattr(tokenizer, name, component)
    tokenizer.train_from_iterator(strings(400, 1), trainer)
    tokenizer.add_tokens([AddedToken("added", single_word=True), AddedToken("wide", lstrip=True, rstrip=True, normalized=False)])
    return tokenizer


def with_byte_tokens(tokenizer: Tokenizer) -> Tokenizer:
    spec = json.loads(tokenizer.to_str())
    vocabulary, spelled = spec["model"]["vocab"], [f"<0x{b:02X}>" for b in range(256)]
    for token in spelled:
        if isinstance(vocabulary, dict):
            vocabulary.setdefault(token, len(vocabulary))
        else:
            vocabulary.append([token, 0.0])
    spec["model"]["byte_fallback"] = True
    return Tokenizer.from_str(Tokenizer.from_str(json.dumps(spec)).to_str())  # which numbers the added tokens again


def trained() -> dict[str, Tokenizer]:
    """The layouts of models that are too large to fetch, and the components that no published one here has."""
    n, p, d = normalizers, pre_tokenizers, decoders
    common: dict[str, Any] = {"special_tokens": ["<unk>", "<s>", "</s>"], "show_progress": False}
    characters = trainers.BpeTrainer(vocab_size=1500, limit_alphabet=300, max_token_length=12, **common)
    octets = trainers.BpeTrainer(vocab_size=1500, initial_alphabet=p.ByteLevel.alphabet(), **common)
    start = processors.TemplateProcessing(single="<s> $A", pair="<s> $A <s>:1 $B:1", special_tokens=[("<s>", 1)])
    unspell = d.Sequence([d.Replace("▁", " "), d.ByteFallback(), d.Fuse(), d.Strip(" ", 1, 0)])

    def byte_level(pattern: str) -> Any:
        return p.Sequence([p.Split(Regex(pattern), "isolated"), p.ByteLevel(add_prefix_space=False, use_regex=False)])

    return {
        "llama2": with_byte_tokens(train(models.BPE(unk_token="<unk>", fuse_unk=True), characters, post_processor=start, decoder=unspell,
                                         normalizer=n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")]))),
        "mistral": with_byte_tokens(train(models.BPE(unk_token="<unk>", fuse_unk=True), characters, post_processor=start, decoder=unspell,
                                          pre_tokenizer=p.Metaspace(prepend_scheme="first", split=False))),
        "qwen": train(models.BPE(), octets, normalizer=n.NFC(), pre_tokenizer=byte_level(QWEN), decoder=d.ByteLevel()),
        "possessive": train(models.BPE(ignore_merges=True), octets, pre_tokenizer=byte_level(POSSESSIVE), decoder=d.ByteLevel(),
                            post_processor=processors.Sequence([processors.ByteLevel(), start])),
        "suffixed": train(models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"),
                          trainers.BpeTrainer(vocab_size=1500, limit_alphabet=300, end_of_word_suffix="</w>", **common), decoder=d.BPEDecoder(),
                          normalizer=n.Sequence([n.NFKD(), n.StripAccents(), n.Lowercase(), n.Strip()]), pre_tokenizer=p.Whitespace()),
        "unigram": with_byte_tokens(train(
            models.Unigram(), trainers.UnigramTrainer(vocab_size=2500, unk_token="<unk>", **common), decoder=d.Metaspace(),
            normalizer=n.Sequence([n.Nmt(), n.NFKC(), n.Replace(Regex(" {2,}"), " ")]),
            pre_tokenizer=p.Sequence([p.Metaspace(), p.Digits(), p.Punctuation("merged_with_previous")]))),
    }


def cases(tokenizer: Tokenizer, texts: list[str]) -> list[dict[str, Any]]:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    found: list[dict[str, Any]] = [{"Texts": [t], "IDs": i, "Decoded": back} for t, i, back in zip(texts, ids, tokenizer.decode_batch(ids))]
    for i in range(300):
        limit, cut_start = 6 + i % 40, i % 3 == 0
        tokenizer.enable_truncation(limit, direction="left" if cut_start else "right")
        given = texts[i:i + 1 + i % 2]
        encoding = tokenizer.encode(*given)
        found.append({"Texts": given, "Options": {"MaxTokens": limit, "CutStart": cut_start}, "IDs": encoding.ids, "Types": encoding.type_ids})
    return found


def main(folder: Path) -> None:
    files = {name.split("/")[1]: Path(hf_hub_download(name, "tokenizer.json")).read_text("utf-8") for name in PUBLISHED}
    files |= {name: tokenizer.to_str() for name, tokenizer in trained().items()}
    texts = strings(10_000, 0)
    for name, spec in files.items():
        (folder / name).mkdir()
        (folder / name / "tokenizer.json").write_text(spec, "utf-8")
        (folder / name / "cases.json").write_text(json.dumps(cases(Tokenizer.from_str(spec), texts)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
