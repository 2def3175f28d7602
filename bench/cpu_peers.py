"""Times ONNX Runtime's CPU provider (all optimisations, all cores) on what export.py wrote.
usage: cpu_peers.py CASES_DIR"""
import os
import pathlib
import statistics
import sys
import time

import onnx
import onnxruntime as ort

print("model\tbatch\tmedian_ms")
for path in sorted(pathlib.Path(sys.argv[1]).glob("*/model.onnx")):
    options = ort.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    four = onnx.numpy_helper.to_array(onnx.load_tensor(path.parent / "test_data_set_2/input_0.pb"))
    for batch in 1, 4:
        feed, times = {"x": four[:batch]}, []
        for _ in range(12):
            start = time.perf_counter()
            session.run(None, feed)
            times.append(time.perf_counter() - start)
        print(f"{path.parent.name}\t{batch}\t{statistics.median(times[2:]) * 1e3:.1f}")
