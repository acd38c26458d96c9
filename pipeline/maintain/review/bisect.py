"""Finding the first patch after which a test fails."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pipeline.checks.declared import declared_checks
from pipeline.checks.results import Verdict
from pipeline.checks.run import verify
from pipeline.fork.selection import part_of, patch_name
from pipeline.fork.series import Fork, make_fork
from pipeline.project.loading import Project
from pipeline.support.console import say
from pipeline.support.errors import unknown_name
from pipeline.support.files import key_of, locked
from pipeline.support.folders import home
from pipeline.support.process import run
from pipeline.support.trees import sync_folder

# Given a part of the series and its fork: whether it passes, or None where that cannot be told.
Test = Callable[[Project, Fork], bool | None]

_CANNOT_TELL = 125  # as in `git bisect run`


@dataclass(frozen=True)
class Bisection:
    suspects: tuple[str, ...]  # one, unless steps could not be tested
    explanation: str


def bisect(
    project: Project, line: str, test: Test, always: Callable[[str], bool] = lambda _: False
) -> Bisection:
    """The patches for which `always` holds are in every step."""
    whole = make_fork(project, line)
    whole.require_commit()
    landed = {each.name for each in whole.patches if each.commit}
    patches = list(dict.fromkeys(patch_name(name) for name in whole.changes if name in landed))
    patches = [name for name in patches if not always(name)]

    def passes(count: int) -> bool | None:
        part = part_of(project, patches[count:])
        fork = make_fork(part, line)
        verdict = test(part, fork) if fork.commit else None
        word = {True: "passes", False: "fails", None: "cannot be tested"}[verdict]
        say(f"{f'Up to {patches[count - 1]}' if count else 'Before the first patch'}: {word}")
        return verdict

    if (at_end := passes(len(patches))) is not False:
        return Bisection((), f"It {'passes' if at_end else 'cannot be tested'} with the whole series.")
    if not patches or not (at_start := passes(0)):
        how = "cannot be tested" if patches and at_start is None else "fails"
        return Bisection((), f"It {how} before the first patch too.")
    good, bad, untestable = 0, len(patches), set()
    while steps := [count for count in range(good + 1, bad) if count not in untestable]:
        step = steps[len(steps) // 2]
        if (verdict := passes(step)) is None:
            untestable.add(step)
        else:
            good, bad = (step, bad) if verdict else (good, step)
    suspects = tuple(patches[good:bad])
    return Bisection(
        suspects, f"It first fails after {'one of ' * (len(suspects) > 1)}{', '.join(suspects)}."
    )


def by_command(project: Project, line: str, command: Sequence[str]) -> Bisection:
    """Each step has only its own tree, always in one folder, so that a compiler cache can serve it."""
    folder = home("bisect", f"{line}-{key_of(project.root.resolve())}")
    # One kind of tree for all steps, or the test would see hipify come and go.
    hipified = make_fork(project, line).after_hipify is not None
    program = (
        os.path.abspath(command[0]) if os.sep in command[0] and os.path.exists(command[0]) else command[0]
    )

    def test(_: Project, fork: Fork) -> bool | None:
        tree = fork.hipified() if hipified else fork.whole_tree()
        sync_folder(fork.repo, tree, folder / "tree", folder / "index", only=True)
        code = run([program, *command[1:]], cwd=folder / "tree", log_file=folder / "log", check=False).code
        return None if code == _CANNOT_TELL else code == 0

    with locked(home("locks", f"bisect-{folder.name}"), str(folder)):
        (folder / "log").unlink(missing_ok=True)
        say(f"Testing in {folder / 'tree'} (log: {folder / 'log'})")
        return bisect(project, line, test)


def by_check(project: Project, line: str, name: str) -> Bisection:
    """A check fails until its own patch is there, so the search starts after that one."""
    fork = make_fork(project, line)
    checks = {f"{each.set_name}/{each.check.name}": each for each in declared_checks(project, fork)}
    if name not in checks:
        raise unknown_name("check", name, checks)
    order = [choice.name for choice in fork.series]
    needed = order[: max(map(order.index, checks[name].patches)) + 1]

    def test(part: Project, fork: Fork) -> bool | None:
        results = verify(part, fork, [checks[name].set_name], provision=True).checks
        verdict = next(each.fork.verdict for each in results if each.name == checks[name].check.name)
        return None if verdict == Verdict.NOT_RUN else verdict == Verdict.PASS

    return bisect(project, line, test, always=needed.__contains__)
