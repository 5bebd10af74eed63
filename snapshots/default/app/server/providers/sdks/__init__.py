"""Reaches the model calls of whichever clients the owner's code imports, now or later.

The owner chooses their versions. Where one has changed, its calls go out as they are, and the log
says so.
"""

from functools import cache

from ...core.importing import when_imported
from .. import transport
from . import botocore, genai, openai


@cache
def install() -> None:
    when_imported("httpx", transport.hook)
    when_imported("httpx2", transport.hook)
    when_imported("botocore.auth", botocore.note_signers)
    when_imported("botocore.client", botocore.watch_clients)
    when_imported(genai.MODULE, genai.keep_to_httpx)
    when_imported(openai.MODULE, openai.skip_plain_fields)
