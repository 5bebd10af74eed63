"""A2A 1.0 and 0.3 over JSON-RPC, on the official SDK. A context is a session."""
