"""Ranks texts by the words that they share with a query."""

import asyncio
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from ...stores.contract import Store

MAX_QUERY_WORDS = 256
ACCENTS = re.compile("[\u0300-\u036f]")
# Thai, kana and Han are written without spaces, so each character counts as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# `\w` lacks the vowel signs of Indian scripts.
WORD = re.compile(f"[{UNSPACED}]|(?:[^\\W_{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")


@runtime_checkable
class TextSearch(Protocol):
    """For a store whose database can search text."""

    async def rank(self, words: Sequence[str], texts: Sequence[str]) -> list[int]:
        """The places of the texts that have any of the words, best first and then in order."""


class Ranker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loop = asyncio.get_running_loop()

    async def rank(self, query: str, texts: Sequence[str]) -> list[int]:
        """The places of the texts that match, best first."""
        # Only words reach the store, so nothing in a query is an operator.
        wanted = list(dict.fromkeys(words(query)))[:MAX_QUERY_WORDS]
        if not (wanted and texts):
            return []
        documents = await asyncio.to_thread(lambda: list(map(words, texts)))
        if not isinstance(self._store, TextSearch):
            return _by_shared_words(wanted, documents)
        ranking = self._store.rank(wanted, list(map(" ".join, documents)))
        # A tool's thread may run a loop of its own, which the store's connections are not on.
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ranking, self._loop))


def words(text: str) -> list[str]:
    plain = ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return WORD.findall(unicodedata.normalize("NFC", plain))


def _by_shared_words(wanted: list[str], documents: list[list[str]]) -> list[int]:
    """A rare word counts for more."""
    shared = [set(wanted).intersection(document) for document in documents]
    uses = Counter(word for found in shared for word in found)
    scores = [math.fsum(1 / uses[word] for word in found) for found in shared]
    return sorted((place for place, found in enumerate(shared) if found), key=lambda p: -scores[p])
