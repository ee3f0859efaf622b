"""Streams one answer in each dialect through the proxy at the given URL, and prints each on a line."""

import sys

import anthropic
import openai
from google import genai

KEY = "dummy-key"
QUESTION = "Say two words."


def messages(proxy: str) -> str:
    client = anthropic.Anthropic(base_url=f"{proxy}/anthropic", api_key=KEY, max_retries=0)
    with client.messages.stream(
        model="claude-sonnet-4-6", max_tokens=100, messages=[{"role": "user", "content": QUESTION}]
    ) as stream:
        return stream.get_final_text()


def responses(proxy: str) -> str:
    client = openai.OpenAI(base_url=f"{proxy}/openai", api_key=KEY, max_retries=0)
    events = client.responses.create(model="gpt-5.4", input=QUESTION, stream=True)
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


def chat_completions(proxy: str) -> str:
    client = openai.OpenAI(base_url=f"{proxy}/openai", api_key=KEY, max_retries=0)
    chunks = client.chat.completions.create(
        model="gpt-5.4",
        messages=[{"role": "user", "content": QUESTION}],
        stream=True,
        stream_options={"include_usage": True},
    )
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def gemini(proxy: str) -> str:
    client = genai.Client(api_key=KEY, http_options={"base_url": f"{proxy}/google", "api_version": ""})
    chunks = client.models.generate_content_stream(model="gemini-3.8-flash", contents=QUESTION)
    return "".join(chunk.text or "" for chunk in chunks)


if __name__ == "__main__":
    for ask in (messages, responses, chat_completions, gemini):
        print(ask(sys.argv[1]))
