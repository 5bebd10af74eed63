"""ADK alone, with the credential service that its own server supplies."""

from google.adk.auth.credential_service.in_memory_credential_service import (
    InMemoryCredentialService,
)

from app.faithful import bare

CREDENTIALS = InMemoryCredentialService()


class Conversation(bare.Conversation):
    def __init__(self, module, user, session_id):
        super().__init__(module, user, session_id)
        self._runner.credential_service = CREDENTIALS
