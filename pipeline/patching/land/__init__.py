"""Exact landing, which knows no language. A patch fits, git's three-way merge of it is clean, its reverse
fits, or a person has recorded this very conflict.
"""
