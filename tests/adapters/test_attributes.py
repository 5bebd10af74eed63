"""The attributes of the owner's hook objects, apart for each user."""

from contextvars import copy_context

import pytest

from app.server.adapters.attributes import own_attributes, separate
from app.server.core.context import CURRENT, LOCAL_USER, TurnContext


class Hook:
    def __init__(self):
        self.calls, self.blocked, self.by_user = 0, ["old"], {}

    def count(self):
        self.calls += 1
        return self.calls


@pytest.fixture
def hook():
    separate((), [made := Hook()])
    return made


def turn(work, user="ana", session="one"):
    def run():
        CURRENT.set(TurnContext(user, session, {}, {}, {}, None))
        with own_attributes():
            return work()

    return copy_context().run(run)


def test_without_users_each_session_has_its_own(hook):
    assert [turn(hook.count, LOCAL_USER, session) for session in "aba"] == [1, 1, 2]


def test_a_users_overlapping_turns_count_together(hook):
    assert turn(lambda: [hook.count(), turn(hook.count), hook.count()]) == [1, 2, 3]


def test_what_the_owner_sets_outside_a_turn_reaches_everyone(hook):
    turn(lambda: hook.blocked.append("mine"))
    turn(lambda: hook.blocked, "ben")
    hook.blocked.append("added")
    assert turn(lambda: hook.blocked, "ben") == ["old", "added"]
    hook.blocked = ["new"]
    assert turn(lambda: hook.blocked) == ["new"]


def test_an_entry_under_the_user_is_seen_outside_turns(hook):
    turn(lambda: hook.by_user.update(ana="tea"))
    assert hook.by_user.pop("ana") == "tea"
    assert turn(lambda: hook.by_user) == {}
