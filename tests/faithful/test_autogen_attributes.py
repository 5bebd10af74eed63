"""An agent is built for each turn, so what it does not save is gone at the next."""

from tests.faithful import Approve, Call, on

pytestmark = on("autogen")


def test_the_log_names_an_attribute_that_a_turn_changed_and_nothing_saves(site):
    saving = site.chat("ledger")
    saving.ask("Book it", Call("book", {"item": "tea"}))
    saving.answer(Approve("Done."))
    for _ in range(2):
        site.chat("forgetful").ask("Hello")
    told = [line for line in site.server.log.splitlines() if "the next turn will not have" in line]
    assert [
        sum(name in line for line in told) for name in ("Tally.heard", "Tally.", "Ledger.")
    ] == [1, 1, 0]
