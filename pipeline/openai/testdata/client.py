"""Checks two servers with OpenAI's own client: one of all-MiniLM-L6-v2, and one of SmolLM2-135M-Instruct."""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import openai


def connect(url: str, key: str = "secret") -> openai.OpenAI:
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False))


def refused(kind: type[Exception], call: Any, **arguments: Any) -> None:
    try:
        call(**arguments)
    except kind:
        return
    raise AssertionError(f"{arguments} was not refused")


def check_embeddings(url: str) -> None:
    client, texts = connect(url), ["A cat sat on the mat.", "Kittens like rugs.", "Interest rates rose."]
    assert [model.id for model in client.models.list()] == ["org/model"] == [client.models.retrieve("org/model").id]
    packed, plain = client.embeddings.create(model="any", input=texts), client.embeddings.create(model="any", input=texts[0], encoding_format="float")
    vectors = np.array([item.embedding for item in packed.data])
    assert vectors.shape == (3, 384) and np.allclose(vectors[0], plain.data[0].embedding, atol=1e-6) and plain.usage.prompt_tokens == 9
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
    short = client.embeddings.create(model="any", input=texts[0], dimensions=8).data[0].embedding
    assert np.allclose(short, vectors[0, :8] / np.linalg.norm(vectors[0, :8]), atol=1e-5)
    refused(openai.AuthenticationError, connect(url, "wrong").embeddings.create, model="any", input="a")
    refused(openai.BadRequestError, client.embeddings.create, model="any", input=[])


def check_generation(url: str) -> None:
    client = connect(url)

    def chat(country: str, **more: Any) -> Any:
        return client.chat.completions.create(model="any", messages=[{"role": "user", "content": f"What is the capital of {country}?"}], max_tokens=12, **more)

    whole = chat("France")
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == ("The capital of France is Paris.", "stop"), whole
    *chunks, last = chat("France", stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == whole.choices[0].message.content
    assert chunks[0].choices[0].delta.role == "assistant" and last.usage == whole.usage
    assert chat("France", stop=" is").choices[0].message.content == "The capital of France"
    capitals = {"Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid"}
    with ThreadPoolExecutor() as pool:
        assert all(city in answer.choices[0].message.content for city, answer in zip(capitals.values(), pool.map(chat, capitals)))

    counting: dict[str, Any] = {"model": "any", "prompt": "1, 2, 3, 4,", "max_tokens": 6}
    choice = client.completions.create(**counting).choices[0]
    assert (choice.text, choice.finish_reason) == (" 5, 6,", "length"), choice
    assert "".join(chunk.choices[0].text for chunk in client.completions.create(**counting, stream=True)) == choice.text

    # Replies that would go on for minutes take both of the server's slots, and must give them up with their clients.
    streams = [client.completions.create(**counting | {"max_tokens": 4000}, stream=True) for _ in range(2)]
    for stream in streams:
        next(iter(stream))
        stream.close()
    assert client.completions.create(**counting).choices[0].text == choice.text


if __name__ == "__main__":
    check_embeddings(sys.argv[1])
    check_generation(sys.argv[2])
