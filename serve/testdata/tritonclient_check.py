"""Runs NVIDIA's tritonclient, over HTTP and gRPC, against `trident serve`. Usage: tritonclient_check.py TRIDENT"""

import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import onnx
import tritonclient.grpc as triton_grpc
import tritonclient.http as triton
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

HEADERS = {"Authorization": "Bearer secret"}  # the HTTP client adds to this
METADATA = {"authorization": "Bearer secret"}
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


def check_repository(client: triton.InferenceServerClient) -> None:
    config = client.get_model_config("half", headers=HEADERS)
    assert config["max_batch_size"] == 8 and config["output"] == [{"name": "y", "data_type": "TYPE_FP16", "dims": [3]}], config
    client.unload_model("half", headers=HEADERS)
    assert {m["name"]: m["state"] for m in client.get_model_repository_index(headers=HEADERS)} == {"half": "UNAVAILABLE", "model": "READY", "pair": "READY"}
    client.load_model("half", headers=HEADERS)
    assert client.is_model_ready("half", headers=HEADERS)


def check_grpc(client: triton_grpc.InferenceServerClient) -> None:
    def infer(model: str, headers: dict[str, str], **arrays: np.ndarray) -> triton_grpc.InferResult:
        inputs = [triton_grpc.InferInput(name, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(a) for name, a in arrays.items()]
        return client.infer(model, inputs, request_id="7", headers=headers, client_timeout=30)

    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("pair", headers=METADATA) and not client.is_model_ready("absent", headers=METADATA)
    assert client.get_server_metadata(headers=METADATA).name == "trident"
    y = client.get_model_metadata("half", "1", headers=METADATA).outputs[0]
    assert (y.name, y.datatype, list(y.shape)) == ("y", "FP16", [-1, 3])
    config = client.get_model_config("half", headers=METADATA).config
    assert (config.max_batch_size, config.dynamic_batching.max_queue_delay_microseconds) == (8, 1000)
    assert [(p.data_type, list(p.dims)) for p in (*config.input, *config.output)] == [(model_config_pb2.TYPE_INT64, [3]), (model_config_pb2.TYPE_FP16, [3])]

    a, b = np.random.default_rng(0).standard_normal((2, 2, 3), dtype=np.float32)
    result = infer("pair", METADATA, b=b, a=a)
    np.testing.assert_array_equal(result.as_numpy("sum"), a + b, strict=True)
    np.testing.assert_array_equal(result.as_numpy("less"), a < b, strict=True)
    assert result.get_response().id == "7"
    rows = np.arange(600, dtype=np.int64).reshape(200, 1, 3)
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda row: infer("half", METADATA, a=row).as_numpy("y"), rows)
        client.load_model("half", headers=METADATA)  # while they are being answered
        np.testing.assert_array_equal(np.stack(list(answers)), rows.astype(np.float16), strict=True)

    for count, headers, status, phrase in [(9, METADATA, "INVALID_ARGUMENT", "1..8"), (1, {}, "UNAUTHENTICATED", "token is missing"),
                                           (1 << 20, METADATA, "INVALID_ARGUMENT", "1..8"), (3 << 20, METADATA, "RESOURCE_EXHAUSTED", "limit")]:
        try:
            infer("half", headers, a=np.zeros((count, 3), np.int64))
        except InferenceServerException as error:
            assert status in error.status() and phrase in error.message(), error
        else:
            raise AssertionError(f"no status {status}")
    client.unload_model("model", headers=METADATA)
    assert [m.state for m in client.get_model_repository_index(headers=METADATA).models] == ["READY", "UNAVAILABLE", "READY"]


def check_typed_contents(address: str) -> None:
    """KServe's own clients send lists of numbers, where NVIDIA's sends bytes."""
    request = service_pb2.ModelInferRequest(model_name="pair", outputs=[{"name": "sum"}], inputs=[
        {"name": name, "datatype": "FP32", "shape": [1, 3], "contents": {"fp32_contents": [1, -2, 0.5]}} for name in "ab"])
    with grpc.insecure_channel(address) as channel:
        response = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request, metadata=list(METADATA.items()))
    assert [np.frombuffer(raw, np.float32).tolist() for raw in response.raw_output_contents] == [[2, -4, 1]]


def main(trident: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        token = Path(folder, "token")
        token.write_text("secret\n")
        command = [trident, "serve", str(build(trident, Path(folder))), "--listen=127.0.0.1:0", f"--token-file={token}", "--model-control"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                address = next(line for line in server.stdout if line.startswith("serving")).split("//")[1].strip()
                with triton.InferenceServerClient(address, concurrency=8) as client:
                    check_metadata(client)
                    check_inference(client)
                    check_manual(client)
                    check_refusals(client)
                    check_repository(client)
                with triton_grpc.InferenceServerClient(address) as client:
                    check_grpc(client)
                check_typed_contents(address)
            finally:
                server.send_signal(signal.SIGTERM)
            assert server.wait(timeout=30) == 0, "SIGTERM did not end the server cleanly"
    print("tritonclient passes")


if __name__ == "__main__":
    main(sys.argv[1])
