"""Writes cases.json to a folder: what transformers and sentence-transformers answer, with trained models or small random ones."""

import json
import random
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as tf
from PIL import Image, ImageFilter
from sentence_transformers import CrossEncoder, SentenceTransformer, models

Case = dict[str, Any]
SENTENCES = ["A cat sat on the mat.", "The café in Zürich opens at 7:30!", "I did not like this film at all.", "東京 is large 😀", "Emma is a novel by Jane Austen.",
             "What a wonderful, moving story"]
TEXTS = [*SENTENCES, "a", " ".join(random.Random(0).choices(SENTENCES, k=18))]
LONG = " ".join(SENTENCES * 20)
QUERY = "Who wrote Emma?"


def embed(model: str, texts: list[str], tested: str = "") -> Case:
    return {"Job": "embed", "Model": tested or model, "Inputs": texts, "Numbers": SentenceTransformer(model, device="cpu").encode(texts).tolist()}


def rerank(model: str) -> Case:
    scores = CrossEncoder(model, device="cpu").predict([(QUERY, text) for text in TEXTS])
    return {"Job": "rerank", "Model": model, "Query": QUERY, "Inputs": TEXTS, "Numbers": [scores.tolist()]}


def classify(model: str, inputs: list[str], kind: Any = "text-classification", tokenizer: Any = None) -> Case:
    answers = tf.pipeline(kind, model=model, tokenizer=tokenizer, device="cpu", top_k=3)(inputs)
    return {"Job": "classify", "Model": model, "Inputs": inputs, "Labels": [[{"Name": a["label"], "Score": a["score"]} for a in best] for best in answers]}


def generate(model: str, prompts: list[str], chat: bool = False, tokenizer: Any = None) -> Case:
    loader = tf.PreTrainedTokenizerFast if Path(model).is_dir() else tf.AutoTokenizer  # the latter puts Qwen's rules over a borrowed vocabulary
    tokenizer, network = tokenizer or loader.from_pretrained(model), tf.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    replies = []
    for prompt in prompts:
        turns = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt") if chat else tokenizer(prompt, return_tensors="pt")
        ids = network.generate(inputs["input_ids"], attention_mask=inputs["attention_mask"], max_new_tokens=24, do_sample=False)[0, inputs["input_ids"].shape[1]:].tolist()
        replies.append({"IDs": ids, "Text": tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)})
    return {"Job": "chat" if chat else "complete", "Model": model, "Inputs": prompts, "Replies": replies}


def images(folder: Path) -> list[str]:
    paths = []
    for i, (size, mode) in enumerate([((301, 233), "RGB"), ((97, 160), "RGBA"), ((640, 480), "L")]):
        coarse = np.random.default_rng(i).integers(0, 256, (6, 6, 4), dtype=np.uint8)
        paths.append(str(folder / f"{i}.png"))
        Image.fromarray(coarse).resize(size, Image.Resampling.NEAREST).filter(ImageFilter.BLUR).convert(mode).save(paths[-1])
    return paths


def trained(folder: Path) -> list[Case]:
    mini = "sentence-transformers/all-MiniLM-L6-v2"
    return [
        embed(mini, [*TEXTS, "", LONG]),
        embed(mini, TEXTS, "Xenova/all-MiniLM-L6-v2"),
        embed("sentence-transformers/all-mpnet-base-v2", TEXTS),
        rerank("cross-encoder/ms-marco-MiniLM-L6-v2"),
        classify("distilbert/distilbert-base-uncased-finetuned-sst-2-english", TEXTS),
        classify("microsoft/resnet-50", images(folder), "image-classification"),
        generate("openai-community/gpt2", ["Once upon a time", TEXTS[-1] * 2]),
        generate("HuggingFaceTB/SmolLM2-135M-Instruct", ["What is the capital of France?", "Write a poem about 東京."], chat=True),
    ]


def more_trained(folder: Path) -> list[Case]:
    names = ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "intfloat/e5-small-v2", "FacebookAI/roberta-base", "google-bert/bert-base-uncased"]
    return [*(embed(name, TEXTS) for name in names), classify("google/vit-base-patch16-224", images(folder), "image-classification"),
            generate("distilbert/distilgpt2", SENTENCES[:2])]


