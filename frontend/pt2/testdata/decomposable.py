"""Writes ../decomposable.txt: the operators that Trident lacks, and that run_decompositions() rewrites in ones that it has.

It tries the first sample of each operator in PyTorch's own test database, which needs expecttest."""

import re
import warnings
from pathlib import Path
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

HERE = Path(__file__).parent
TABLE = (HERE / "../../../docs/pytorch.md").read_text().split("| family | operators |")[1]
KNOWN = {"aten." + name for name in re.findall(r"`(\w+)`", TABLE)}


class Call(torch.nn.Module):
    def __init__(self, op: Any, sample: Any) -> None:
        super().__init__()
        self.call = lambda x: op(x, *sample.args, **sample.kwargs)

    def forward(self, x: Any) -> Any:
        return self.call(x)


def lacking(program: torch.export.ExportedProgram) -> set[str]:
    names = {str(node.target).rpartition(".")[0] for node in program.graph.nodes if isinstance(node.target, torch._ops.OpOverload)}
    return {name for name in names if not KNOWN & {name, name.removesuffix("_"), name.removesuffix("_copy")}}


warnings.simplefilter("ignore")
helped: set[str] = set()
for op in op_db:
    if "aten." + op.name.replace("nn.functional.", "").replace(".", "_") in KNOWN:
        continue
    try:
        sample = next(iter(op.sample_inputs("cpu", torch.float32)))
        program = torch.export.export(Call(op, sample), (sample.input,))
        if lacking(program) and not lacking(program.run_decompositions()):
            helped |= lacking(program)
    except Exception as refusal:  # noqa: BLE001 (an export fails in many ways)
        print(f"{op.name}: {type(refusal).__name__}")
(HERE.parent / "decomposable.txt").write_text("".join(f"{name}\n" for name in sorted(helped)))
