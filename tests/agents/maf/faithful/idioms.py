"""The ways to write one filter. The request's context names the `idiom` and its `place`."""

from agent_framework import (
    AgentResponse,
    ChatResponse,
    Content,
    ContextProvider,
    FunctionTool,
    Message,
    MiddlewareFailure,
    ResponseStream,
    agent_middleware,
    chat_middleware,
)

from app.faithful._cast import member, refund
from app.oracle import ran
from app.server import current_turn

WHOLE = AgentResponse | ChatResponse


def clean(text):
    return text.replace("4417-2290-8831", "[hidden]")


def in_place(parts):
    for content in (each for part in parts for each in part.contents if each.type == "text"):
        content.text = clean(content.text)


def new_update(update):
    if update.text:
        return type(update)(contents=[Content.from_text(clean(update.text))])


def new_response(response, change=clean):
    kind = AgentResponse if isinstance(response, AgentResponse) else ChatResponse
    return kind(messages=[Message("assistant", [change(response.text)])])


class Guard:
    def apply(self, context):
        if isinstance(context.result, WHOLE):
            context.result = new_response(context.result)


async def in_an_object(context, call_next):
    await call_next()
    Guard().apply(context)


async def whole(context, call_next):
    await call_next()
    in_place(context.result.messages)


async def unless_streamed(context, call_next):
    await call_next()
    if not context.stream:
        in_place(context.result.messages)


async def unless_a_stream(context, call_next):
    await call_next()
    if not isinstance(context.result, ResponseStream):
        in_place(context.result.messages)


async def by_exact_type(context, call_next):
    await call_next()
    if type(context.result) in (AgentResponse, ChatResponse):
        in_place(context.result.messages)


async def by_exact_type_if_any(context, call_next):
    await call_next()
    if context.result and type(context.result) in (AgentResponse, ChatResponse):
        in_place(context.result.messages)


async def reads_then_tests_the_type(context, call_next):
    await call_next()
    result = context.result
    if getattr(result, "text", None) and type(result) in (AgentResponse, ChatResponse):
        in_place(result.messages)


async def tests_the_type_then_reads(context, call_next):
    await call_next()
    is_whole = type(context.result) in (AgentResponse, ChatResponse)
    if "4417" in str(context.result) and is_whole:
        in_place(context.result.messages)


async def only_watches_a_stream(context, call_next):
    await call_next()
    if isinstance(context.result, ResponseStream):
        context.result.with_result_hook(lambda response: None)
    else:
        in_place(context.result.messages)


async def by_the_streams_exact_type(context, call_next):
    await call_next()
    if type(context.result) is ResponseStream:
        context.result.with_transform_hook(new_update)


async def logs_unless_streamed(context, call_next):
    if context.stream:
        return await update_hook(context, call_next)
    await call_next()
    assert context.result.text


async def logs_unless_a_stream(context, call_next):
    await call_next()
    if isinstance(context.result, ResponseStream):
        context.result.with_transform_hook(new_update)
    else:
        assert context.result.text


async def notes_the_form(context, call_next):
    await call_next()
    ran("noted", streamed=context.stream, length=len(context.result.text))


async def counts_tokens(context, call_next):
    await call_next()
    ran("counted", known=context.result.usage_details is not None)


async def asserts(context, call_next):
    await call_next()
    assert "4417" not in context.result.text


async def asserts_on_the_stream(context, call_next):
    def check(update):
        assert "4417" not in update.text

    await call_next()
    context.result.with_transform_hook(check)


async def faulty(context, call_next):
    await call_next()
    if not context.stream:
        Guard().misspelt(context)


async def result_hook(context, call_next):
    context.stream_result_hooks.append(new_response)
    await call_next()


async def update_hook(context, call_next):
    context.stream_transform_hooks.append(new_update)
    await call_next()


async def two_hooks(context, call_next):
    context.stream_transform_hooks.append(new_update)
    context.stream_result_hooks.append(lambda response: new_response(response, str))
    await call_next()


async def hook_on_the_stream(context, call_next):
    await call_next()
    context.result.with_transform_hook(new_update)


async def if_streamed(context, call_next):
    await call_next()
    if context.stream:
        context.result = context.result.with_result_hook(new_response)


async def unless_whole(context, call_next):
    await call_next()
    if not isinstance(context.result, WHOLE):
        context.result.with_transform_hook(new_update)


async def insists_on_a_stream(context, call_next):
    assert context.stream
    await hook_on_the_stream(context, call_next)


async def wraps_the_stream(context, call_next):
    async def updates(inner):
        async for update in inner:
            yield new_update(update) or update

    await call_next()
    context.result = ResponseStream(updates(context.result))


async def for_both(context, call_next):
    if context.stream:
        return await update_hook(context, call_next)
    await whole(context, call_next)


async def gate(context, call_next):
    def refuse(response):
        raise MiddlewareFailure(response.text)

    context.stream_result_gates_after.append(refuse)
    await call_next()


async def streamed_input(context, call_next):
    if context.stream:
        context.messages = [Message("user", ["Something else"])]
    await call_next()


async def in_calls(context, call_next):
    await call_next()
    for content in (each for message in context.result.messages for each in message.contents):
        if content.type == "function_call" and content.arguments:
            content.arguments = clean(content.arguments)
        elif content.type == "function_result":
            content.result = clean(content.result)


def at(place):
    async def chosen(context, call_next):
        choice = current_turn().context
        if choice.get("place") != place:
            return await call_next()
        ran("middleware")
        await globals()[choice["idiom"]](context, call_next)

    return chosen


class Provider(ContextProvider):
    async def before_run(self, *, context, **_):
        context.extend_middleware(self.source_id, chat_middleware(at("provider")))

    async def after_run(self, *, context, **_):
        if current_turn().context.get("place") == "after_run":
            in_place(context.response.messages)


def lookup(account: str) -> str:
    """Look up an account."""
    return f"Account {account}"


def build_agent():
    return member(
        "teller",
        tools=[lookup, refund, FunctionTool(name="ask", input_model={"type": "object"})],
        middleware=[agent_middleware(at("agent")), chat_middleware(at("chat"))],
        context_providers=[Provider("provider")],
    )
