"""Steps and options that make the recording model misbehave as real ones do."""

from dataclasses import dataclass, field

from app.demo.conversation import INPUT_TOKENS, OUTPUT_TOKENS


@dataclass
class Tokens:
    """`input` includes `cached` and `written`, and `output` includes `reasoning`."""

    input: int = INPUT_TOKENS
    output: int = OUTPUT_TOKENS
    cached: int = 0
    written: int = 0
    reasoning: int = 0

    @property
    def fresh(self):
        return self.input - self.cached - self.written


@dataclass
class Reply:
    """A step that says exactly how the model answers.

    A call's arguments may be text, which is sent as it is. `finish` is stop, length,
    content_filter, refusal or, on Claude, pause. With None, the stream closes inside the reply's
    last part.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = "stop"
    thinks: bool = False
    tokens: Tokens | None = None
    reasoning_field: str = "reasoning_content"
    """Where Chat Completions puts the thought. Some servers say `reasoning`."""
    annotated: bool = False
    """Chat Completions also sends the chunks of Azure's asynchronous filter, with no `delta`."""
    signature: str | None = None
    server: str | None = None
    """These two are filled in by the model."""


@dataclass
class Busy:
    """A step that is throttling (429) or overload (503, 529), `times` in a row or for good."""

    status: int = 429
    times: float = float("inf")
    in_stream: bool = False
    """The error comes after a 200, before any text."""


class Blocked:
    """A step in which the provider's filter stops the prompt. It stays in place."""


@dataclass
class Rules:
    """What a service asks of a request, beyond what every one of them does."""

    exact: bool = False
    """Signatures and item ids must be this vendor's and the user speaks last. On Bedrock, roles
    alternate and tool blocks need a `toolConfig`. On Responses, no id comes twice."""
    window: int | None = None
    """The context limit in tokens. With one, replies also report the request's real size."""
    overflow: str | None = None
    """How the limit is reported, if not the usual way: in_stream, vllm or llama.cpp."""
    binds_thinking: bool = False
    """Claude's thinking is valid only after the very prefix that it was written after."""
    needs_reasoning: bool = False
    """Chat Completions wants `reasoning_content` beside each call."""
    server: str | None = None
    """Whose Chat Completions it is: deepseek, gemini, openrouter, mistral or snowflake. On
    Converse, llama has the limits of Llama, Mistral and Palmyra together."""
    blocks: tuple[str, ...] = ()
    """Texts that trip the filter, anywhere in a request."""
    refuses: tuple[str, ...] = ()
    """Texts that get a 400 that explains nothing, if a call or a tool's result has them."""
    model: str | None = None
    """The model behind the name in the request, as with an Azure deployment."""
