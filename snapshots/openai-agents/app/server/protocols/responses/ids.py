"""The ids of a response's items. They have its stem, so they lead back to it."""

import re

from ...conversations.addresses import STEM
from ...conversations.responses import facts
from ...sessions.formats import Record

ITEM_ID = re.compile(rf"[a-z]{{2,4}}_({STEM.pattern})(_\d{{1,9}}){{1,2}}(\.[\w-]+)?", re.ASCII)


def stem_in(item_id: str | None) -> str | None:
    found = ITEM_ID.fullmatch(item_id or "")
    return found[1] if found else None


def call_ids(record: Record) -> list[str]:
    """What the client is to call its calls by. Some clients send back no other id."""
    stem, calls = facts(record).get("stem"), enumerate(record.client_calls)
    return [f"call_{stem}_{n}" if stem else call.id for n, call in calls]


def name_approvals(record: Record) -> None:
    """Give them ids that lead to the response. They are the same on every protocol."""
    if stem := facts(record).get("stem"):
        names = {old: f"apr_{stem}_{n}" for n, old in enumerate(record.approvals)}
        record.approvals = {names[old]: call for old, call in record.approvals.items()}
        record.questions = {names[old]: asked for old, asked in record.questions.items()}
