"""Puts a saved session into the agents and teams of a turn, and takes it out again."""

import copy
import json
from typing import Any

from strands import Agent, Snapshot
from strands.types.content import Message

from ...core.events import Prompt
from ..contract import Run
from ..tool_calls import result_text
from . import plugins, settling, sharing, teams
from .members import ROOT, Member, archive_of
from .messages import is_from_user, is_prompt, message, pack, unpack
from .scope import Scope


class State:
    def __init__(self, scope: Scope, module_level: list[Member]) -> None:
        self._scope = scope
        others = [member for member in module_level if member.runner not in scope.members]
        self._members = {member.path or ROOT: member for member in scope.built + others}
        self._is_team = not isinstance(scope.built[0].runner, Agent)
        self._exchanges: list[Message] = []
        """A team's prompts and final answers."""

    async def load(self) -> None:
        scope, run = self._scope, self._scope.run
        saved = {"agents": {}} if run.state is None else run.state
        if run.settled:
            saved = settling.settled(run, scope.built)
        agents, parts = saved["agents"], saved.get("teams", {})
        if run.state is not None and ROOT not in (parts if self._is_team else agents):
            raise LookupError("another kind of agent saved it")
        seed = [message(each.role, each.content) for each in run.seed]
        self._exchanges = run.window(saved.get("exchanges", seed), is_prompt)
        if isinstance(run.input, Prompt):
            self._exchanges.append(message("user", run.input.text))
        scope.earlier = self._exchanges[:-1]
        for path, member in self._members.items():
            if not isinstance(runner := member.runner, Agent):
                if path in parts:
                    teams.load(runner, unpack(parts[path]))
            elif path in agents and (member.lasts or runner in scope.speakers):
                scope.meet(runner)
                await _load(runner, agents[path], run)
            elif member.lasts and runner in scope.speakers:  # a new session, or a new node
                runner.messages += copy.deepcopy(scope.earlier)

    def keep_state(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Writes what tools have stored so far into the paused state."""
        for path, member in self._members.items():
            if isinstance(member.runner, Agent) and path in saved["agents"]:
                saved["agents"][path]["state"] = pack(member.runner.state.get())
        return saved

    async def dump(self, is_paused: bool, output: Any) -> dict[str, Any]:
        agents, parts = {}, {}
        for path, member in self._members.items():
            if not (member in self._scope.built or sharing.is_touched(member.runner)):
                continue
            if not isinstance(runner := member.runner, Agent):
                parts[path] = pack(teams.dump(runner))
            elif member.lasts or (is_paused and runner in self._scope.speakers):
                agents[path] = await _dump(runner, self._scope)
        state: dict[str, Any] = {"agents": agents} | ({"teams": parts} if parts else {})
        if self._is_team:
            state["exchanges"] = self._exchanges
            if not is_paused:  # providers refuse a blank message
                answer = result_text(output or "").strip() or "(no answer)"
                self._exchanges.append(message("assistant", answer))
        return state


async def _load(agent: Agent, saved: dict[str, Any], run: Run) -> None:
    saved = unpack(saved)
    messages, entries = saved.pop("messages"), saved.pop("archive", {})
    plugins.load(agent, saved.pop("plugins", {}))
    manager = type(agent.conversation_manager).__name__
    if saved["conversation_manager_state"]["__name__"] != manager:  # the owner changed it
        del saved["conversation_manager_state"]
    _forget_managers(saved)
    agent.load_snapshot(Snapshot("agent", "1.0", saved, {}))
    marked = any(map(is_prompt, messages))  # a helper's prompts come from its parent
    kept = run.window(messages, is_prompt if marked else is_from_user)
    # What build_agent() put in `messages` stays ahead of the window.
    agent.messages = kept if len(kept) == len(messages) else agent.messages + kept
    if archive := archive_of(agent):
        await archive.load_snapshot(entries)


async def _dump(agent: Agent, scope: Scope) -> Any:
    saved = agent.take_snapshot(preset="session", exclude=["messages"]).data
    saved["model_state"].pop("response_id", None)
    saved["messages"] = agent.messages
    if archive := archive_of(agent):
        saved["archive"] = _reachable(await archive.take_snapshot(), agent.messages)
    return pack(saved | plugins.dump(agent, scope.agents))


def _forget_managers(saved: dict[str, Any]) -> None:
    """A paused helper would never resume if the owner had changed its conversation manager."""
    for turn in saved["interrupt_state"]["context"].get("sub_agent_interrupted_turns", {}).values():
        if turn["scope"] == "agent":
            turn["data"].pop("conversation_manager_state", None)
            _forget_managers(turn["data"])


def _reachable(entries: dict[str, Any], messages: Any) -> dict[str, Any]:
    """Archived blocks go when the last message that names them has left the window."""
    kept: dict[str, Any] = {}
    found = messages
    while found:
        text = json.dumps(found, default=lambda _: None)
        found = {k: v for k, v in entries.items() if k not in kept and k.rpartition("_")[0] in text}
        kept |= found
    return kept
