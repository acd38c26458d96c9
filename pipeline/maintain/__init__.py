"""Daily work on a project: storing, rebasing, editing and exporting its patch files."""
