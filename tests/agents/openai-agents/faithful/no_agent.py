"""A file that forgets to return its agent, which the server refuses."""


def build_agent():
    return None