class Maker:
    """Saves small models whose every weight is random, so that none can be left out unnoticed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pieces = tf.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        self.octets = tf.AutoTokenizer.from_pretrained("FacebookAI/roberta-base")

    def save(self, name: str, kind: Any, config: Any, companion: Any, dtype: torch.dtype = torch.float32, shard: str = "1GB") -> str:
        torch.manual_seed(0)
        network = kind.from_config(config)
        for key, weight in network.state_dict().items():
            if weight.is_floating_point():
                weight.add_(torch.rand_like(weight) if "running_var" in key else torch.randn_like(weight) * (0.05 if weight.dim() == 4 else 0.2))
        network.to(dtype).save_pretrained(self.folder / name, max_shard_size=shard)
        companion.save_pretrained(self.folder / name)
        return str(self.folder / name)

    def text(self, name: str, kind: Any, family: str, dtype: torch.dtype = torch.float32, shard: str = "1GB", **settings: Any) -> str:
        tokenizer = self.pieces if family in ("bert", "mpnet", "electra", "distilbert") else self.octets
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48, "max_position_embeddings": 514}
        return self.save(name, kind, tf.AutoConfig.for_model(family, vocab_size=len(tokenizer), **sizes | settings), tokenizer, dtype, shard)


class Exported(torch.nn.Module):
    def __init__(self, network: Any, past: bool) -> None:
        super().__init__()
        self.network, self.past = network, past

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> Any:
        if not self.past:
            return self.network(input_ids=ids, attention_mask=mask, use_cache=False)[0]
        cache = tf.DynamicCache()
        cache.update(past[0], past[1], 0)
        return self.network(input_ids=ids, attention_mask=mask, past_key_values=cache).logits, cache.layers[0].keys, cache.layers[0].values


def as_onnx(case: Case, kind: Any, output: str, past: bool = False) -> Case:
    """Leaves a case's model only an ONNX file."""
    folder = Path(case["Model"])
    length, before = torch.export.Dim.DYNAMIC, [torch.zeros(1, 4, 3, 8) for _ in range(2 * past)]
    text = {1: length} if case["Job"] == "complete" else {0: length, 1: length}
    rows = 1 if case["Job"] == "complete" else 2
    inputs = (torch.ones(rows, 5, dtype=torch.int64), torch.ones(rows, 5 + 3 * past, dtype=torch.int64), *before)
    names = ["0.key", "0.value"] * past
    torch.onnx.export(Exported(kind.from_pretrained(folder, attn_implementation="eager"), past).eval(), inputs, folder / "model.onnx", verbose=False,
                      input_names=["input_ids", "attention_mask", *(f"past_key_values.{n}" for n in names)], output_names=[output, *(f"present.{n}" for n in names)],
                      dynamic_shapes=(text, text, *[({2: length}, {2: length})] * past))
    (folder / "model.safetensors").unlink()
    return case


def random_models(folder: Path) -> list[Case]:
    make, labeller, writer = Maker(folder), tf.AutoModelForSequenceClassification, tf.AutoModelForCausalLM
    prompts = [SENTENCES[0], TEXTS[-1] * 2]
    yarn = {"rope_type": "yarn", "rope_theta": 1000.0, "factor": 4.0, "original_max_position_embeddings": 128}
    llama3 = {"rope_type": "llama3", "rope_theta": 1000.0, "factor": 8.0, "original_max_position_embeddings": 64, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    decoders: list[tuple[str, dict[str, Any]]] = [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "tie_word_embeddings": False}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "rope_parameters": llama3, "num_key_value_heads": 1, "shard": "4MB"}),
        ("mistral", {"sliding_window": 5, "num_key_value_heads": 2, "rope_parameters": {"rope_type": "linear", "rope_theta": 100.0, "factor": 2.0}}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1, "num_key_value_heads": 2, "rope_parameters": yarn}),
        ("qwen3", {"head_dim": 16, "num_key_value_heads": 2, "dtype": torch.bfloat16}),
    ]
    cases = [generate(make.text(family, writer, family, **settings), prompts) for family, settings in decoders]
    cases += [
        embed(str(folder / "mistral"), TEXTS),
        classify(make.text("roberta", labeller, "roberta", num_labels=3), [*TEXTS, "a <pad> b"]),
        classify(make.text("mpnet", labeller, "mpnet", num_labels=3, problem_type="multi_label_classification"), TEXTS),
        classify(make.text("qwen3-labels", labeller, "qwen3", num_labels=3, num_key_value_heads=2), TEXTS),
        rerank(make.text("xlm-roberta", labeller, "xlm-roberta", num_labels=1, hidden_act="gelu_new")),
    ]
    every_pooling: Any = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    stages = [models.Transformer(make.text("bert", tf.AutoModel, "bert"), max_seq_length=20), models.Pooling(32, every_pooling), models.Dense(192, 8), models.Normalize()]
    SentenceTransformer(modules=stages, prompts={"query": "query: "}, default_prompt_name="query").save(str(folder / "pooled"), create_model_card=False)
    cases.append(embed(str(folder / "pooled"), TEXTS))

    vit = tf.ViTConfig(hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=48, image_size=32, patch_size=8, qkv_bias=False, num_labels=4)
    resnet = tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[2, 1], layer_type="basic", num_labels=4)
    crop = {"height": 32, "width": 32}
    for name, config, processor in [
        ("vit", vit, tf.ViTImageProcessor(size=32)),
        ("deit", vit, tf.DeiTImageProcessor(size={"height": 40, "width": 44}, crop_size=crop)),
        ("resnet", resnet, tf.ConvNextImageProcessor(size={"shortest_edge": 40})),
        ("bit", resnet, tf.BitImageProcessor(size={"shortest_edge": 36}, crop_size=crop)),
    ]:
        cases.append(classify(make.save(name, tf.AutoModelForImageClassification, config, processor), images(folder), "image-classification"))

    cases.append(as_onnx(classify(make.text("electra", labeller, "electra", num_labels=3, num_hidden_layers=1), TEXTS), labeller, "logits"))
    neox = generate(make.text("neox", writer, "gpt_neox", num_hidden_layers=1), prompts)
    cases.append(as_onnx(neox | {"Model": str(shutil.copytree(folder / "neox", folder / "neox-past"))}, writer, "logits", past=True))
    return [*cases, as_onnx(neox, writer, "logits")]


if __name__ == "__main__":
    out = Path(sys.argv[2])
    suite = {"trained": trained, "more": more_trained, "random": random_models}[sys.argv[1]]
    (out / "cases.json").write_text(json.dumps(suite(out)))
