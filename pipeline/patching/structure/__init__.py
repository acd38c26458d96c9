"""Reading code without a parser: its words, its blocks, and the place of each line."""
