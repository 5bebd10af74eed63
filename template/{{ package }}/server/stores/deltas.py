"""Some bytes as pieces of others, so that a snapshot need hold only what its turn changed.

A delta is a line of JSON, then the bytes that are new. The line has the CRC-32 of the old bytes,
then a triple for each piece: how many new bytes come before it, its start and its end.
`sessions/snapshots.py` reads them, in every project.
"""

import json
import zlib
from collections.abc import Callable

PROBE = 32
NEAR = 4096
# These bound the work for a state that has changed all over.
MAX_FAR_SEARCHES = 64
MAX_PIECES = 1000


def make(old: bytes, new: bytes) -> bytes:
    pieces: list[tuple[int, int, int]] = []
    added: list[bytes] = []
    place = done = cursor = misses = 0  # `done` is in `new`, and `cursor` is its like in `old`
    far_searches = MAX_FAR_SEARCHES
    while place + PROBE <= len(new) and len(pieces) < MAX_PIECES:
        probe = new[place : place + PROBE]
        found = old.find(probe, cursor, cursor + NEAR)
        if found < 0 and far_searches and misses % 8 in (0, 7):
            # Ahead first, which is where a history goes on once its oldest turns have left.
            found = old.find(probe, 0 if misses % 8 else cursor)
            far_searches -= 1
        if found < 0:
            # Long strides cross new text quickly, and short ones find the fields that follow it.
            place += max(PROBE, min(place - done, len(new) - place) // 4)
            misses += 1
            continue
        before, after = _extent(memoryview(old), found, new, place, place - done)
        added.append(new[done : place - before])
        pieces.append((len(added[-1]), found - before, cursor := found + after))
        place = done = place + after
        misses = 0
    line = json.dumps([zlib.crc32(old), *pieces], separators=(",", ":"))
    return b"".join([line.encode(), b"\n", *added, new[done:]])


def _extent(old: memoryview, found: int, new: bytes, place: int, back: int) -> tuple[int, int]:
    """How far the two agree before and after these places."""
    return (
        _run(lambda a, b: new.endswith(old[found - b : found - a], 0, place - a), min(back, found)),
        _run(lambda a, b: new.startswith(old[found + a : found + b], place + a), len(old) - found),
    )


def _run(agree: Callable[[int, int], bool], most: int) -> int:
    """The length of the agreement, by halving, since a comparison is cheap at any length."""
    length = 0
    while length < most:
        middle = (length + most + 1) // 2
        length, most = (middle, most) if agree(length, middle) else (length, middle - 1)
    return length
