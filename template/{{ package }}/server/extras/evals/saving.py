"""Makes a case of a stored conversation and its steps."""

import asyncio
import base64
from contextlib import suppress
from typing import Any

from ...core.context import LOCAL_USER
from ...core.errors import ApiError
from ...providers.masking import MASK, keys_in_environment
from ...sessions import transcript
from ...sessions.formats import Record
from ...sessions.views import Session
from ...turns.agent import ONLY_AGENT
from ...window.messages import Media
from ..console import reading
from ..console.expiry import Lifetime
from .case import Case, Json, tool_steps
from .files import as_yaml
from .privacy import SESSION, SHORTEST_ID, USER, people_in, without, without_secrets
from .steps import model_step, nested, sealed, tool_step, waits_for


async def write_case(session: Session, lifetime: Lifetime) -> str:
    records = await session.conversation(session.head.tip)
    if not records:
        raise ApiError("not_found", "This session has no saved turn to make a case of.")
    stored = []
    for record in records:
        steps = await reading.in_full(session, lifetime, record.turn)
        if not steps or records[0].parent:
            raise ApiError(
                "not_found",
                f"The steps of turn {records[0].parent or record.turn} are not kept (see "
                "AGENT_STEP_DAYS), so it cannot be replayed. Write a case of its prompts by hand.",
            )
        stored.append(steps)
    files = await session.files(file.id for record in records for file in record.files)
    return await asyncio.to_thread(_write, session, records, stored, files)


def _write(
    session: Session, records: list[Record], stored: list[Json], files: dict[str, Media]
) -> str:
    turns = [_turn(*each, files) for each in zip(records, stored, strict=True)]
    users, offered = {session.key.user}, list[Any]()
    for turn in turns:
        for said in turn.get("approvals", ()):
            users.add(said.pop("by"))
            said["role"] = said["role"] or (None if said["approved"] else "")
        if (tools := turn.pop("outside_tools", offered)) != offered:
            turn["outside_tools"] = offered = tools
    roles = {role for turn in turns for role in turn.pop("roles", ())}
    names = {it: MASK for turn in turns for it in people_in(turn.get("context"))}
    names |= dict.fromkeys(users, USER)
    names = {name: it for name, it in names.items() if name and name not in (LOCAL_USER, "user")}
    if len(session.key.session_id) >= SHORTEST_ID:
        names[session.key.session_id] = SESSION
    said = {"history": [vars(message) for message in records[0].seed], "turns": turns}
    agent = None if session.head.agent in ("", ONLY_AGENT) else session.head.agent
    case = Case.model_validate(without(names, said) | {"agent": agent, "roles": sorted(roles)})
    for step in tool_steps(step for turn in case.turns for step in turn.steps):
        sealed(step)
    return as_yaml(without_secrets(case, keys_in_environment()))


def _turn(record: Record, stored: Json, files: dict[str, Media]) -> Json:
    turn = {name: value for name, value in stored["given"].items() if value is not None}
    if record.prompt is not None and "input" not in turn:
        turn["prompt"] = record.prompt
    elif not stored["given"]:
        message = (
            f"Turn {record.turn} is from before the extra `evals`, so its answers are unknown."
        )
        raise ApiError("not_found", message)
    steps = ((it["id"], it["parent"], made) for it in stored["steps"] if (made := _step(it)))
    return turn | {
        "files": [_file(file.name, files[file.id]) for file in record.files if file.id in files],
        "steps": [step.model_dump(mode="json") for step in nested(steps)],
        "output": transcript.reply(record, "")["output"],
        "waits_for": waits_for(record),
    }


def _step(step: Json) -> Any:
    if step["kind"] == "tool":
        outcome = step["outcome"] if isinstance(step["outcome"], dict) else None
        return tool_step(step["name"], step["arguments"], step["result"], outcome)
    if reply := (step["readable"] or {}).get("reply"):
        return model_step(step["name"], step["is_helper"], step["url"], step["request"], reply)
    return None  # it failed, and another took its place


def _file(name: str, file: Media) -> Json:
    if file.media_type in ("text/plain", "text/csv", "text/markdown", "application/json"):
        with suppress(ValueError):
            text = base64.b64decode(file.data).decode()
            return {"name": name, "media_type": file.media_type, "text": text}
    return {"name": name, "media_type": file.media_type, "base64": file.data}
