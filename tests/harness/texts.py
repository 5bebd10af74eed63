import re


def mentions(text, digits):
    """Not as a part of a random id or a time, which hold any four digits now and then."""
    return bool(re.search(rf"(?<![0-9a-f]){digits}(?![0-9a-f])", text))
