"""OpenAI's clients fail, before any request, on reasoning that they cannot send back."""

import copy
import json
from collections.abc import Callable, Sequence

from agent_framework import Content, Message


def replayable(messages: Sequence[Message], client_classes: set[str]) -> Sequence[Message]:
    """The messages without such reasoning. The session keeps it."""
    if "RawOpenAIChatCompletionClient" in client_classes:
        return [_keeping(message, _is_json) for message in messages]
    if "OpenAIChatClient" in client_classes:
        contents = (each for message in messages for each in message.contents)
        ids = {each.id for each in contents if _is_encrypted_by_responses(each)}
        return [_keeping(message, lambda each: each.id in ids) for message in messages]
    return messages


def _keeping(message: Message, fits: Callable[[Content], bool]) -> Message:
    kept = [each for each in message.contents if each.type != "text_reasoning" or fits(each)]
    if len(kept) < len(message.contents):
        message = copy.copy(message)
        message.contents = kept
    return message


def _is_json(reasoning: Content) -> bool:
    try:
        json.loads("null" if reasoning.protected_data is None else reasoning.protected_data)
    except ValueError:
        return False
    return True


def _is_encrypted_by_responses(content: Content) -> bool:
    encrypted = content.protected_data or content.additional_properties.get("encrypted_content")
    return bool(encrypted) and (content.id or "").startswith("rs")
