from agent_framework import ContextProvider

from app.faithful._cast import member


class Memories(ContextProvider):
    user_id = "guest"


def build_agent():
    return member("clerk", context_providers=[Memories("memories")])
