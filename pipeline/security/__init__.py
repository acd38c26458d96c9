"""Advisories: which of them list a fork, and what it has done about each."""
