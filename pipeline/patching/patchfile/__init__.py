"""Patch files: read in the forms that people have them, written in one form."""

from pipeline.patching.patchfile.levels import Tree, tree_of
from pipeline.patching.patchfile.reader import read_patches, read_series, slug
from pipeline.patching.patchfile.writer import format_patch, read_commit

__all__ = ["Tree", "format_patch", "read_commit", "read_patches", "read_series", "slug", "tree_of"]
