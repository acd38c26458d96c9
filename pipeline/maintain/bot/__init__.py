"""The GitHub bot: backports, rebases and merges on request, and the scheduled rebase of each line."""
