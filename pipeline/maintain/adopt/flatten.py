"""A branch with merges as a row of commits that ends with the same tree."""

from dataclasses import dataclass, field

from pipeline.patching.land.commits import change_from_commit
from pipeline.patching.land.series import UNEXPLAINED, land_exactly
from pipeline.patching.patchfile import read_commit
from pipeline.support.git import Repository


def flatten(repo: Repository, base: str, tip: str) -> dict[str, str]:
    """Each new commit, in order, with the one that it stands for.

    A merged branch keeps its own commits where they land. What is then still missing of a merge, such as a
    conflict that a person resolved, becomes one commit with the merge's message.
    """
    row = _Row(repo, base)
    for step in repo.commits(tip, f"^{base}", first_parent=True, reverse=True):
        # Until the branch has merged `base`, its trees hold an older upstream.
        holds_base = repo.is_ancestor(base, step.hexsha)
        if len(step.parents) > 1:
            merged = (step.hexsha, f"^{step.parents[0].hexsha}", f"^{base}")
            for commit in repo.commits(*merged, no_merges=True, topo_order=True, reverse=True):
                row.try_to_land(commit.hexsha)
        elif not holds_base:
            row.try_to_land(step.hexsha)
        if holds_base:
            row.reach(step.hexsha)
    return row.origins


@dataclass
class _Row:
    repo: Repository
    tip: str
    origins: dict[str, str] = field(default_factory=dict)
    folded: list[str] = field(default_factory=list)  # commits that did not land, and go into the next merge

    def try_to_land(self, commit: str) -> None:
        change = change_from_commit(self.repo, commit)
        landed = land_exactly(self.repo, self.tip, [change], UNEXPLAINED).commit
        if landed is None:
            self.folded.append(change.name)
        elif landed != self.tip:
            self.tip, self.origins[landed] = landed, commit

    def reach(self, commit: str) -> None:
        tree, before = (self.repo.api.commit(each).tree.hexsha for each in (commit, self.tip))
        if tree != before:
            text = read_commit(self.repo, commit)
            note = "".join(f"\n- {name}" for name in self.folded)
            message = text.message + (f"\nThis also holds:{note}" if note else "")
            self.tip = self.repo.commit_tree(tree, [self.tip], message, text.author)
            self.origins[self.tip] = commit
        self.folded.clear()
