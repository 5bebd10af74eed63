"""OpenAI Responses: a chain or a conversation is a session, and a response is a turn."""
