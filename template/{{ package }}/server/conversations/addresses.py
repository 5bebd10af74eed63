"""An id that names a session and a turn, so that it needs no index: a prefix, then a stem."""

import base64
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from ..stores.contract import Key, is_valid_id

STEM = re.compile(r"([\w-]{1,1400})_([1-9]\d{0,8})_[0-9a-f]{16}", re.ASCII)


@dataclass(frozen=True)
class Address:
    key: Key
    turn: int
    id: str

    @classmethod
    def new(cls, key: Key, turn: int, prefix: str = "") -> Self:
        # The random end tells it from a failed turn, or an erased session's, with the same number.
        session = base64.urlsafe_b64encode(key.session_id.encode()).decode().rstrip("=")
        return cls(key, turn, f"{prefix}{session}_{turn}_{secrets.token_hex(8)}")

    @classmethod
    def of(cls, user: str, name: str, prefix: str = "") -> Self | None:
        with suppress(ValueError):
            if name.startswith(prefix) and (found := STEM.fullmatch(name, len(prefix))):
                session_id = base64.urlsafe_b64decode(found[1] + "==").decode()
                if is_valid_id(session_id):
                    return cls(Key(user, session_id), int(found[2]), name)
        return None
