"""Moving a line to another upstream."""
