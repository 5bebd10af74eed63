"""One file for each framework: how its tools are run, and what they can write to."""
