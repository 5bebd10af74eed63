"""Events, steps, errors, settings and the turn's context, which every level uses."""
