"""Which turn a request follows, whether it is a retry, and what was refused, for every protocol."""
