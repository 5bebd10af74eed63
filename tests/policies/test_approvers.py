"""Who may decide what, in one framework-less agent. test_authorised.py has the frameworks."""

import asyncio

import pytest

from app.server import ApiError, Caller, run_turn
from app.server.core.errors import StartupError
from app.server.stores.contract import Key
from tests.harness import error_code
from tests.policies.shop import by_amount, until

FORBIDDEN, PENDING, USED = (403, "forbidden"), (409, "approval_pending"), (409, "approval_used")


async def test_the_inbox_has_enough_to_decide_on_for_those_who_may(till):
    [approval] = await till.ask("refund 500")
    [entry] = await till.inbox()
    assert entry == {
        "id": approval,
        "user": "ana",
        "session_id": "s",
        "agent": "agent",
        "tool": "refund",
        "arguments": {"amount": 500},
        "role": "manager",
        "asked_at": entry["asked_at"],
        "prompt": "refund 500",
        "text": "Let me ask.",
    }
    for user in ("ana", "ben", "dora"):
        assert await till.inbox(user) == []
        assert error_code(await till.decide(approval, user)) == FORBIDDEN
    for unknown in ("apr_1", "x.", f"x{approval}", approval[:-4]):
        assert error_code(await till.decide(unknown)) == (404, "not_found")


async def test_a_gateways_person_has_only_their_own_roles(till):
    await till.ask("refund 500 5000")
    assert await till.inbox("webui", **{"X-User-Id": "bob"}) == []
    assert [e["role"] for e in await till.inbox("webui", **{"X-User-Id": "eve"})] == ["director"]


async def test_the_inbox_comes_in_pages_across_users(till):
    asked = [await till.ask("refund 500", f"s/{n} ü", ("ana", "ben")[n % 2]) for n in range(5)]
    await till.ask("refund 5", "plain")
    seen, cursor = [], ""
    while cursor is not None:
        page = (await till.send("GET", f"/approvals?limit=2&cursor={cursor}", user="mia")).json()
        seen, cursor = [*seen, [each["id"] for each in page["approvals"]]], page["next"]
    assert seen == [asked[4] + asked[3], asked[2] + asked[1], asked[0]]


@pytest.mark.parametrize("last", ["ana", "mia", "dora"])
async def test_decisions_are_kept_until_all_are_in(shop, till, last):
    ids = dict(zip(("ana", "mia", "dora"), await till.ask("refund 5 500 5000"), strict=True))
    for user in sorted(ids, key=last.__eq__):
        replica = await shop.open(approvers={"refund": by_amount})
        assert not shop.paid and ids[user] in [a["id"] for a in (await replica.read())["approvals"]]
        reply = await (
            replica.answer(ids[user]) if user == "ana" else replica.decide(ids[user], user)
        )
        assert reply.status_code == (202 if user != "ana" else 200 if user == last else 409)
        assert ids[user] not in [each["id"] for each in (await replica.read())["approvals"]]
        assert user == "ana" or error_code(await replica.decide(ids[user], user)) == USED
    assert shop.paid == [(5, "ana"), (500, "mia"), (5000, "dora")]
    head = (await till.server.sessions.read(Key("ana", "s"))).head
    assert (head.tags, head.kept()) == ({"agent:", "status:idle"}, [])


async def test_a_client_that_approves_all_has_its_own_answer_kept(shop, till):
    _, theirs = await till.ask("refund 5 500")
    assert error_code(await till.say("approve")) == FORBIDDEN
    assert (await till.decide(theirs)).json()["status"] == "running"
    assert shop.paid == [(5, "ana"), (500, "mia")]


async def test_the_requester_may_withdraw_even_what_is_approved(shop, till):
    first, second = await till.ask("refund 500 600")
    assert (await till.decide(first)).json()["status"] == "paused"
    done = (await till.say("deny")).json()
    assert [call["decided_by"] for call in done["tool_calls"]] == ["ana", "ana"]
    assert error_code(await till.decide(second)) == USED
    assert (shop.paid, await till.inbox()) == ([], [])


async def test_the_requester_cannot_overturn_a_denial(shop, till):
    await till.decide((await till.ask("refund 500 5"))[0], approved=False, reason="No receipt.")
    denied, _ = (await till.say("approve")).json()["tool_calls"]
    assert shop.paid == [(5, "ana")] and denied["decided_by"] == "mia"
    assert "role manager" in denied["result"] and "No receipt." in denied["result"]


@pytest.mark.parametrize(
    ("asked", "user", "edit", "status"),
    [
        (5, "ana", {"amount": 500}, 403),
        (500, "ana", {"amount": 400}, 403),
        (500, "ana", {}, 403),  # on which the rule raises
        (500, "ana", {"amount": 50}, 200),
        (500, "mia", {"amount": 5000}, 403),
        (5000, "mia", {"amount": 500}, 403),
        (500, "mia", {}, 403),
        (500, "mia", {"amount": 200, "to": "me"}, 400),
        (500, "mia", {"amount": 50}, 202),
    ],
)
async def test_edited_arguments_are_judged_again(shop, till, asked, user, edit, status):
    [approval] = await till.ask(f"refund {asked}")
    send = till.answer if user == "ana" else till.decide
    assert (await send(approval, arguments=edit)).status_code == status
    assert shop.paid == ([(50, user)] if status < 400 else [])
    assert len((await till.read())["approvals"]) == (status >= 400)


