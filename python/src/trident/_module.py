"""The modules that trident.compile, trident.dynamo.compile and trident.load return."""

import copy
import os
import struct
from collections.abc import Callable
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from . import _library
from ._compiled import Compiled, autocast_state
from ._engine import Engine
from ._errors import Error, ShapeError, UnsupportedError
from ._nodes import attribute, inputs_of, name_inputs, name_of, results_of, trace
from ._options import Options, parse
from ._partition import Partition


def _in_place(program: ExportedProgram) -> GraphModule:
    """Returns the program's graph with only the user's results. The others become writes."""
    graph = copy.deepcopy(program.graph)
    module, signature = GraphModule(program.graph_module, graph), program.graph_signature
    name_inputs(module, [spec.arg.name for spec in signature.input_specs])
    targets = {spec.target or node.name: node for spec, node in zip(signature.input_specs, inputs_of(module))}
    output, results = graph.output_node(), []
    for spec, result in zip(signature.output_specs, results_of(module)):
        if spec.kind == OutputKind.USER_OUTPUT:
            results.append(result)
        elif spec.target in targets:
            with graph.inserting_before(output):
                graph.call_function(torch.ops.aten.copy_.default, (targets[spec.target], result)).meta["val"] = targets[spec.target].meta["val"]
        else:
            raise UnsupportedError(f"the program has an output of the kind {spec.kind.name}\n  fix: compile it as torch.export.export gives it")
    output.args = (tuple(results),)
    module.recompile()
    return module


class _Weights:
    """Reads a model's present weights by their paths, since any of them, or of its layers, may be replaced."""

    def __init__(self, model: torch.nn.Module, program: ExportedProgram) -> None:
        self._model = model
        self.names = [str(spec.target) for spec in program.graph_signature.input_specs if spec.kind != InputKind.USER_INPUT]
        self._constants, self._has_entries = dict(program.constants), _library.builtins().has_entries
        self._find()

    def _find(self) -> tuple[Any, ...]:
        modules = dict(self._model.named_modules(remove_duplicate=False))
        entries: dict[tuple[int, str], Any] = {}  # all that leads from the model to a weight
        weights = []
        for name in self.names:
            path, _, key = name.rpartition(".")
            owner = modules.get(path)
            homes = [home for home in ((owner._parameters, owner._buffers, vars(owner)) if owner is not None else ()) if isinstance(home.get(key), torch.Tensor)]
            if not homes and name not in self._constants:
                raise Error(f"the model no longer has the weight {name!r}\n  fix: compile the changed model")
            weights.append(homes[0][key] if homes else self._constants[name])
            steps = [(homes[0], key)] if homes else []
            while homes and path:
                path, _, label = path.rpartition(".")
                steps.append((modules[path]._modules, label))
            entries |= {(id(home), key): home for home, key in steps}
        homes = list({id(home): home for home in entries.values()}.values())
        objects = [(home, key, value) for home in homes for key, value in home.items() if (id(home), key) in entries]
        words = [word for entry in objects for word in (*map(id, entry), 0)]
        self._found = bytearray(struct.pack(f"{len(words) + 2}Q", 0, *words, 0)), tuple(weights), objects
        return tuple(weights)

    def read(self) -> tuple[Any, ...]:
        words, weights, _objects = self._found  # which must outlive the test, whatever another thread does
        return weights if self._has_entries(words) else self._find()


@torch._disable_dynamo
def _untraced(run: Callable[..., Any], *arguments: Any) -> Any:
    """Keeps torch.compile, of a model that contains a compiled one, out of this package."""
    return run(*arguments)


class Module(torch.nn.Module):
    """A compiled model. It shares the model's parameters and buffers, under the same names."""

    def __init__(self, program: ExportedProgram, model: torch.nn.Module, options: Options) -> None:
        super().__init__()
        self.training = model.training
        self._parameters, self._buffers, self._modules = model._parameters, model._buffers, model._modules
        self._non_persistent_buffers_set = model._non_persistent_buffers_set
        self._trident = _Program(program, model, options)  # one name, which no layer is likely to have

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            return _untraced(self._trident.run, args, kwargs)
        return self._trident.run(args, kwargs)


