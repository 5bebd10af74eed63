"""Loads and dumps a session's snapshot.

It is `history` (input items), `agents` (all their names), `active` (the one that spoke last),
`helpers` (the items of helpers' sessions) and `context` (the fields that code has changed). While
it waits for answers it also has `paused` (the SDK's RunState) and `speaker` (the agent that waits),
and `active` is the agent that the run began with.
"""

from dataclasses import dataclass, replace
from typing import Any

from agents import Agent, AgentsException, RunResultStreaming, RunState

from ...core.errors import UnreadableStateError
from ...core.events import Prompt
from . import pauses, private
from .context import RunContext
from .scope import Scope
from .settling import settle
from .sharing import History
from .team import Team


@dataclass
class State:
    team: Team
    context: RunContext
    agent: Agent
    history: list[Any]
    helpers: dict[str, History]
    resumed: RunState[Any] | None = None

    def beside_history(self, last: Agent, is_paused: bool) -> dict[str, Any]:
        return {
            "context": self.context.changes(is_paused),
            "helpers": {key: [*each.items] for key, each in self.helpers.items() if each.items},
            "speaker" if is_paused else "active": self.team.key(last),
        }

    def dump(self, result: RunResultStreaming) -> dict[str, Any]:
        saved: dict[str, Any] = {"history": self.history, "agents": list(self.team.agents)}
        saved |= self.beside_history(result.last_agent, bool(result.interruptions))
        if result.interruptions:
            paused = pauses.save(result, self.history)
            return saved | {"active": self.team.key(self.agent), "paused": paused}
        # Not `to_input_list()`, which loses earlier turns to a handoff's input filter.
        items = [i.to_input_item() for i in result.new_items if i.type != "tool_approval_item"]
        return saved | {"history": self.history + private.without_stranded_calls(items)}


async def load(
    scope: Scope, team: Team, context: RunContext, shared: dict[str, list[Any]]
) -> State:
    """With the turn's prompt, or its answers, in place."""
    run = scope.run
    seed = [{"role": message.role, "content": message.content} for message in run.seed]
    state = State(team, context, team.root, seed, {})
    try:
        if run.settled and "paused" in run.state:
            run = replace(run, state=settle(run))
        saved = run.state or {}
        if run.state is not None:
            state.history = _items(saved["history"])
            renamed = team.renamed_since(saved["agents"])
            active = renamed.get(saved["active"], saved["active"])
            state.agent = team.speakers.get(active, team.root)
            context.restore(saved.get("context", []), resumes=not isinstance(run.input, Prompt))
            if not isinstance(run.input, Prompt):
                state.resumed = await pauses.load(
                    scope, state.agent, state.history, renamed, context.value
                )
        for key, sessions in shared.items():
            items = _items(dict(saved.get("helpers", {})).get(key, []))
            state.helpers[key] = History(sessions[0], run.window(items, _starts_turn))
            scope.stand_ins |= dict.fromkeys(map(id, sessions), state.helpers[key])
    except (AgentsException, LookupError, TypeError, ValueError) as error:
        raise UnreadableStateError("its saved state does not fit these agents") from error
    if isinstance(run.input, Prompt):
        prompt = {"role": "user", "content": run.input.text}
        state.history = [*run.window(state.history, _starts_turn), prompt]
    return state


def _items(saved: Any) -> list[Any]:
    if not isinstance(saved, list) or not all(isinstance(item, dict) for item in saved):
        raise TypeError("a history must be a list of items")
    return saved


def _starts_turn(item: dict[str, Any]) -> bool:
    return item.get("role") == "user"
