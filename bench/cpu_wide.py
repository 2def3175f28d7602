"""Times Trident beside ONNX Runtime on the CPU, on all cores, over quantized models and operators at real sizes.

A time is the median of one call, and the better of two turns. Memory is the peak resident size of a process that loads the
ONNX file and runs it, less the Python interpreter's for the peer. The error is |ours - peer's| / |peer's| on the first output.
"""
import argparse
import importlib
import json
import multiprocessing
import os
import pathlib
import re
import statistics
import subprocess
import time
import warnings


def write(module: str, name: str, folder: pathlib.Path) -> None:
    warnings.filterwarnings("ignore")
    shapes = importlib.import_module(module).MODELS[name](str(folder / "model.onnx"))
    (folder / "shapes.json").write_text(json.dumps(shapes))


def resident(field: str) -> int:
    return int(re.findall(field + r":\s*(\d+)", pathlib.Path("/proc/self/status").read_text())[0]) >> 10


def peer(folder: pathlib.Path) -> tuple[float, int]:
    import numpy
    import onnxruntime
    options, before, random = onnxruntime.SessionOptions(), resident("VmRSS"), numpy.random.default_rng(0)
    options.intra_op_num_threads, options.log_severity_level = os.cpu_count(), 3
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    feed = {k: random.integers(1, 99, s) if k == "ids" else random.standard_normal(s, "f4") for k, s in json.loads((folder / "shapes.json").read_text()).items()}
    times: list[float] = []
    stop = time.perf_counter() + 1
    while len(times) < 5 or time.perf_counter() < stop:
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    peak = resident("VmHWM") - before
    options.add_session_config_entry("session.x64quantprecision", "1")  # without VNNI its fast int8 sums saturate
    numpy.savez(folder / "inputs.npz", **feed)
    numpy.save(folder / "expected.npy", onnxruntime.InferenceSession(folder / "model.onnx", options).run(None, feed)[0])
    return statistics.median(times) * 1e3, peak


def ours(binary: str, folder: pathlib.Path) -> tuple[float, int]:
    shapes = ",".join(f"{k}:{'x'.join(map(str, s))}" for k, s in json.loads((folder / "shapes.json").read_text()).items())
    process = subprocess.Popen(["timeout", "100", binary, "bench", folder / "model.onnx", f"--shapes={shapes}", "--target=cpu", "--json"], stdout=subprocess.PIPE)
    report = process.stdout.read() if process.stdout else b""
    _, status, usage = os.wait4(process.pid, 0)
    return (float("inf") if status else json.loads(report)["median_us"] / 1e3), usage.ru_maxrss >> 10


def error(binary: str, folder: pathlib.Path) -> float:
    import numpy
    if subprocess.run([binary, "run", folder / "model.onnx", folder / "inputs.npz", "--target=cpu", f"--out={folder}"], stdout=subprocess.DEVNULL, check=False).returncode:
        return float("inf")
    got, want = numpy.load(folder / "output_0.npy"), numpy.load(folder / "expected.npy")
    return numpy.linalg.norm(got - want) / numpy.linalg.norm(want) if got.shape == want.shape else float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trident", type=os.path.abspath)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--models", default="models.quantized", help="the module that lists them")
    parser.add_argument("--work", type=pathlib.Path, default=pathlib.Path("/tmp/cpu-wide"))
    args, ratios = parser.parse_args(), []
    fresh = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    for name in args.names or fresh.apply(names, [args.models]):
        folder = args.work / name
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "shapes.json").exists():
            fresh.apply(write, [args.models, name, folder])
        theirs, mine = map(min, zip(*((fresh.apply(peer, [folder]), ours(args.trident, folder)) for _ in range(2))))
        ratios.append(mine[0] / theirs[0])
        print(f"{name:22} ONNX Runtime {theirs[0]:8.2f} ms {theirs[1]:5} MiB  Trident {mine[0]:8.2f} ms {mine[1]:5} MiB  {ratios[-1]:7.2f}  error {fresh.apply(error, [args.trident, folder]):.0e}", flush=True)
    print(f"time over ONNX Runtime's: mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


def names(module: str) -> list[str]:
    return list(importlib.import_module(module).MODELS)


if __name__ == "__main__":
    main()
