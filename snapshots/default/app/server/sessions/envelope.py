"""What every head and part is sealed in: a line of JSON with its format and a checksum."""

import json
import zlib

from ..core.errors import ApiError

FORMAT = 3
USUAL_FORMAT = 2
"""Few heads need more, so the replicas of a rollout share every other session."""


def seal(body: bytes, version: int = USUAL_FORMAT) -> bytes:
    return b'{"format":%d,"crc32":%d}\n' % (version, zlib.crc32(body)) + body


def unseal(data: bytes | None) -> bytes:
    """Raises ValueError if it is damaged."""
    line, _, body = (data or b"").partition(b"\n")
    match json.loads(line.decode()):
        case {"format": int(version)} if version > FORMAT:
            message = f"This session is in format {version}, from a newer server. Update this one."
            raise ApiError("session_incompatible", message)
        case {"format": int(), "crc32": checksum} if checksum == zlib.crc32(body):
            return body
    raise ValueError("bad envelope")
