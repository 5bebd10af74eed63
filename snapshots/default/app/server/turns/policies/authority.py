"""A call that needs a role runs only after someone else with that role has approved it.

Every answer to a pause comes through `review`, whatever its protocol. Staff's are checked by
their route, which alone sets `Decision.by`. `ToolCalls` refuses any such call that lacks one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...adapters.approvers import Approvers
from ...adapters.contract import ExternalTool, Setup, refuse_name_clash
from ...core.context import LOCAL_USER
from ...core.errors import ApiError, StartupError
from ...core.events import Answers, Decision, Prompt
from ...sessions.formats import Failure, Record
from ...sessions.views import HeldSession
from ...sessions.waiting import Waiting
from .. import approvals
from ..scheduler import Scheduler
from ..turn import Turn
from ..values import Feature, Prepared, TurnRequest
from .filing import ANY_ROLE, Filing, file, refile
from .pauses import Pause


class KeptError(ApiError):
    """The answers are saved, and the turn goes on when the others are in."""


@dataclass
class Authority(Feature):
    approvers: Approvers
    turns: Scheduler
    features: Sequence[Feature]
    has_one_user: bool
    """There is nobody else to ask."""

    def setup(self, setup: Setup) -> Setup:
        return replace(setup, approvers=self.approvers)

    def ready(self) -> None:
        """A misspelt name would leave the tool that was meant open to all."""
        added = self._added_tools()
        for name in self.approvers.expected:
            if all(agent.parameters(added, name) is None for agent in self.turns.roster.all):
                raise StartupError(
                    f"approvers names {name!r}, but the server finds no such tool at which a turn "
                    "can pause. Check the spelling. If the tool appears only during a turn, as "
                    f"an MCP server's may, write {name + '?'!r}."
                )

    def _added_tools(self) -> list[ExternalTool]:
        return [tool for feature in self.features for tool in feature.added_tools()]

    async def review(
        self, session: HeldSession, turn: Turn, request: TurnRequest, paused: Record
    ) -> TurnRequest:
        if not (self.approvers.rules or ANY_ROLE in session.head.tags):
            return request
        pause = await Pause.read(session, paused, self.approvers)
        given = Answers() if isinstance(request.input, Prompt) else request.input
        approvals.refuse_unknown(paused, given)
        taken, refusal = self._sifted(pause, given, turn.key.user)
        if not (roles := pause.roles()):
            if refusal:
                raise refusal
            return replace(request, input=Answers(taken, given.results)) if taken else request
        agent = self.turns.roster.of(session, None)
        schemas = partial(agent.parameters, self._added_tools())
        approvals.check_edits(paused, taken, schemas)
        decisions, results = pause.decided() | taken, pause.kept.results | dict(given.results)
        if not refusal and decisions.keys() == paused.approvals.keys():
            unanswered = {call.id: approvals.NOT_RUN for call in paused.client_calls}
            return replace(request, input=Answers(decisions, unanswered | results))
        pause.kept = Waiting(roles=roles, decisions=decisions, results=results)
        if request.save:
            with turn.uninterrupted():
                await refile(session, self.approvers, pause)
        if refusal:
            refusal.message += " Your other answers are kept." if taken else ""
            raise refusal
        kept = "Your answers are kept. " if request.save and (taken or given.results) else ""
        missing = [name for name in paused.approvals if name not in decisions]
        raise KeptError("approval_pending", kept + approvals.still_waiting(paused, missing, roles))

    def _sifted(
        self, pause: Pause, given: Answers, user: str
    ) -> tuple[dict[str, Decision], ApiError | None]:
        """The decisions that count, and why another does not. Many clients answer all or none."""
        taken, refusal = {}, None
        decided, roles = pause.decided(), pause.roles()
        for name, said in given.decisions.items():
            if said.by:
                if decided.get(name, said) != said:
                    raise approvals.UsedError
                taken[name] = said
            elif not said.approved:
                taken[name] = replace(said, by=user) if name in roles else said
            elif not (role := pause.role_to_run(name, said.arguments)):
                taken[name] = said
            elif self.has_one_user and user == LOCAL_USER:
                taken[name] = replace(said, by=user, role=role)
            elif name not in decided or said.arguments is not None:
                tool = pause.record.approvals[name].tool
                refusal = ApiError(
                    "forbidden",
                    f"With these arguments, `{tool}` needs the approval of someone else, with the "
                    f"role {role}. The session stays paused. To withdraw the call, deny it.",
                )
        return taken, refusal

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        if not (self.approvers.rules or ANY_ROLE in session.head.tags):
            return prepared
        refuse_name_clash(prepared.request.client_tools, set(self.approvers.rules))
        return replace(prepared, features=[Filing(self.approvers), *prepared.features])

    async def before_failure(
        self, session: HeldSession, turn: Turn | None, failure: Failure
    ) -> None:
        if ANY_ROLE in session.head.tags:  # the turn may have ended the pause
            file(session, await Pause.all_in(session, self.approvers))
