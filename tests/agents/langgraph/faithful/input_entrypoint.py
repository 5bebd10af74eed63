"""An @entrypoint that remembers, with a task that a pause must not repeat."""

from langgraph.func import entrypoint, task
from langgraph.types import interrupt

from app.model import get_model
from app.oracle import Ask, Respond

BARE = "_inputs"


@task
def rhyme(word):
    return get_model().invoke(f"Rhyme with {word}").text


@entrypoint()
def poem(word: str, *, previous=None):
    line = rhyme(word).result()
    return [*(previous or []), f"{line}{interrupt('Which mark?')}"]


def build_agent():
    return poem


CONVERSATION = [
    Ask("cat", "hat"),
    Respond("!"),
    Ask("mole", "hole", user="ben"),
    Respond(".", user="ben"),
    Ask("dog", "fog"),
    Respond("?"),
]
