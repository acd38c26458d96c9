"""One HTML page about a line and its wheel."""