class _Program:
    def __init__(self, program: ExportedProgram, model: torch.nn.Module, options: Options) -> None:
        self._graph, self._weights, self._options = _in_place(program), _Weights(model, program), options
        self._in_spec, self._out_spec = program.call_spec.in_spec, program.call_spec.out_spec
        self._keywords: list[str] = self._in_spec.child(1).context
        positional = self._in_spec.child(0)
        self._names = (program.module_call_graph[0].signature.forward_arg_names or [])[:positional.num_children]  # type: ignore[union-attr]
        self._single = self._out_spec.is_leaf()
        specs = [spec for spec in program.graph_signature.input_specs if spec.kind == InputKind.USER_INPUT]
        self._frozen = [(i, spec.arg) for i, spec in enumerate(specs) if isinstance(spec.arg, ConstantArgument)]
        self._tensors = [i for i, node in enumerate(inputs_of(self._graph)[len(self._weights.names):]) if isinstance(node.meta["val"], torch.Tensor)]
        plain = not self._keywords and all(child.is_leaf() for child in positional.children()) and len(self._tensors) == len(specs)
        self._plain = [torch.Tensor] * len(specs) if plain else None  # the types of arguments that need no flattening
        self._guards = program._guards_code
        self._by_autocast: dict[Any, Compiled] = {}
        self._own_autocast = autocast_state()
        self._last_weights = self._weights.read()
        self._check_sizes: Any = None
        if not self._compile(self._own_autocast).partition.whole:  # an engine for the whole graph checks the sizes itself
            self._check_sizes = getattr(program.module(), "_guards_fn", None)

    def __reduce__(self) -> str:
        raise Error("a compiled module cannot be copied or pickled\n  fix: use trident.save and trident.load")

    def _compile(self, autocast: Any) -> Compiled:
        graph = self._graph
        if autocast != self._own_autocast:
            if self._own_autocast:
                raise Error("the model was compiled under another autocast than this call's\n  fix: compile it outside autocast, and it serves any")
            graph = trace(graph, [node.meta["val"] for node in inputs_of(graph)])
        weights = dict(zip(inputs_of(graph), zip(self._weights.names, self._weights.read())))
        partition = Partition(graph, weights, self._options, exported=True, guards=self._guards)
        self._by_autocast[autocast] = compiled = Compiled(self._graph.forward, partition, self._options)
        return compiled

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        given = dict(zip(self._names + self._keywords, args)) | kwargs
        if len(given) == len(args) + len(kwargs) and given.keys() == {*self._names, *self._keywords}:
            args, kwargs = tuple(given[name] for name in self._names), {name: given[name] for name in self._keywords}
        flat, spec = pytree.tree_flatten((args, kwargs))
        if spec != self._in_spec or not all(isinstance(flat[i], torch.Tensor) for i in self._tensors):
            wanted = _sketch(self._in_spec, ["Tensor" if i in self._tensors else "_" for i in range(self._in_spec.num_leaves)])
            raise ShapeError(f"the model was compiled for the arguments {wanted}, and was called with {_sketch(spec, [type(a).__name__ for a in flat])}\n"
                             "  fix: pass tensors where the examples had them, or compile it with these arguments")
        for i, frozen in self._frozen:
            if isinstance(flat[i], torch.Tensor) or flat[i] != frozen.value:
                raise ShapeError(f"argument {frozen.name!r} was compiled in as {frozen.value!r}, and is now {flat[i]!r}\n  fix: compile the model with that value")
        return tuple(flat)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        flat = args if not kwargs and list(map(type, args)) == self._plain else self._flatten(args, kwargs)
        if self._check_sizes:
            try:
                self._check_sizes(*flat)
            except AssertionError as cause:
                raise ShapeError(f"{cause}\n  fix: pass sizes in the range that the model was compiled for") from None
        autocast, weights = autocast_state(), self._weights.read()
        compiled = self._by_autocast.get(autocast) or self._compile(autocast)
        results = compiled.call(weights + flat)
        self._last_weights = weights  # an engine goes with its weights, and those that replace them want it for a refit
        return results[0] if self._single else pytree.tree_unflatten(results, self._out_spec)

    def engine(self) -> Engine:
        partition = (self._by_autocast.get(autocast_state()) or self._compile(autocast_state())).partition
        if not partition.whole:
            names = ", ".join(dict.fromkeys(map(name_of, partition.refused)))
            raise UnsupportedError(f"an engine file holds a whole model, and this one leaves {names} to PyTorch\n  fix: write the model without that")
        weights = dict(zip(inputs_of(partition.source), self._weights.read()))
        return partition.pieces[0].engine_for([weights[node] if node in weights else attribute(node) for node in partition.whole[0].weights])


def _sketch(spec: pytree.TreeSpec, leaves: list[str]) -> str:
    return str(pytree.tree_unflatten(leaves, spec)).replace("'", "")


class Loaded(torch.nn.Module):
    """An engine from a file. It takes tensors in order or by name, and gives one, or a tuple of them."""

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        engine = self.engine
        if kwargs or len(args) != len(engine.inputs):
            if len(args) > len(engine.inputs) or set(kwargs) != set(engine.inputs[len(args):]):
                raise ShapeError(f"the engine takes {', '.join(engine.inputs)}, and was given {len(args)} arguments and the keywords {list(kwargs)}")
            args += tuple(kwargs[name] for name in engine.inputs[len(args):])
        if torch.is_grad_enabled() and torch._C._any_requires_grad(*args):
            raise Error("an input requires gradients, which a loaded engine cannot give\n  fix: detach it, or call the engine under torch.no_grad()")
        results = _untraced(engine.run, args) if is_dynamo_compiling() else engine.run(args)
        return results[0] if len(results) == 1 else tuple(results)

    def module(self) -> "Loaded":
        """Returns itself, for scripts that were written for the exported program that Torch-TensorRT loads."""
        return self


def save(module: torch.nn.Module, path: str | os.PathLike[str], *, inputs: Any = None, arg_inputs: Any = None, kwarg_inputs: Any = None) -> None:
    """Writes a module's engine, with its present weights, for `load`, Go and the trident command.

    The examples that Torch-TensorRT needs are not read.
    """
    if not isinstance(module, (Module, Loaded)):
        raise Error(f"a {type(module).__name__} has no engine to save\n  fix: save what trident.compile or trident.dynamo.compile returns")
    (module.engine if isinstance(module, Loaded) else module._trident.engine()).save(os.fspath(path))


def load(path: str | os.PathLike[str], **options: Any) -> Loaded:
    """Reads an engine, whatever wrote it. Any options replace its whole target."""
    return Loaded(Engine("load", Path=os.fspath(path), Settings=parse(options).target()))
