"""Scripts that run in the environment under test: standard library only, and any Python from 3.8."""
