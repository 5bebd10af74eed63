"""Providers' wire formats. Each module has `routes(script)` and `environment(url)`."""
