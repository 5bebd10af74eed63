"""The formats of this project's provider. The module with its name has `install`."""
