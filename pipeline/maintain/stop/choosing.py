"""Taking one of the choices at a stop: the one that a person named, or the first that evidence speaks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from msgspec import structs

from pipeline.patching.changes import Change
from pipeline.patching.land.results import Choice, PatchResult, Step
from pipeline.project.document import Section
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.files import key_of, locked
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.process import run
from pipeline.support.trees import sync_folder

COMPILE = ":compile"  # in place of a command: compile the files that the series touches
_COULD_NOT_START = (126, 127)


class Wishes(Section, frozen=True, kw_only=True):
    """What the user has said about the conflicts to come."""

    accept_suggestions: bool = False
    take: tuple[str, ...] = ()  # a choice's name for each stop, in order
    take_is_old: bool = False  # those names are from an earlier run, whose stops may have been others
    command: str = ""  # of --try
    take_first: bool = False  # for a draft that a person reviews


NO_WISHES = Wishes()


class Chosen(Section, frozen=True):
    edits: str  # a digest of the choice, since its name may come to mean another
    step: Step
    evidence: str = ""


# Given a stopped patch, the commit under it and one of its choices: the evidence for that, if there is any.
Witness = Callable[[str, str, str], str]
# Whether the fork at a commit passes a test.
Trial = Callable[[str], bool]


@dataclass
class Chooser:
    repo: Repository
    wishes: Wishes
    chosen: dict[str, Chosen] = field(default_factory=dict)  # by the patch's name; it holds on later runs
    check: Witness | None = None
    compiles: Trial | None = None

    def __call__(self, change: Change, result: PatchResult, parent: str) -> PatchResult | None:
        earlier = self.chosen.get(change.name)
        choice = next((each for each in result.choices if earlier and _digest(each) == earlier.edits), None)
        if not choice:
            if not (found := self._choose(result, parent)):
                return None
            choice, step, evidence = found
            self.chosen[change.name] = Chosen(_digest(choice), step, evidence)
        return result.with_choice(choice, self.chosen[change.name].step, self.chosen[change.name].evidence)

    def _choose(self, result: PatchResult, parent: str) -> tuple[Choice, Step, str] | None:
        if self.wishes.take:
            name, *later = self.wishes.take
            choices = {each.name: each for each in result.choices}
            self.wishes = structs.replace(self.wishes, take=tuple(later))
            if name in choices:
                return choices[name], Step.RECORDED, ""
            if not self.wishes.take_is_old:
                raise BadInput(
                    f"{result.name} has no choice {name!r}.", f"Take one of: {', '.join(choices)}."
                )
        fails_without = cache(lambda: not self._passes(parent))
        # Nothing shows that upstream's change is not needed, nor that the whole patch is not.
        for choice in (each for each in result.choices if each.edits and not each.drops_upstream):
            evidence = (
                self.check(result.name, parent, choice.commit)
                if self.check and not choice.drops_patch
                else ""
            )
            may_try = self.wishes.command and not evidence and (not choice.drops_patch or fails_without())
            if may_try and self._passes(choice.commit):
                evidence = (
                    f"`{self.wishes.command}` passes with it"
                    + ", and fails without the patch" * choice.drops_patch
                )
            if evidence:
                return choice, Step.EVIDENCE, evidence
        if self.wishes.take_first:
            return result.choices[0], Step.SUGGESTED, ""
        return (
            (result.suggestion, Step.SUGGESTED, "")
            if result.suggestion and self.wishes.accept_suggestions
            else None
        )

    def _passes(self, commit: str) -> bool:
        say(f"Trying {self.wishes.command} on {commit[:12]}")
        if self.wishes.command != COMPILE:
            return _command_passes(self.repo, commit, self.wishes.command)
        if not self.compiles:
            raise BadInput(
                f"--try {COMPILE} is for a rebase of a line's own patches.", "Give a shell command."
            )
        return self.compiles(commit)


def _digest(choice: Choice) -> str:
    return key_of(choice.name, choice.edits)


def _command_passes(repo: Repository, commit: str, command: str) -> bool:
    """Each try has only its own tree, always in one folder, so that a compiler cache can serve it."""
    folder = home("tries", key_of(repo.git_dir))
    with locked(home("locks", f"try-{folder.name}"), str(folder)):
        sync_folder(repo, commit, folder / "tree", folder / "index", only=True)
        finished = run(["sh", "-c", command], cwd=folder / "tree", check=False)
    if finished.code in _COULD_NOT_START:
        raise BadInput(
            f"The command of --try could not be run: {finished.tail}",
            "It runs in a copy of the patched tree, so name your own files by their full paths.",
        )
    return finished.code == 0
