"""A ticket for each call of an ADK model.

It is made in the model's class, since no plugin sees a guard, a summariser or another Runner.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any
from weakref import WeakKeyDictionary

from google.adk.flows.llm_flows.core._model_call import ADK_AGENT_NAME_LABEL_KEY
from google.adk.models import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai.types import GenerateContentResponseUsageMetadata as Tokens

from ...providers.calls import ModelCall, ticket
from ..contract import RUN

Responses = AsyncGenerator[LlmResponse, None]
CONVERSATION: ContextVar[LlmRequest | None] = ContextVar("conversation", default=None)
"""The latest request of an agent that holds the conversation."""
_COUNTED_INSIDE: WeakKeyDictionary[ModelCall, Tokens | None] = WeakKeyDictionary()


@cache
def ticket_all_models() -> None:
    """Those of classes that are yet to be imported too."""
    BaseLlm.__pydantic_init_subclass__ = classmethod(_ticket_class)  # type: ignore[assignment,arg-type,method-assign]
    _ticket_class(BaseLlm)


def _ticket_class(kind: Any, **_: Any) -> None:
    generate = kind.generate_content_async
    if not (hasattr(generate, "is_ticketed") or getattr(generate, "__isabstractmethod__", False)):
        kind.generate_content_async = _ticketed(generate)
    for subclass in kind.__subclasses__():
        _ticket_class(subclass)


def _ticketed(generate: Callable[..., Responses]) -> Callable[..., Responses]:
    @wraps(generate)
    async def ticketed(model: BaseLlm, llm_request: LlmRequest, *args: Any, **options: Any) -> Any:
        responses, outer = generate(model, llm_request, *args, **options), ticket()
        # ADK labels an agent's request after the callbacks, which may send it to a guard.
        agent = (getattr(llm_request.config, "labels", None) or {}).get(ADK_AGENT_NAME_LABEL_KEY)
        name = agent or "model"
        # A model that hands its request on, as FallbackModel does, makes one call of it.
        if (run := RUN.get()) and not (outer and outer.step.name == name):
            is_helper = not agent or llm_request is not CONVERSATION.get()
            call = run.model_call(name, helper=is_helper)
            responses = call.stream(_counted(call, responses, outer))
        async with aclosing(responses):
            async for response in responses:
                yield response

    vars(ticketed)["is_ticketed"] = True
    return ticketed


async def _counted(call: ModelCall, responses: Responses, outer: ModelCall | None) -> Responses:
    tokens, is_open = None, True

    def finish() -> None:
        if outer:
            _COUNTED_INSIDE[outer] = tokens
        call.count(*_split(None if tokens is _COUNTED_INSIDE.get(call) else tokens))
        call.close()

    async with aclosing(responses):
        async for response in responses:
            tokens = response.usage_metadata or tokens
            if is_open and response.finish_reason and not response.partial:
                is_open = False
                finish()  # ADK runs the reply's tools before it reads on
            yield response
    if is_open:
        finish()


def _split(tokens: Tokens | None) -> tuple[int, int]:
    """Those read and those written."""
    if not tokens:
        return 0, 0
    read = tokens.prompt_token_count or 0
    # Providers differ on whether reasoning is among the candidates' tokens.
    return read, max((tokens.total_token_count or 0) - read, tokens.candidates_token_count or 0)
