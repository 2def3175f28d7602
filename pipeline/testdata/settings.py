"""Writes cases.json to a folder: small models, each with one setting changed so that transformers answers otherwise.

The settings are those that transformers is seen to read, so an architecture's list cannot fall behind it.
"""

import contextlib
import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tokenizers
import transformers as tf
from peer import Case, Maker, classify, generate, images

ABSENT = object()
WORDS = list("abcdefghijklmnop")
TEXTS = [" ".join(WORDS[::-1] * 2 + WORDS[2:3]), "d e b"]
SIZES = {"vocab_size": len(WORDS), "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 8, "max_position_embeddings": 512}
YARN = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 128}
GUESSES = [True, False, 2, 0.5, [2], ["sliding_attention"] * 2]  # for a setting that the file does not have
# The target says where and in which precision a model is computed, and the caller how long a reply may be.
OURS = {"device", "dtype", "torch_dtype", "max_length", "max_new_tokens", "max_time"}


def others(value: Any) -> list[Any]:
    """Returns values to try in place of one."""
    if isinstance(value, bool):
        return [ABSENT, not value]
    if isinstance(value, (int, float)):
        return [ABSENT, None, 2 if isinstance(value, int) else 0.5]
    return [ABSENT, "relu", "basic", "linear"] if isinstance(value, str) else [ABSENT, None]


@contextlib.contextmanager
def reads() -> Iterator[set[str]]:
    """Collects the names that are asked of any model's config, whether or not it has them."""
    names: set[str] = set()
    plain = tf.PreTrainedConfig.__getattribute__

    def noting(config: Any, name: str) -> Any:
        if not name.startswith("_") and not callable(getattr(type(config), name, None)) and not hasattr(tf.PreTrainedConfig, name):
            names.add(name)
        return plain(config, name)

    with mock.patch.object(tf.PreTrainedConfig, "__getattribute__", noting):
        yield names


def vary(model: str, file: str, keys: Iterable[str], answer: Callable[[str], Case], inside: str = "") -> Iterator[Case]:
    """Yields a case for each change to a file, or to an object `inside` it, that transformers accepts and that has an effect."""
    base, usual = Path(model), answer(model)
    text = (base / file).read_text()
    present = {key: value for key, value in (json.loads(text)[inside] if inside else json.loads(text)).items() if value is not None}

    def attempt(keys: list[str], value: Any) -> Iterator[Case]:
        """Most settings have no effect, so many are changed at once, and then half of them if any has."""
        settings = json.loads(text)
        changed = settings[inside] if inside else settings
        for key in keys:
            changed[key] = value
            if value is ABSENT:
                del changed[key]
        folder = Path(tempfile.mkdtemp(dir=base.parent, prefix=f"{base.name}-{keys[0]}-{'absent' if value is ABSENT else str(value)[:5]}-"))
        for other in base.iterdir():
            (folder / other.name).write_bytes(json.dumps(settings).encode() if other.name == file else other.read_bytes())
        case = None
        with contextlib.suppress(Exception):
            case = answer(str(folder)) | {"Model": model}
        if case != usual and len(keys) > 1:
            yield from attempt(keys[::2], value)
            yield from attempt(keys[1::2], value)
        elif case and case != usual and "NaN" not in json.dumps(case):
            yield case | {"Model": str(folder), "MayBeRefused": True}

    yield usual
    wanted = sorted(set(keys) - OURS)
    for key in filter(present.__contains__, wanted):
        for value in others(present[key]):
            yield from attempt([key], value)
    for value in GUESSES:
        if missing := [key for key in wanted if key not in present]:
            yield from attempt(missing, value)


def vary_config(model: str, answer: Callable[[str], Case], known: set[str]) -> Iterator[Case]:
    with reads() as names:
        answer(model)
    yield from vary(model, "config.json", (names | {"problem_type", "num_labels"} | set(tf.AutoConfig.from_pretrained(model).attribute_map)) - known, answer)
    known |= names


def cases(folder: Path) -> Iterator[Case]:
    generation = tf.GenerationConfig().to_dict()
    make, pictures = Maker(folder), images(folder)[:1]
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(WORDS)}, "a"))
    words.pre_tokenizer, words.decoder = tokenizers.pre_tokenizers.Whitespace(), tokenizers.decoders.Fuse()
    words.add_special_tokens([WORDS[2]])  # which is tried as the end of a reply
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=words)

    def label(model: str) -> Case:
        return classify(model, TEXTS, tokenizer=tokenizer)

    def write(model: str) -> Case:
        return generate(model, TEXTS[:1], tokenizer=tokenizer)

    def see(model: str) -> Case:
        return classify(model, pictures, "image-classification")

    for family in "bert", "roberta", "xlm-roberta", "camembert", "distilbert", "mpnet", "gpt2", "llama", "mistral", "qwen2", "qwen3":
        config: Any = tf.AutoConfig.for_model(family, **SIZES, num_labels=3, pad_token_id=0, bos_token_id=None, eos_token_id=None)
        if hasattr(config, "rope_parameters"):
            config.rope_parameters, config.num_key_value_heads, config.head_dim = dict(YARN), 2, 8
        known: set[str] = set()
        labeller = make.save(family, tf.AutoModelForSequenceClassification, config, tokenizer)
        yield from vary_config(labeller, label, known)
        if family in ("gpt2", "llama", "mistral", "qwen2", "qwen3"):
            known |= set(generation)
            yield from vary_config(make.save(f"{family}-writer", tf.AutoModelForCausalLM, config, tokenizer), write, known)
    yield from vary(labeller, "config.json", tf.modeling_rope_utils.RopeParameters.__annotations__.keys() | {"truncate"}, label, "rope_parameters")
    yield from vary(str(folder / "llama-writer"), "generation_config.json", generation, write)
    older = make.save("older", tf.AutoModelForCausalLM, config, tokenizer)
    Path(older, "generation_config.json").unlink()
    yield from vary(older, "config.json", ["repetition_penalty", "no_repeat_ngram_size"], write)

    vit = tf.ViTConfig(hidden_size=16, num_hidden_layers=2, num_attention_heads=4, intermediate_size=8, image_size=32, patch_size=8, num_labels=3)
    resnet = tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], num_labels=3)
    for name, config in ("vit", vit), ("resnet", resnet):
        yield from vary_config(make.save(name, tf.AutoModelForImageClassification, config, tf.ViTImageProcessor(size=32)), see, set())
    for name in "ViT", "ConvNext", "DeiT", "Beit", "Bit", "CLIP":
        processor = getattr(tf, f"{name}ImageProcessor")(crop_size=96, size=112)
        yield from vary(make.save(name + "-pixels", tf.AutoModelForImageClassification, resnet, processor), "preprocessor_config.json", processor.valid_kwargs.__annotations__, see)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tf.logging.set_verbosity(tf.logging.CRITICAL)
    tf.logging.disable_progress_bar()
    out = Path(sys.argv[1])
    (out / "cases.json").write_text(json.dumps(list(cases(out))))
