"""The model that judges: the agent's own, unless another is named.

Only the agent knows its model's address and credentials. So a case is begun again, its first model
call asks the judge's question instead, and the turn is stopped there.
"""

import asyncio
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse, RetryPromptPart, TextPart
from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.usage import RequestUsage

from ....adapters.failures import is_outage
from ....core.errors import ApiError, StartupError
from ....providers.bare import bare_request
from ....providers.calls import ModelCall
from ....providers.contract import Wire
from ....providers.exchange import Exchange
from ....sessions.views import HeldSession
from ....turns.values import Feature, Prepared
from ....window.messages import Json
from ..case import Case
from ..playing import PlayedTurn, Player

NO_CALL = "The agent made no model call that a question could go with. Name a model with --judge."


class Judges:
    def __init__(self, player: Player, name: str | None, concurrency: int) -> None:
        self.tokens = 0
        self.slots = asyncio.Semaphore(concurrency)
        self._player = player
        try:
            self._named = None if name is None else infer_model(name)
        except Exception as error:  # each provider has errors of its own for a missing key
            raise StartupError(f"--judge {name}: {error}") from None

    def for_case(self, case: Case) -> Model:
        async def ask(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
            return await self._ask(case, _as_text(messages, info))

        profile = ModelProfile(default_structured_output_mode="prompted")
        return _Metered(self._named or FunctionModel(ask, profile=profile), self)

    async def _ask(self, case: Case, text: str) -> ModelResponse:
        for helpers_too in (False, True):  # a helper may have a lesser model
            question = _Question(text, helpers_too)
            turns = await self._player.play(case, live_model=True, features=[question])
            if question.said is not None:
                used = turns[-1].usage
                usage = RequestUsage(
                    input_tokens=used.input_tokens, output_tokens=used.output_tokens
                )
                return ModelResponse([TextPart(question.said)], usage=usage)
            if error := turns[-1].error:
                raise RuntimeError(provider_failure(turns[-1]) or error.message)
        raise RuntimeError(NO_CALL)


def provider_failure(turn: PlayedTurn) -> str | None:
    """What happened, if it says nothing about the agent."""
    error, last = turn.error, turn.model_calls[-1:]
    if not (error and last) or last[0].reply:
        return None
    # The owner's own code may raise inside a model call too.
    is_named = last[0].refusals or is_outage(error) or "model provider" in error.message
    if not ((turn.is_providers_error and is_named) or error.code == "turn_timeout"):
        return None
    status = "".join(f" with HTTP {code}" for code, _ in last[0].refusals[-1:] if code != 200)
    return f"the provider failed{status}. {error.message}"


class _Metered(WrapperModel):
    def __init__(self, wrapped: Model, judges: Judges) -> None:
        super().__init__(wrapped)
        self._judges = judges

    async def request(self, *arguments: Any, **options: Any) -> ModelResponse:
        async with self._judges.slots:
            response = await super().request(*arguments, **options)
        self._judges.tokens += response.usage.total_tokens
        return response


class _Question(Feature):
    def __init__(self, text: str, helpers_too: bool) -> None:
        self.text, self._helpers_too = text, helpers_too
        self.said: str | None = None

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        return replace(prepared, exchange=self._exchange)

    def _exchange(self, call: ModelCall, *rest: Any) -> Exchange:
        is_passed = call.step.is_helper and not self._helpers_too
        return Exchange(call, *rest) if is_passed else _Asking(self, call, *rest)


class _Asking(Exchange):
    def __init__(
        self, question: _Question, call: ModelCall, wire: Wire, url: str, body: Json, retries: bool
    ) -> None:
        super().__init__(call, wire, url, bare_request(wire, body, question.text), retries)
        self._question = question

    def end(self) -> bytes | float:
        rest, calls = super().end(), self._calls
        if isinstance(rest, bytes) and self.status == 200:
            self._question.said = "".join(self._answer.said)
            calls.refusal = ApiError("task_answered", "The bare model has answered.", 200)
            calls.stop(calls.refusal)
        return rest


def _as_text(messages: list[ModelMessage], info: AgentInfo) -> str:
    pieces = [
        part.model_response() if isinstance(part, RetryPromptPart) else getattr(part, "content", "")
        for message in messages
        for part in message.parts
    ]
    return "\n\n".join(str(piece) for piece in [*pieces, info.instructions] if piece)
