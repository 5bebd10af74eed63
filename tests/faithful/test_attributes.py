"""What middleware or a plugin keeps in its attributes is its user's, and nobody else's."""

from tests.faithful import on

pytestmark = on("adk", "langgraph", "maf")


def heard(chat, prompt):
    chat.ask(prompt, "Noted.")
    assert chat.runs
    return [{*run["words"]} - {None} for _, run in chat.runs]


def test_only_the_same_user_finds_it_again(site):
    first, other = site.chat("remembering"), site.chat("remembering")
    heard(first, "my secret")
    assert not any(heard(other, "Hello"))
    later = heard(site.chat("remembering", user=first.user), "Again")
    assert later == [{"my secret"}] * len(later)
