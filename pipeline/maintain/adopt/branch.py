"""Making a set of an existing fork's branch."""

from pipeline.fork.series import make_fork
from pipeline.fork.source import fetch_base
from pipeline.maintain.adopt.flatten import flatten
from pipeline.maintain.pick.histories import joint_repository, upstream_history
from pipeline.patching.land.render import landing_text
from pipeline.patching.patchfile import format_patch, read_commit, slug
from pipeline.project.draft import Slot, drafting
from pipeline.project.loading import Project
from pipeline.project.sets import PatchEntry
from pipeline.support.console import say
from pipeline.support.errors import BadInput, Failed


def adopt(project: Project, branch: str, set_name: str) -> int:
    """Into a project that has one line and no patches. Returns the number of patches."""
    name = project.line_name(None)
    source = project.line(name).source
    base = fetch_base(source, project.root)
    history, tip = upstream_history(project.line(name), project.root, branch)
    repo = joint_repository(base.repo, history)
    if not repo.is_ancestor(base.commit, tip):
        shared = repo.api.merge_base(base.commit, tip)
        raise BadInput(
            f"{branch} does not hold {source.ref}, or this clone's history is cut off before it.",
            f"The two part at {shared[0].hexsha}; give that as --ref."
            if shared
            else "Give its base as --ref.",
        )
    say(f"Reading the commits of {branch}")
    origins = flatten(repo, base.commit, tip)
    with drafting(project) as draft:
        draft.add_set(set_name, f"The commits of {branch} since {source.ref}.")
        for commit, origin in origins.items():
            file = draft.free_file(set_name, slug(read_commit(repo, commit).message.encode()))
            draft.slots[set_name].append(slot := Slot(set_name, PatchEntry(file, origin=origin)))
            draft.put(slot.path, format_patch(repo, commit, base.commit))
        fork = make_fork(draft.as_project(), name, base=base)
        if not fork.commit or fork.repo.resolve(fork.commit, "tree") != repo.resolve(tip, "tree"):
            raise Failed(
                f"The patch files would not give the tree of {branch}:\n{landing_text(fork.landing, name)}",
                "Nothing was written. Please report this, with the commit that it names.",
            )
        if origins:
            draft.save()
    return len(origins)
