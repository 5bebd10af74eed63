"""What only some of the models behind Converse refuse."""

from collections.abc import Callable, Iterator

from ...window.messages import Json
from ..contract import AFTER_RESULTS


def _each_message(change: Callable[[str, list[Json]], Iterator[Json]]) -> Callable[[Json], Json]:
    return lambda body: (
        body
        | {
            "messages": [
                new for old in body["messages"] for new in change(old["role"], old["content"])
            ]
        }
    )


def _results_apart(role: str, blocks: list[Json]) -> Iterator[Json]:
    rest = [block for block in blocks if "toolResult" not in block]
    if role == "user" and rest != blocks and any("cachePoint" not in block for block in rest):
        yield {"role": role, "content": [block for block in blocks if "toolResult" in block]}
        yield {"role": "assistant", "content": [{"text": AFTER_RESULTS}]}
        blocks = rest
    yield {"role": role, "content": blocks}


def _calls_alone(role: str, blocks: list[Json]) -> Iterator[Json]:
    """The words that announce a call have to go: no message may come between."""
    has_calls = any("toolUse" in block for block in blocks)
    yield {"role": role, "content": [b for b in blocks if not (has_calls and "text" in b)]}


def _without_statuses(role: str, blocks: list[Json]) -> Iterator[Json]:
    def plain(block: Json) -> Json:
        result = {n: v for n, v in block.get("toolResult", {}).items() if n != "status"}
        return {"toolResult": result} if result else block

    yield {"role": role, "content": [*map(plain, blocks)]}


DIALECTS = {
    # Llama, Mistral and Palmyra. Claude says the second of a document beside a result.
    r"blocks and tool result blocks|without .tool_result. blocks": _each_message(_results_apart),
    r"blocks and tool use blocks": _each_message(_calls_alone),
    r"support the status field": _each_message(_without_statuses),
}
