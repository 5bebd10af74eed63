"""Compares rendered servers with the bare framework and a usual server: `scripts/bench`."""
