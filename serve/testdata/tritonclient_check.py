"""Runs NVIDIA's tritonclient against `trident serve`. Usage: tritonclient_check.py TRIDENT"""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

HEADERS = {"Authorization": "Bearer secret"}
MANUAL_MODEL = Path(__file__).parent / "../../examples/classifier/model.onnx"
MODELS = {
    "pair": """pair (float[n, 3] a, float[n, 3] b) => (float[n, 3] sum, bool[n, 3] less) {
        sum = Add(a, b)
        less = Less(a, b)
    }""",
    "half": "half (int64[n, 3] a) => (float16[n, 3] y) { y = Cast <to = 10> (a) }",
}


def build(trident: str, work: Path) -> Path:
    folder = work / "engines"
    folder.mkdir()
    for name, text in MODELS.items():
        source = work / f"{name}.onnx"
        onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + text), source)
        subprocess.run([trident, "build", source, "--minShapes=a:1x3", "--maxShapes=a:8x3", "--target=cpu", "-o", folder / f"{name}.engine"],
                       check=True, stdout=subprocess.DEVNULL)
    subprocess.run([trident, "build", MANUAL_MODEL, "--minShapes=x:1x128", "--maxShapes=x:8x128", "--target=cpu", "-o", folder / "model.engine"],
                   check=True, stdout=subprocess.DEVNULL)
    return folder


def tensor(name: str, array: np.ndarray, binary: bool = True) -> triton.InferInput:
    result = triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
    result.set_data_from_numpy(array, binary_data=binary)
    return result


def check_metadata(client: triton.InferenceServerClient) -> None:
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("pair", headers=HEADERS) and client.is_model_ready("half", "1", headers=HEADERS)
    assert not client.is_model_ready("absent", headers=HEADERS)
    assert client.get_server_metadata(headers=HEADERS)["name"] == "trident"
    assert client.get_model_metadata("half", headers=HEADERS)["outputs"] == [{"name": "y", "datatype": "FP16", "shape": [-1, 3]}]


def check_inference(client: triton.InferenceServerClient) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, 2, 3), dtype=np.float32)
    for first in (False, True):
        for second in (False, True):
            wanted = [triton.InferRequestedOutput("less", binary_data=first), triton.InferRequestedOutput("sum", binary_data=second)]
            result = client.infer("pair", [tensor("b", b, first), tensor("a", a, second)], outputs=wanted, request_id="7", headers=HEADERS)
            np.testing.assert_array_equal(result.as_numpy("sum"), a + b, strict=True)
            np.testing.assert_array_equal(result.as_numpy("less"), a < b, strict=True)
            assert result.get_response()["id"] == "7"

    rows = np.arange(96, dtype=np.int64).reshape(32, 1, 3)
    pending = [client.async_infer("half", [tensor("a", row)], headers=HEADERS) for row in rows]
    for row, answer in zip(rows, pending):
        np.testing.assert_array_equal(answer.get_result().as_numpy("y"), row.astype(np.float16), strict=True)


def check_manual(client: triton.InferenceServerClient) -> None:
    x = triton.InferInput("x", [1, 128], "FP32")
    x.set_data_from_numpy(np.zeros((1, 128), np.float32))
    y = client.infer("model", [x], headers={"Authorization": "Bearer secret"}).as_numpy("y")
    np.testing.assert_allclose(y.sum(axis=1), [1], rtol=1e-6)


def check_refusals(client: triton.InferenceServerClient) -> None:
    for rows, headers, status, phrase in [(9, HEADERS, "400", "1..8"), (1, {}, "401", "token")]:
        try:
            client.infer("half", [tensor("a", np.zeros((rows, 3), np.int64))], headers=headers)
        except InferenceServerException as error:
            assert error.status() == status and phrase in error.message(), error
        else:
            raise AssertionError(f"no status {status}")


def main(trident: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        token = Path(folder, "token")
        token.write_text("secret\n")
        command = [trident, "serve", str(build(trident, Path(folder))), "--listen=127.0.0.1:0", f"--token-file={token}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                address = next(line for line in server.stdout if line.startswith("serving")).split("//")[1].strip()
                with triton.InferenceServerClient(address, concurrency=8) as client:
                    check_metadata(client)
                    check_inference(client)
                    check_manual(client)
                    check_refusals(client)
            finally:
                server.send_signal(signal.SIGTERM)
            assert server.wait(timeout=30) == 0, "SIGTERM did not end the server cleanly"
    print("tritonclient passes")


if __name__ == "__main__":
    main(sys.argv[1])
