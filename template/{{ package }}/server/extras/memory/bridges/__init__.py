"""The framework's own memory interfaces, served from `current_turn().memory`."""
