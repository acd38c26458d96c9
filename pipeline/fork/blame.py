"""From a file of the compiled tree back to the patches that change it."""

import posixpath

from pipeline.fork.hipify import neutral_path
from pipeline.fork.series import Fork


def patches_touching(fork: Fork, path: str) -> list[str]:
    """A HIP copy counts as the CUDA file that it was made from."""
    landed = {patch.name for patch in fork.patches if patch.commit}
    return [
        change.name
        for choice in fork.series
        for change in fork.changes_of(choice.name)
        if change.name in landed
        and any(
            neutral_path(posixpath.join(choice.entry.submodule, file.new_path)) == neutral_path(path)
            for file in change.files
            if file.new_path
        )
    ]
