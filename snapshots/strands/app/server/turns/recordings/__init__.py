"""Records the steps of a turn, so that another run of it repeats none and ends the same."""
