"""Telling the fork's test failures from upstream's and the machine's."""
