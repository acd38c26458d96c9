"""Checks: each set proves its effect on a line's base and on its fork, without a GPU."""
