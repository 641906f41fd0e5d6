"""An application that calls a model. It runs in the environment that has the real SDKs.

python app.py SDK MODEL_URL CALLS [MONITOR]

With a monitor it calls `observe_llm`. Without one it knows nothing of Driftseal.
"""

import asyncio
import os
import sys
from contextlib import suppress

import anthropic
import openai

KEY = os.environ.get("MODEL_KEY", "none")
MESSAGES = [{"role": "user", "content": "MARKER in a prompt"}]
REQUEST = {"model": "helper", "messages": MESSAGES, "max_tokens": 24}
SCHEMA = {"type": "object", "properties": {}}
OPENAI_REQUEST = REQUEST | {
    "tools": [{"type": "function", "function": {"name": "search", "parameters": SCHEMA}}]
}
ANTHROPIC_REQUEST = REQUEST | {"tools": [{"name": "search", "input_schema": SCHEMA}]}


def call_openai(url, count, observe):
    completions = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0).chat.completions
    streamed = OPENAI_REQUEST | {"stream": True, "stream_options": {"include_usage": True}}
    for number in range(count):
        try:
            if number % 2:
                list(observe(completions.create(**streamed), streamed))
            else:
                observe(completions.create(**OPENAI_REQUEST), OPENAI_REQUEST)
        except openai.APIStatusError as error:
            observe(error, OPENAI_REQUEST)


def call_anthropic(url, count, observe):
    options = {"base_url": url, "api_key": KEY, "max_retries": 0}
    messages = anthropic.Anthropic(**options).messages

    def create(**more):
        try:
            return messages.create(**ANTHROPIC_REQUEST, **more)
        except anthropic.APIStatusError as error:
            observe(error, ANTHROPIC_REQUEST)
            raise

    def whole():
        assert observe(create(), ANTHROPIC_REQUEST).content

    def events():
        assert list(observe(create(stream=True), ANTHROPIC_REQUEST))

    def text():
        with observe(messages.stream(**ANTHROPIC_REQUEST), ANTHROPIC_REQUEST) as stream:
            assert "".join(stream.text_stream).startswith("MARKER")

    def final():
        with observe(messages.stream(**ANTHROPIC_REQUEST), ANTHROPIC_REQUEST) as stream:
            assert stream.get_final_message().stop_reason

    async def text_async():
        async with (
            anthropic.AsyncAnthropic(**options) as client,
            observe(client.messages.stream(**ANTHROPIC_REQUEST), ANTHROPIC_REQUEST) as stream,
        ):
            assert "".join([part async for part in stream.text_stream]).startswith("MARKER")

    asyncio.run(text_async())
    ways = (whole, events, text, final)
    for number in range(count - 1):
        with suppress(anthropic.APIStatusError):
            ways[number % len(ways)]()


def main(sdk, url, count, monitor=None):
    call = {"openai": call_openai, "anthropic": call_anthropic}[sdk]
    if not monitor:
        call(url, int(count), lambda response, _: response)
        return
    from driftseal_client import Producer

    gateway = {"url": os.environ["DRIFTSEAL_URL"], "token": os.environ["DRIFTSEAL_TOKEN"]}
    with Producer(monitor, **gateway) as producer:
        call(url, int(count), producer.observe_llm)


if __name__ == "__main__":
    main(*sys.argv[1:])
