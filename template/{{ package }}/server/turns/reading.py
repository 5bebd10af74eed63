"""Reads the files of one request, off the event loop."""

import asyncio
from collections.abc import Iterable

from ..core.errors import ApiError
from ..core.files import File
from .values import Feature

MAX_READ = 500
"""Even a tiny file takes milliseconds, and a body has room for thousands."""


class Reader:
    def __init__(self, features: Iterable[Feature]) -> None:
        self._converters = [convert for each in features if (convert := each.converter())]
        self._count = 0

    async def read(self, name: str | None, media_type: str | None, given: str | bytes) -> File:
        """From bytes, base64 or a `data:` URL. Raises unless the model can read it."""
        self._count += 1
        if self._count > MAX_READ:
            raise ApiError("too_large", f"No more than {MAX_READ} files of a request are read.")
        if isinstance(given, bytes):
            return await asyncio.to_thread(File.of, name, media_type, given, self._converters)
        return await asyncio.to_thread(File.decode, name, media_type, given, self._converters)
