"""Times BERT and ResNet-50 in half precision through torch.compile, with Trident and with mode="reduce-overhead".

usage: torch_compile.py [--gate FILE] [bert|resnet50][:BATCH]...

A call's latency includes waiting for its result. Back to back, nothing waits until the last call. With --gate,
it compiles, makes FILE.ready, and times once FILE exists, so that several can compile at once and be timed in turn.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE = torch.float16 if DEVICE == "cuda" else torch.float32
Call = Callable[[], torch.Tensor]


def make(name: str, batch: int) -> tuple[torch.nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        if name == "bert":
            from transformers import BertConfig, BertModel

            return BertModel(BertConfig()).eval().to(DTYPE), torch.randint(0, 30000, (batch, 128))
        from torchvision.models import resnet50

        # Channels-last is the layout that the peer is fastest in.
        return resnet50().eval().to(DTYPE, memory_format=torch.channels_last), torch.randn(batch, 3, 224, 224, dtype=DTYPE)


def first(result: Any) -> torch.Tensor:
    return result if isinstance(result, torch.Tensor) else result[0]


def wait() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def microseconds(call: Call, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    wait()
    return (time.perf_counter() - start) / calls * 1e6


def prepare(name: str, batch: int) -> dict[str, Call]:
    """Returns the contenders that compile, warmed up, after printing how far each is from float32."""
    model, x = make(name, batch)
    want = first(copy.deepcopy(model).float()(x.float() if x.is_floating_point() else x))
    compilers: dict[str, Callable[[torch.nn.Module], Any]] = {
        'backend="trident"': lambda m: torch.compile(m, backend="trident", dynamic=False, options={"require_full_compilation": True}),
        'mode="reduce-overhead"': lambda m: torch.compile(m, mode="reduce-overhead", dynamic=False),
    }
    calls: dict[str, Call] = {}
    for label, compiler in compilers.items():
        start = time.perf_counter()
        try:
            compiled = compiler(copy.deepcopy(model))
            for _ in range(5):
                error = ((first(compiled(x)).float() - want).abs().max() / want.abs().max()).item()
        except Exception as failure:  # noqa: BLE001  the other is still worth timing
            print(f"{name}:{batch} {label} failed: {failure!r:.1500}", flush=True)
            continue
        print(f"{name}:{batch} {label}: ready in {time.perf_counter() - start:.1f} s, relative error {error:.1e}", flush=True)
        calls[label] = lambda compiled=compiled: compiled(x)  # type: ignore[misc]
    return calls


def compare(case: str, calls: dict[str, Call]) -> None:
    latencies: dict[str, list[float]] = {label: [] for label in calls}
    paces: dict[str, list[float]] = {label: [] for label in calls}
    count = 20 if DEVICE == "cuda" else 1
    for _ in range(5):  # in turns, so that a drift of the clocks falls on all alike
        for label, call in calls.items():
            latencies[label] += [microseconds(call, 1) for _ in range(count)]
            paces[label].append(microseconds(call, count))
    medians = {label: (statistics.median(latencies[label]), statistics.median(paces[label])) for label in calls}
    peer = medians.get('mode="reduce-overhead"', (float("nan"),) * 2)
    for label, (latency, pace) in medians.items():
        print(f"{case:12} {label:23} latency {latency:7.0f} µs ({peer[0] / latency:.2f}x)   back to back {pace:7.0f} µs ({peer[1] / pace:.2f}x)", flush=True)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gate", type=Path)
    parser.add_argument("cases", nargs="*", default=["bert:1", "bert:32", "resnet50:1", "resnet50:32"])
    arguments = parser.parse_args()
    prepared = {case: prepare(case.partition(":")[0], int(case.partition(":")[2] or 1)) for case in arguments.cases}
    if arguments.gate:
        Path(f"{arguments.gate}.ready").touch()
        while not arguments.gate.exists():
            time.sleep(0.05)
    for case, calls in prepared.items():
        compare(case, calls)


main()
