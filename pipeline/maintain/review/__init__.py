"""What a line holds, and what a command did to it."""
