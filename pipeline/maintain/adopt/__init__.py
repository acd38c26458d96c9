"""Taking patch files, picks or a whole branch into a set."""
