#!/usr/bin/env python3
"""Prints a language model's perplexity on the start of a text, in PyTorch and under some targets."""
import argparse
import math
import pathlib
import subprocess
import tempfile

import numpy as np
import torch
import transformers

TARGETS = ["cpu", "cpu -weights=int8", "cpu -weights=int4", "cpu -weights=int4 -round_activations", "cpu -weights=int4 -weight_block=128"]


class Surprise(torch.nn.Module):
    """Gives the negative log-probability of each token but the first."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.net = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.net(input_ids=ids[:, :-1], use_cache=False).logits
        return -logits.log_softmax(-1).gather(2, ids[:, 1:, None])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trident")
    parser.add_argument("model", help="a name on the Hugging Face Hub, or a folder")
    parser.add_argument("text", type=pathlib.Path)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--windows", type=int, default=4, help="of 512 tokens each")
    args = parser.parse_args()
    tokens = transformers.AutoTokenizer.from_pretrained(args.model)(" ".join(args.text.read_text().split())).input_ids
    ids, model = torch.tensor(tokens[: args.windows * 513]).reshape(-1, 513), Surprise(args.model).eval()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        print(f"{math.exp(model(ids).mean()):8.3f}  PyTorch", flush=True)
        torch.export.save(torch.export.export(model, (ids,)), f"{folder}/model.pt2")
        np.save(f"{folder}/ids.npy", ids.numpy())
        for target in args.targets:
            command = [args.trident, "run", f"{folder}/model.pt2", f"{folder}/ids.npy", f"--target={target}", f"--out={folder}"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"{math.exp(np.load(f'{folder}/output_0.npy').mean()):8.3f}  {target}", flush=True)


if __name__ == "__main__":
    main()
