"""Providers' wire formats. `routes` serves a script, and `environment` points clients at it."""
