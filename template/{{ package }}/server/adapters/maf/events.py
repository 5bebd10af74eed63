"""One run's text: streamed as it comes, then corrected to what the agent ended with."""

from collections.abc import Iterable

from agent_framework import AgentResponseUpdate, Message

from ..reply import Reply


class Events:
    def __init__(self, reply: Reply | None, speaker: str | None = None) -> None:
        """With no `reply`, nobody hears it."""
        self._reply, self._speaker = reply, speaker
        self._said: list[list[str]] = []
        self._open = False
        self._source: object = None

    @property
    def last(self) -> str:
        return "".join(self._said[-1]) if self._said else ""

    def hear(self, update: AgentResponseUpdate, source: object) -> None:
        """Each middleware passes the text on. The first to have any is nearest to the model."""
        for content in update.contents:
            # The Responses client repeats the whole text at its end.
            if content.type == "text" and "replace" not in (content.merge_mode, update.merge_mode):
                self._source = source if self._source is None else self._source
                if source is self._source:
                    self.say(content.text or "")

    def say(self, text: str) -> None:
        if not (text and self._reply):
            return
        if not self._open:
            self._open = True
            self._said.append([])
        self._said[-1].append(text)
        self._reply.say(text, (self, len(self._said)), self._speaker)

    def pause(self) -> None:
        if self._open and self._reply:
            self._open = False
            self._reply.end(key=(self, len(self._said)))

    def finish(self, messages: Iterable[Message]) -> None:
        final = texts(messages)
        if not self._said:
            self.say("".join(final))
        elif self._reply and "".join(final) != "".join(map("".join, self._said)):
            # A filter may have merged or dropped messages, so they are paired from the end.
            for number in range(len(self._said), 0, -1):
                text = "".join(final) if number == 1 else final.pop() if final else ""
                self._reply.revise(text, (self, number))
        self.pause()


def texts(messages: Iterable[Message]) -> list[str]:
    """Of the assistant's messages that have any. `Message.text` would put spaces in."""
    contents = (message.contents for message in messages if message.role == "assistant")
    joined = ("".join(c.text or "" for c in each if c.type == "text") for each in contents)
    return list(filter(None, joined))
