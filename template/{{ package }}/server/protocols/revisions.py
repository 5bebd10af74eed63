"""Spreads a `Replace` event over the messages that a protocol has made of the reply."""


def revised(texts: list[str], whole: str) -> list[str]:
    """A filter changes one message at a time, so look for the one that leaves the rest as is."""
    for index in reversed(range(len(texts))):
        before, after = texts[:index], texts[index + 1 :]
        head, tail = "".join(before), "".join(after)
        if whole.startswith(head) and whole[len(head) :].endswith(tail):
            return [*before, whole[len(head) :].removesuffix(tail), *after]
    return [whole if index == len(texts) else "" for index, _ in enumerate(texts, 1)]
