"""A saved turn goes out again at the positions that its live readers saw."""

from app.server.adapters.reply import Reply
from app.server.core.events import Progress, Reasoning, Replace, ToolCall
from app.server.sessions.formats import Record, encode
from app.server.turns.shapes import numbered, shape_of


def played(final):
    reply = Reply((sent := []).append)
    reply.think("Hmm")
    reply.think(".")
    reply.say("Card ", "a", "clerk")
    reply.say("4417", "a", "clerk")
    reply.end(final, "a", "clerk")
    reply.call(ToolCall("1", "look", {}))
    sent.append(Progress("1", "half"))
    reply.result("1", "found")
    reply.say("Bye", "b", "boss")
    reply.close()
    return sent, Record(events=reply.recorded(), shape=shape_of(sent))


def test_all_but_reasoning_and_progress_comes_again():
    sent, record = played("Card 4417")
    kept = [(n, e) for n, e in enumerate(sent) if not isinstance(e, Progress | Reasoning)]
    assert list(numbered(record)) == kept


def test_text_that_a_filter_took_back_never_comes_again():
    sent, record = played("Card [hidden]")
    *tools, last = numbered(record)
    assert [(n, sent[n]) for n, _ in tools] == tools
    assert last == (len(sent), Replace("Card [hidden]\n\nBye"))
    assert b"4417" not in encode(record)
