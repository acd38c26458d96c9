"""Cherry-picks: what to pick, where, what it needs first, and publishing the result."""
