"""Spares OpenAI's SDK a walk that takes up to half of a long conversation's turn.

Before each call it compares every message with every type that a message may have, to convert
objects and to rename fields such as `async_`. That changes nothing in plain JSON.
"""

from typing import Any

from ...core.patches import Patch
from ..calls import ticket

MODULE = "openai._utils._transform"
TRANSFORM = Patch(f"{MODULE}:async_transform", "data expected_type")
LONG_FIELDS = ("messages", "input", "tools")
SCALARS = {type(None), str, int, float, bool}


def skip_plain_fields(sdk: Any) -> None:
    if not hasattr(sdk, "async_transform") or any(TRANSFORM.problems()):
        return  # this is only for speed, and the SDK is not pinned
    original = sdk.async_transform

    async def transform(data: Any, expected_type: object) -> Any:
        if not (ticket() and type(data) is dict):
            return await original(data, expected_type)
        plain = {name: data[name] for name in LONG_FIELDS if name in data and _is_plain(data[name])}
        return await original(data | dict.fromkeys(plain), expected_type) | plain

    sdk.async_transform = transform


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        for name, item in value.items():
            if str(name).endswith("_") or not (type(item) in SCALARS or _is_plain(item)):
                return False
        return True
    return all(map(_is_plain, value)) if type(value) is list else type(value) in SCALARS