async def test_a_bad_edit_is_not_kept_for_later(till):
    first, _ = await till.ask("refund 500 600")
    assert (await till.decide(first, arguments={"amount": 200, "to": "me"})).status_code == 400
    assert len(await till.inbox()) == 2


@pytest.mark.parametrize("rule", [lambda _: 1 / 0, lambda _: False, lambda _: ""])
async def test_a_rule_that_fails_lets_nobody_approve(shop, rule):
    till = await shop.open(approvers={"refund": rule})
    [approval] = await till.ask("refund 5")
    assert error_code(await till.answer(approval)) == FORBIDDEN
    assert (await till.answer(approval, False)).status_code == 200 and not shop.paid


@pytest.mark.parametrize(
    "approvers", [{"refnud": "manager"}, {"refund": ["manager"]}, {"refund": asyncio.sleep}]
)
async def test_start_up_refuses_a_rule_that_would_guard_nothing(shop, approvers):
    with pytest.raises(StartupError, match="approvers"):
        await shop.open(approvers=approvers)


async def test_two_managers_on_two_replicas_run_it_once(shop, till):
    other, shop.is_slow = await shop.open(approvers={"refund": by_amount}), True
    path, body = f"/approvals/{(await till.ask('refund 500'))[0]}", {"approved": True}
    replies = await asyncio.gather(
        till.send("POST", path, body, "mia"), other.send("POST", path, body, "max")
    )  # both are answered while the turn still runs
    assert sorted(reply.status_code for reply in replies) == [202, 409]
    await until(lambda: shop.paid)
    assert shop.paid == [(500, "mia" if replies[0].is_success else "max")]


async def test_going_back_does_not_get_round_it(shop, till):
    [left] = await till.ask("refund 500")
    [again] = [a["id"] for a in (await till.say("refund 500", from_turn=0)).json()["approvals"]]
    assert [each["id"] for each in await till.inbox()] == [again]
    assert (await till.decide(left)).status_code == 404
    await till.decide(again)
    assert (await till.say("approve", from_turn=2)).is_error
    assert error_code(await till.answer(again)) == USED and shop.paid == [(500, "mia")]


async def test_a_pause_from_before_the_rule_needs_the_role(shop):
    [approval] = await (await shop.open()).ask("refund 500")
    till = await shop.open(approvers={"refund": "manager"})
    [entry] = await till.inbox()
    assert (await till.read())["approvals"][0]["role"] == "manager"
    assert error_code(await till.answer(approval)) == FORBIDDEN
    await till.decide(entry["id"])
    assert shop.paid == [(500, "mia")]


async def test_replicas_with_other_rules_take_the_safe_side(shop, till):
    plain = await shop.open()
    await till.inbox()
    [known], [unknown] = await till.ask("refund 500", "t"), await plain.ask("refund 500")
    refused = await plain.say(session="t", approvals=[{"id": known, "approved": True}])
    assert error_code(refused) == error_code(await till.answer(unknown)) == FORBIDDEN
    assert len(await till.inbox()) == 2 and not shop.paid


async def test_a_kept_approval_does_not_outlast_a_stricter_rule(shop, till):
    own, theirs = await till.ask("refund 5 500")
    await till.decide(theirs)
    strict = await shop.open(approvers={"refund": lambda a: by_amount(a) and "director"})
    assert error_code(await strict.answer(own)) == PENDING and not shop.paid
    assert [each["id"] for each in await strict.inbox("dora")] == [theirs]


async def test_only_the_one_local_user_may_approve_their_own(shop):
    async def anyone(request):
        return Caller("local", roles={"manager"})

    rules = {"approvers": {"refund": "manager"}}
    for till in (
        await shop.open({"auth": "none", "roles": "local:manager"}, **rules),
        await shop.open({"auth": None}, authenticate=anyone, **rules),
    ):
        [approval] = await till.ask("refund 1", session := str(id(till)))
        assert error_code(await till.say("approve", session)) == FORBIDDEN
        assert error_code(await till.decide(approval)) == FORBIDDEN
    till = await shop.open({"auth": None}, **rules)
    first, _ = await till.ask("refund 1 2")
    assert first in [each["id"] for each in await till.inbox()]
    await till.decide(first)
    await till.say("approve")
    assert shop.paid == [(1, "local"), (2, "local")]


async def test_run_turn_cannot_approve_it(shop, till):
    approvals = [{"id": (await till.ask("refund 500"))[0], "approved": True, "by": "mia"}]
    with pytest.raises(ApiError, match="someone else"):
        await run_turn(till.app, user="ana", session_id="s", approvals=approvals)
    assert not shop.paid
