"""An AgentSession as JSON values: `id`, `messages` (the history) and `state` (all the rest).

The framework's own export of a long history takes as long as the turn, so plain messages skip it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agent_framework import AgentSession, Content, Message, WorkflowCheckpointException

from ...core.errors import UnreadableStateError

PLAIN_TYPES = ("text", "function_call", "function_result")


@contextmanager
def reading_state() -> Iterator[None]:
    try:
        yield
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        WorkflowCheckpointException,
    ) as error:
        raise UnreadableStateError("its saved state does not fit this agent") from error


def dump_session(session: AgentSession, history: str) -> dict[str, Any]:
    """Empties the session's history."""
    messages = [_dump(message) for message in session.state[history].pop("messages", ())]
    return {"id": session.session_id, "messages": messages, "state": session.to_dict()["state"]}


def dump_state(state: dict[str, Any]) -> dict[str, Any]:
    carrier = AgentSession()
    carrier.state = state
    dumped: dict[str, Any] = carrier.to_dict()["state"]
    return dumped


def with_state_of(session: AgentSession, history: str, saved: dict[str, Any]) -> dict[str, Any]:
    """The saved session with what the running one has stored, but with its own history."""
    stored = {name: value for name, value in session.state.items() if name != history}
    return saved | {"state": dump_state(stored)}


def load_session(saved: dict[str, Any], history: str) -> AgentSession:
    if not isinstance(saved["messages"], list) or not isinstance(saved["state"], dict):
        raise TypeError("not a saved session")
    session = AgentSession.from_dict({"session_id": saved["id"], "state": saved["state"]})
    session.state.setdefault(history, {})["messages"] = [_load(item) for item in saved["messages"]]
    return session


def _dump(message: Message) -> Any:
    if message.additional_properties or not all(map(_is_plain, message.contents)):
        return dump_state({"message": message})["message"]
    return {
        "role": message.role,
        "contents": list(map(_dump_content, message.contents)),
        "author_name": message.author_name,
        "message_id": message.message_id,
    }


def _dump_content(content: Content) -> dict[str, Any]:
    given = {name for name, value in vars(content).items() if value}
    is_text = content.type == "text" and given <= {"type", "text", "raw_representation"}
    return {"type": "text", "text": content.text} if is_text else content.to_dict()


def _load(item: dict[str, Any]) -> Message:
    if "type" in item:
        return Message.from_dict(item)
    contents = [Content.from_dict(content) for content in item["contents"]]
    return Message(
        item["role"], contents, author_name=item["author_name"], message_id=item["message_id"]
    )


def _is_plain(content: Content) -> bool:
    return (
        content.type in PLAIN_TYPES
        and not content.annotations
        and isinstance(content.result, str | None)
        and all(isinstance(value, str | int) for value in content.additional_properties.values())
        and all(map(_is_plain, content.items or ()))
    )
