"""What OpenAI's two APIs share."""
