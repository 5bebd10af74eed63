"""The tools `remember` and `recall`."""

import hashlib
import logging
from collections.abc import Iterator
from typing import Any

from ...adapters.contract import ExternalTool
from ...adapters.tool_errors import tool_failure
from ...core.context import current_turn
from ...core.errors import ApiError, ToolError
from ...turns.agent import Agent

logger = logging.getLogger(__name__)
RECALLED_ITEMS = 10
RECALLED_CHARACTERS = 4000
NOTHING = "Nothing that is remembered matches. An empty query lists the newest items."


async def _remember(arguments: dict[str, Any]) -> str:
    fact = arguments.get("fact")
    try:
        if not (isinstance(fact, str) and fact.strip()):
            raise ToolError("Give `fact` as text.")
        said = " ".join(fact.casefold().split())  # the same fact twice is one item
        key = hashlib.sha256(ascii(said).encode()).hexdigest()[:24]
        current_turn().memory.put(fact.strip(), key=key)
    except (ToolError, ApiError) as error:
        return tool_failure(error, ApiError)
    return "Remembered."


async def _recall(arguments: dict[str, Any]) -> str:
    query = arguments.get("query") or ""
    try:
        if not isinstance(query, str):
            raise ToolError("Give `query` as text.")
        memory = current_turn().memory
        if query.strip():
            found = await memory.search(query, limit=RECALLED_ITEMS)
        else:
            found = [item for item in memory.items()[::-1] if item.text][:RECALLED_ITEMS]
    except (ToolError, ApiError) as error:
        return tool_failure(error, ApiError)
    if not found:
        return NOTHING if query.strip() else "Nothing is remembered about this user."
    return "\n".join(f"- {_shortened(item.text)}" for item in found)


def _shortened(text: str) -> str:
    cut = len(text) - RECALLED_CHARACTERS
    return text if cut <= 0 else f"{text[:RECALLED_CHARACTERS]} [{cut} more characters]"


def _takes(name: str, description: str) -> dict[str, Any]:
    properties = {name: {"type": "string", "description": description}}
    return {"type": "object", "properties": properties, "required": [name]}


TOOLS = [
    ExternalTool(
        "recall",
        "Search what is remembered about the user, also from other conversations.",
        _takes("query", "Words that the fact would contain. Empty for the newest facts."),
        _recall,
    ),
    ExternalTool(
        "remember",
        "Keep a lasting fact about the user for later conversations.",
        _takes("fact", "One sentence that makes sense by itself."),
        _remember,
    ),
]


def accepted_by(agent: Agent) -> Iterator[ExternalTool]:
    for tool in TOOLS:
        try:
            agent.adapter.check_tools([tool])
        except ApiError as error:
            logger.info("the memory tool %s is left out for %r. %s", tool.name, agent.name, error)
        else:
            yield tool
