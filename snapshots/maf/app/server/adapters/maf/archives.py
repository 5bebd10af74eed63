"""A history provider with storage of its own, such as files or Redis.

The model's history has to be the session's, which is windowed and undone with a turn. So the
provider is still given all that it would save, and is read only to see that it agrees.
"""

import logging
from collections.abc import Sequence
from typing import Any

from agent_framework import ContextProvider, HistoryProvider, InMemoryHistoryProvider, Message

from .scope import SCOPE

logger = logging.getLogger(__name__)
State = dict[str, Any] | None


def in_session(provider: ContextProvider) -> ContextProvider:
    """One with hooks of its own does more than store messages, and is left to be refused."""
    if (
        isinstance(provider, HistoryProvider)
        and not isinstance(provider, InMemoryHistoryProvider)
        and provider.load_messages
        and type(provider).before_run is HistoryProvider.before_run
        and type(provider).after_run is HistoryProvider.after_run
    ):
        return Archived(provider)
    return provider


class Archived(InMemoryHistoryProvider):
    def __init__(self, archive: HistoryProvider) -> None:
        super().__init__(
            archive.source_id,
            store_inputs=archive.store_inputs,
            store_context_messages=archive.store_context_messages,
            store_context_from=archive.store_context_from,
            store_outputs=archive.store_outputs,
        )
        self._archive, self._has_differed = archive, False

    async def get_messages(
        self, session_id: str | None, *, state: State = None, **kwargs: Any
    ) -> list[Message]:
        if not SCOPE.get():  # the owner's own code runs the agent
            return await self._archive.get_messages(session_id, state=state, **kwargs)
        messages = await super().get_messages(session_id, state=state)
        if not self._has_differed:
            loaded = await self._archive.get_messages(session_id, state=_own(state), **kwargs)
            theirs, ours = _texts(loaded), _texts(messages)
            if theirs and theirs[-len(ours) :] != ours:
                self._has_differed = True
                logger.warning(
                    "%s holds another history than a session, and the model gets the session's. "
                    "To shorten or add to what the model reads, use a context provider",
                    type(self._archive).__name__,
                )
        return messages

    async def save_messages(
        self,
        session_id: str | None,
        messages: Sequence[Message],
        *,
        state: State = None,
        **kwargs: Any,
    ) -> None:
        if SCOPE.get():
            await super().save_messages(session_id, messages, state=state)
            state = _own(state)
        await self._archive.save_messages(session_id, messages, state=state, **kwargs)


def _own(state: State) -> State:
    return None if state is None else state.setdefault("archive", {})


def _texts(messages: Sequence[Message]) -> list[str]:
    return [message.text for message in messages if message.text]
