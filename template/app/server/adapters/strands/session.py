"""Puts a saved session into the agents and teams of a turn, and takes it out again."""

import copy
from typing import Any

from strands import Agent
from strands.types.content import Message

from ...core.events import Prompt
from ..tool_calls import result_text
from . import settling, shared, snapshots, teams
from .members import ROOT, Member
from .scope import Scope


class Session:
    """`built` is what `build_agent` returned, top first. `others` are at module level."""

    def __init__(self, scope: Scope, built: list[Member], others: list[Member]) -> None:
        self._scope, self._built = scope, built
        self._others = [member for member in others if member.runner not in scope.members]
        self._is_team = not isinstance(built[0].runner, Agent)
        self._exchanges: list[Message] = []
        """A team's prompts and final answers."""

    async def load(self) -> None:
        scope, run = self._scope, self._scope.run
        saved = {"agents": {}} if run.state is None else run.state
        if run.settled:
            saved = settling.settled(run, self._built)
        agents, parts = saved["agents"], saved.get("teams", {})
        if run.state is not None and ROOT not in (parts if self._is_team else agents):
            raise LookupError("another kind of agent saved it")
        seed = [snapshots.message(each.role, each.content) for each in run.seed]
        self._exchanges = snapshots.windowed(saved.get("exchanges", seed), run)
        if isinstance(run.input, Prompt):
            self._exchanges.append(snapshots.message("user", run.input.text))
        scope.earlier = self._exchanges[:-1]
        for member in self._built + self._others:
            runner, path = member.runner, member.path or ROOT
            if not isinstance(runner, Agent):
                if path in parts:
                    teams.load(runner, snapshots.unpack(parts[path]))
            elif path in agents and (member.lasts or runner in scope.speakers):
                scope.meet(runner)
                await snapshots.load(runner, agents[path], run)
            elif member.lasts and runner in scope.speakers:  # a new session, or a new node
                runner.messages += copy.deepcopy(scope.earlier)

    def keep_state(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Writes what tools have stored so far into the paused state."""
        for member in self._built + self._others:
            runner, path = member.runner, member.path or ROOT
            if isinstance(runner, Agent) and path in saved["agents"]:
                saved["agents"][path]["state"] = snapshots.pack(runner.state.get())
        return saved

    async def dump(self, is_paused: bool, output: Any) -> dict[str, Any]:
        agents, parts = {}, {}
        for member in self._built + [m for m in self._others if shared.is_touched(m.runner)]:
            runner, path = member.runner, member.path or ROOT
            if not isinstance(runner, Agent):
                parts[path] = snapshots.pack(teams.dump(runner))
            elif member.lasts or (is_paused and runner in self._scope.speakers):
                agents[path] = await snapshots.dump(runner)
        state: dict[str, Any] = {"agents": agents} | ({"teams": parts} if parts else {})
        if self._is_team:
            state["exchanges"] = self._exchanges
            if not is_paused:  # providers refuse a blank message
                answer = result_text(output or "").strip() or "(no answer)"
                self._exchanges.append(snapshots.message("assistant", answer))
        return state
