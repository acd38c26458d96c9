"""Writing an edited branch back to the patch files."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations

from msgspec.structs import replace

from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork
from pipeline.fork.source import is_at_hand
from pipeline.maintain.edit.branch import TRAILER, Opened, read_opened, tree_for, write_opened
from pipeline.maintain.edit.matching import Commit, describe, match, require_exportable
from pipeline.maintain.edit.plan import Planner
from pipeline.maintain.forks import Forks, Layer
from pipeline.maintain.variants import Edit, make_edits
from pipeline.maintain.worktree import WorkTree
from pipeline.patching.land.render import landing_text
from pipeline.project.draft import Saved, drafting
from pipeline.project.loading import Project
from pipeline.support.console import abbreviated_list, warn
from pipeline.support.errors import BadInput, MachineLacks, unknown_name
from pipeline.support.git import Repository


@dataclass(frozen=True)
class Options:
    drop: tuple[str, ...] = ()
    into: str | None = None  # the set for new commits
    this_line_only: bool = False
    dry_run: bool = False
    reason: str = ""  # with it, a dropped patch stays in its set, as disabled
    fetch: bool = False  # other lines' sources, to try the change on them


@dataclass(frozen=True)
class Exported:
    fork: Fork
    saved: Saved
    apart: Mapping[str, list[str]]  # for each patch, the lines that did not get its change


def export(project: Project, line: str, layer: Layer, options: Options) -> Exported:
    project.require_writable()
    tree = tree_for(project, line, layer)
    with drafting(project) as draft:
        forks = Forks(draft)
        fork, head, opened = _branch_of(forks, tree, line, layer)
        planner = _plan(forks, fork, layer, head, options)
        _require_order_of_sets(planner, tree, opened.branch_tip)
        edits = planner.edits()
        for edit in edits:
            edit.reason = options.reason
            edit.apart |= draft.other_lines(line).keys() if options.this_line_only else set()
        make_edits(
            draft, line, edits, lambda other: _patches_that_stop(forks, other, options.fetch), planner.reorder
        )
        result = forks.make(line)
        _require_same_code(result, layer, head)
        if not options.dry_run:  # first, so that a kill at any point leaves the two in step
            write_opened(tree, replace(opened, exporting=(layer.tip(result), head)))
        saved = draft.save(options.dry_run)
        return Exported(result, saved, _apart(edits))


def _branch_of(forks: Forks, tree: WorkTree, line: str, layer: Layer) -> tuple[Fork, str, Opened]:
    """The fork as the files give it, and the branch's tip, copied into the fork's repository."""
    if not read_opened(tree):
        raise BadInput(f"There is no branch in {tree.folder} to export.", "Make it with `torchfork edit`.")
    fork = forks.make(line)
    fork.require_commit()
    opened = read_opened(tree, layer.tip(fork))
    if not opened or opened.fork_tip != layer.tip(fork):
        raise BadInput(
            "The patch files or the base have changed since `torchfork edit`; exporting would undo that.",
            "Run `torchfork edit --restart`, cherry-pick your commits from the branch it names, and export.",
        )
    if tree.is_busy():
        raise BadInput(
            f"A git rebase, merge or cherry-pick is under way in {tree.folder}.", "Finish it first."
        )
    if uncommitted := tree.uncommitted():
        raise BadInput(
            f"Not committed, in {tree.folder}: {abbreviated_list(uncommitted)}.",
            "Commit or stash that first.",
        )
    if untracked := tree.untracked():
        warn(f"not exported, because git does not track them: {abbreviated_list(untracked)}")
    head, base = tree.repo.resolve("HEAD"), layer.base(fork)
    if not tree.repo.is_ancestor(base, head):
        raise BadInput(
            f"The branch in {tree.folder} does not start from the line's base, {base[:12]}.",
            "Put it back on the tag `base`. To change the base, use `torchfork rebase`.",
        )
    tree.hand_over(fork.repo, head, base)
    return fork, head, opened


def _plan(forks: Forks, fork: Fork, layer: Layer, head: str, options: Options) -> Planner:
    repo = fork.repo
    originals = {name: describe(repo, commit) for name, commit in layer.commits(fork).items()}
    commits = _commits(repo, layer.base(fork), head)
    dropped = _dropped(originals, options.drop)
    names = match(commits, originals, dropped)
    for commit in commits:
        if commit.id not in names or commit.files != originals[names[commit.id]].files:
            require_exportable(repo, commit)
    if present := sorted(dropped.intersection(names.values())):
        raise BadInput(
            f"{', '.join(present)} is still on the branch.", "Drop it there first: `git rebase -i base`."
        )
    kept = dropped.union(names.values())
    if missing := [name for name in originals if name not in kept]:
        raise BadInput(
            f"The branch lacks {', '.join(missing)}, and no patch is deleted unasked.",
            f"To delete, add {' '.join(f'--drop {name}' for name in missing)}. "
            f"If a commit is that patch, give it the line `{TRAILER}: {missing[0]}`.",
        )
    return Planner(forks.draft, fork, layer, forks.slots(fork), originals, commits, names, options.into)


def _dropped(originals: Mapping[str, Commit], asked: Collection[str]) -> set[str]:
    known = {*originals, *map(patch_name, originals)}
    for name in asked:
        if name not in known:
            raise unknown_name("patch", name, originals)
    return {name for name in originals if name in asked or patch_name(name) in asked}


def _require_order_of_sets(planner: Planner, tree: WorkTree, earlier_tip: str) -> None:
    """Sets land whole, so no file can hold a new order across them. `--into` may have made one already."""
    place = {name: at for at, name in enumerate(planner.originals)}

    def crossed(names: list[str]) -> set[tuple[str, str]]:
        apart = (pair for pair in combinations(names, 2) if pair[0].split("/")[0] != pair[1].split("/")[0])
        return {(first, second) for first, second in apart if place[first] > place[second]}

    now = crossed([planner.names[commit.id] for commit in planner.commits if commit.id in planner.names])
    if now:
        earlier = _commits(tree.repo, planner.layer.base(planner.fork), earlier_tip)
        names = match(earlier, planner.originals, ())
        now -= crossed([names[commit.id] for commit in earlier if commit.id in names])
    for first, second in sorted(now):
        raise BadInput(
            f"{first} now comes before {second}, but sets land whole, in the order of fork.yaml.",
            "Nothing was written. Put the commits back, then change the order under `sets` in fork.yaml.",
        )


def _commits(repo: Repository, base: str, tip: str) -> list[Commit]:
    return [
        describe(repo, each.hexsha) for each in repo.commits(f"{base}..{tip}", reverse=True, topo_order=True)
    ]


def _patches_that_stop(forks: Forks, line: str, fetch: bool) -> list[str] | None:
    if not fetch and not is_at_hand(forks.draft.lines[line].source, forks.draft.project.root):
        warn(f"line {line} is not fetched, so its patches stay as they are; --fetch tries the change there")
        return []
    try:
        fork = forks.make(line)
    except (BadInput, MachineLacks) as error:
        warn(f"line {line} cannot be tried, so its patches stay as they are: {error.problem}")
        return []
    return None if fork.commit else [each.name for each in fork.landing.conflicts]


def _require_same_code(fork: Fork, layer: Layer, head: str) -> None:
    if fork.commit and fork.repo.resolve(layer.tip(fork), "tree") == fork.repo.resolve(head, "tree"):
        return
    raise BadInput(
        "The patch files would not give the branch's code:\n" + landing_text(fork.landing, fork.line_name),
        "Nothing was written. Sets land in the order of fork.yaml, then submodules, then what follows "
        f"hipify: put the commits in that order, or name a later set with `{TRAILER}: SET/NAME`.",
    )


def _apart(edits: list[Edit]) -> dict[str, list[str]]:
    return {edit.slot.name: sorted(edit.apart) for edit in edits if edit.apart}
