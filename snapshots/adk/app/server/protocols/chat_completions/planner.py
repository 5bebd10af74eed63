"""Makes a turn of a request."""

from dataclasses import replace
from itertools import compress

from fastapi import Request

from ...conversations.chats import Chat
from ...conversations.refusals import LEFT_OUT, Refusals
from ...conversations.service import IMPORTED
from ...conversations.words import Words
from ...core.events import Answers, Prompt
from ...core.files import File
from ...turns import spoken
from ...turns.turn import Turn
from ...turns.values import TurnRequest
from ...web.server import server_of
from ..attachments import LOST, NOT_SHOWN
from ..client_tools import client_tool
from ..openai.requests import as_sent
from . import messages, output
from .clients import Client
from .messages import Move
from .schemas import CreateCompletion

NO_TOOLS = "tools: they were not offered to the model, since AGENT_CHAT_CLIENT_TOOLS is off."


class Planner:
    def __init__(
        self, request: Request, client: Client, body: CreateCompletion, agent: str | None
    ) -> None:
        self.warnings = [f"These had no effect: {', '.join(body.ignored)}."] if body.ignored else []
        self._request, self._client, self._body = request, client, body
        server, user = server_of(request), client.caller.user
        self.refusals = Refusals(server.sessions, user)
        *self._history, self._new = moves = messages.moves(body.messages)
        has_calls = bool(self._history and self._history[-1].messages[-1].tool_calls)
        self._chat = Chat(
            server,
            as_sent(request, body.model_dump_json(exclude={"stream", "stream_options"})),
            Words(server, user, agent, client.scope, messages.instructions(body)),
            moves=[move.key for move in moves],
            resumes=bool(self._new.results) or not has_calls,
            replies=lambda turn: output.contents(turn, bool(body.stream)),
        )

    async def start(self) -> Turn:
        chat, client = self._chat, self._client
        if client.session_id:
            await chat.open(client.session_id, client.is_application, bool(self._body.stream))
        else:
            await chat.find(self._request.app.state.chat_retries)
        return await chat.start(client.caller, self._request.state.request_id, self._ask)

    async def _ask(self) -> TurnRequest:
        chat, new = self._chat, Move(False, self._new.messages[-1:])
        if is_answer := spoken.is_answer(new.prompt()):
            await chat.check_consent()
        if not (is_answer and chat.is_paused):
            kept = await self.refusals.sift([*map(messages.readable, self._new.messages)])
            self.warnings += [] if all(kept) else [LEFT_OUT]
            new = Move(False, [*compress(self._new.messages, kept)])
        if new.results and chat.is_paused:
            return self._base(Answers({}, new.results))
        if chat.place.parent != 0:
            return self._base(new.prompt(self._history[chat.place.known :]))
        files: list[File] = []
        seed = [move.as_history(files) for move in self._history]
        self.warnings += [IMPORTED] if seed else []
        self.warnings += [LOST] if any(NOT_SHOWN in message.content for message in seed) else []
        return replace(self._base(new.prompt()), seed=seed, labelled=files)

    def _base(self, given: Prompt | Answers) -> TurnRequest:
        functions = [tool.function for tool in self._body.tools or () if tool.function]
        if functions and not self._request.app.state.chat_client_tools:
            functions = []
            self.warnings += [NO_TOOLS]
        return TurnRequest(
            given,
            context=self._body.context or {},
            instructions=self._chat.words.rules,
            client_tools=[client_tool(f.name, f.description, f.parameters) for f in functions],
        )
