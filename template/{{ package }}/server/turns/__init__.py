"""A turn from admission to commit. Nothing here knows of HTTP."""
