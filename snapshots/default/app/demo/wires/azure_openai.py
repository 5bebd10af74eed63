"""Azure OpenAI: OpenAI's formats, under another path."""

from . import openai


def environment(url: str) -> dict[str, str]:
    return openai.environment(url) | {
        "AZURE_OPENAI_ENDPOINT": url,
        "AZURE_OPENAI_BASE_URL": f"{url}/openai/v1",
        "AZURE_OPENAI_API_KEY": "scripted",
    }
