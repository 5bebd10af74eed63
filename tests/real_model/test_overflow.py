"""Conversations that outgrow a real model's context of 1,024 tokens, with no setting changed."""

from tests.harness import error_code, new_id

TURNS, RECENT, MOST_REFUSED = 25, 3, 4


def fact(number):
    return f"Box {number} is on shelf {number + 100} of the old barn by the river, behind the red tractor and under the stairs. Is that clear? Say yes or no."


def said(server, prompt, session):
    done = server.stream(prompt, session)[-1]
    assert done["type"] == "done", f"{prompt}\n{done}"
    return done


def test_25_short_prompts_all_succeed(server, relay):
    session, history, refused, dropped = new_id(), [], 0, 0

    for turn in range(1, TURNS + 1):
        done = said(server, fact(turn), session)

        *refusals, call = relay.take()
        assert all(refusal.overflowed for refusal in refusals)
        refused += len(refusals)
        assert (done["turn"], done["result"]) == (turn, call.text)
        # Whole turns go, the oldest first, and the recent ones stay.
        *kept, newest = call.messages
        assert newest == ("user", fact(turn))
        assert len(kept) % 2 == 0 and len(kept) >= min(len(history), 2 * RECENT)
        assert kept == history[len(history) - len(kept) :]
        if len(history) - len(kept) > dropped:
            assert done.get("warnings"), f"turn {turn} dropped turns in silence"
        if kept == history:
            assert not done.get("warnings")
        dropped = len(history) - len(kept)
        history += [newest, ("assistant", call.text)]

    assert dropped, "the conversation never outgrew the context"
    # A server that forgot what fitted would be refused on each of the last seven turns or more.
    assert 1 <= refused <= MOST_REFUSED
    transcript = server.session(session).json()["messages"]
    assert [(message["role"], message["content"]) for message in transcript] == history


def test_a_prompt_that_cannot_fit_costs_no_history(server, relay):
    session, history = new_id(), []
    for turn in (1, 2):
        done = said(server, fact(turn), session)
        history += [("user", fact(turn)), ("assistant", done["result"])]
    relay.take()

    response = server.post("word " * 1500, session)

    assert error_code(response) == (400, "context_overflow")
    assert {call.overflowed for call in relay.take()} == {True}
    done = said(server, fact(3), session)
    [call] = relay.take()
    assert call.messages == [*history, ("user", fact(3))]
    assert done["turn"] == 3 and not done.get("warnings")
