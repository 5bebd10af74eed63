"""A workflow with an input schema, on ADK alone. TEXT_KEY is where a prompt goes."""

import json

from app.faithful import bare


class Conversation(bare.Conversation):
    def __init__(self, module, user, session_id):
        super().__init__(module, user, session_id)
        self._key = getattr(module, "TEXT_KEY", None)

    async def ask(self, prompt, context):
        if isinstance(prompt, str) and not prompt.startswith("{"):
            prompt = {self._key: prompt}
        return await super().ask(prompt if isinstance(prompt, str) else json.dumps(prompt), context)
