"""From a line's base and the patch sets to its fork."""
