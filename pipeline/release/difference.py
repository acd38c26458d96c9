"""How two series differ. Each comes from a wheel, a line, or a commit of the project."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pipeline.fork.selection import choose_series, patch_name
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of
from pipeline.support.folders import scratch_folder
from pipeline.support.git import Repository
from pipeline.support.trees import sync_folder
from pipeline.wheel.archive import open_wheel
from pipeline.wheel.provenance import PatchFate

Series = Mapping[str, PatchFate]


def differences(before: Series, now: Series) -> Iterator[tuple[str, str, str]]:
    """`added`, `changed` or `dropped`; the patch; and why it was dropped."""
    for name in {**now, **before}:
        was_in, is_in = (name in series and series[name].landed for series in (before, now))
        if was_in and not is_in:
            yield (
                "dropped",
                name,
                f"{now[name].status}: {now[name].reason}".rstrip(": ") if name in now else "removed",
            )
        elif is_in and (not was_in or before[name].sha256 != now[name].sha256):
            yield "changed" if was_in else "added", name, ""


def series_named(project: Project, word: str, line: str | None) -> Series:
    """`word` is a wheel, a line, COMMIT or COMMIT:LINE. Nothing is downloaded."""
    if word.endswith(".whl"):
        return _of_wheel(Path(word))
    if word in (owner := project.for_line(word)).config.lines:
        return _of_line(owner, word)
    revision, _, own_line = word.partition(":")
    try:
        repo = Repository.open(project.root)
        inside = project.root.resolve().relative_to(Path(str(repo.api.working_tree_dir)).resolve())
        commit = repo.resolve(revision)
    except BadInput as error:
        raise BadInput(
            f"{word!r} is no wheel, line or commit of the project.",
            f"The lines are: {', '.join(project.config.lines)}.",
        ) from error
    with scratch_folder("diff") as folder:
        if repo.read(f"{commit}:{inside / 'fork.yaml'}") is None:
            raise BadInput(f"{revision} has no {inside / 'fork.yaml'}.", "Give a later commit.")
        sync_folder(repo, commit, folder / "tree", folder / "index")
        then = Project.load(folder / "tree" / inside).for_line(own_line or line)
        return _of_line(then, then.line_name(own_line or line))


def _of_wheel(path: Path) -> Series:
    with open_wheel(path) as wheel:
        if not wheel.provenance:
            raise BadInput(f"{path.name} does not say what is in it.", "Give a wheel that torchfork built.")
        # A file of several commits counts as there if any of them is.
        return {
            patch_name(fate.name): fate
            for fate in sorted(wheel.provenance.patches, key=lambda fate: fate.landed)
        }


def _of_line(project: Project, name: str) -> Series:
    """A patch that `set.yaml` gives the line counts as applied: without the source, no more is known."""
    line = project.line(name)
    return {
        each.name: PatchFate(
            each.name,
            "applied" if each.verdict == "land" else each.verdict,
            each.reason,
            sha256_of(each.file),
        )
        for each in choose_series(project, line.torch, line.source.kind)
    }
