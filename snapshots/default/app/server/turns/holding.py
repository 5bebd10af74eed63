"""Decides whether a reply goes out as it is written, or once the agent's filters have run."""

import logging
from collections.abc import Sequence

from app.server.adapters.reply import Reply
from app.server.settings import Settings

logger = logging.getLogger(__name__)


class Holding:
    def __init__(self, settings: Settings) -> None:
        self._mode = settings.stream_text
        self._said: set[str] = set()

    def apply(self, reply: Reply, filters: Sequence[str]) -> None:
        """`filters` name what may change or refuse the reply."""
        self.announce(filters)
        reply.held |= self._mode == "checked"
        if filters and self._mode != "live":
            reply.hold_for_filters()

    def announce(self, filters: Sequence[str]) -> None:
        """The log gets each name once."""
        new = [name for name in dict.fromkeys(filters) if name not in self._said]
        if new and self._mode == "auto":
            self._said.update(new)
            logger.info(
                "replies are held until their turn ends, since these may change or refuse them: "
                "%s. If they never do, AGENT_STREAM_TEXT=live streams the replies.",
                "; ".join(new),
            )
