"""The routes that every project has."""
