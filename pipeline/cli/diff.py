"""`torchfork diff`."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pipeline.build.kernels import MOST_FILES, compare_compiled
from pipeline.checks.output import verification_text
from pipeline.checks.run import verify
from pipeline.cli.outcome import Outcome
from pipeline.fork.source import is_at_hand
from pipeline.maintain.review.difference import Review, kernels_of_wheels, review, with_kernels
from pipeline.maintain.review.instructions import side_by_side
from pipeline.maintain.review.sections import review_markdown, review_text
from pipeline.maintain.review.sides import Side, landed, project_at, side_of_line, side_of_wheel
from pipeline.patching.land.render import landing_text
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, Conflict, Failed, MachineLacks
from pipeline.toolchain import Toolchain, provider_of
from pipeline.wheel.archive import read_provenance
from pipeline.wheel.kernels import Comparison


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    for side in ("old", "new"):
        add(side, metavar=side.upper(), help="a wheel, a line, or the project's COMMIT[:LINE]")
    lines = parser.add_mutually_exclusive_group().add_argument
    lines("--line", help="for a commit (default: the other side's, else default_line)")
    lines("--all", action="store_true", help="every line of two commits, the companions' too")
    add("--markdown", action="store_true", help="as one comment for a pull request")
    add("--verify", action="store_true", help="also land NEW and run its checks")
    add("--compile", action="store_true", help="compare the kernels of the HIP files that the change reaches")
    add("--max-files", type=int, metavar="N", help=f"with --compile (default: {MOST_FILES})")
    add(
        "--arch", action="append", default=[], help="with --compile (default: the project's and the change's)"
    )
    add("--toolchain", help="with --compile or --kernel (default: the line's)")
    add("--kernel", metavar="ID", help="show the instructions of the kernel with this id or part of a name")


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    _check(arguments)
    with ExitStack() as stack:
        results = [_compare(project, *pair, arguments, stack) for pair in _pairs(project, arguments, stack)]
    reviews = [each for each, _ in results]
    if arguments.markdown:
        text = review_markdown(reviews)
    else:
        text = "\n\n".join(f"== {each.new}\n" * arguments.all + review_text(each) for each in reviews)
    data = {"lines": list(map(_json, reviews))} if arguments.all else _json(reviews[0])
    return Outcome(data, text, min((code for _, code in results if code), default=0))


def _check(arguments: Namespace) -> None:
    wheels = sum(word.endswith(".whl") for word in (arguments.old, arguments.new))
    if wheels and (arguments.compile or arguments.verify or arguments.all):
        raise BadInput(
            "--compile, --verify and --all are for lines and commits.", "Leave that out for a wheel."
        )
    if not arguments.compile and (arguments.arch or arguments.max_files is not None):
        raise BadInput("--arch and --max-files say what to compile.", "Add --compile.")
    if arguments.max_files is not None and arguments.max_files < 1:
        raise BadInput("--max-files must be 1 or more.", f"Leave it out to compile up to {MOST_FILES} files.")
    if arguments.kernel is not None and (arguments.all or not (arguments.compile or wheels == 2)):
        raise BadInput(
            "--kernel needs the GPU code of two sides.", "Give two wheels, or --compile for one line."
        )


def _pairs(project: Project, arguments: Namespace, stack: ExitStack) -> list[tuple[Side, Side]]:
    words, at = (arguments.old, arguments.new), cache(partial(project_at, project, stack=stack))
    if arguments.all:
        names = {
            n: None
            for word in reversed(words)
            for p in at(word).packages
            for n in at(word).of_package(p).config.lines
        }

        def side_or_none(word: str, name: str) -> Side:
            then, label = at(word).for_line(name), f"{word}:{name}"
            return side_of_line(label, then, name) if name in then.config.lines else Side(label)

        return [(side_or_none(words[0], name), side_or_none(words[1], name)) for name in names]
    named = {
        word: side_of_wheel(Path(word), read_provenance(Path(word)))
        if word.endswith(".whl")
        else side_of_line(word, project.for_line(word), word)
        for word in words
        if word.endswith(".whl") or word in project.for_line(word).config.lines
    }

    def of_commit(word: str) -> Side:
        revision, _, line = word.partition(":")
        line = line or arguments.line or next((side.line for side in named.values()), "")
        then = at(revision).for_line(line)
        name = then.line_name(line)
        return side_of_line(f"{revision}:{name}", then, name)

    return [(named.get(words[0]) or of_commit(words[0]), named.get(words[1]) or of_commit(words[1]))]


def _compare(
    project: Project, old: Side, new: Side, arguments: Namespace, stack: ExitStack
) -> tuple[Review, int]:
    if bool(old.wheel) != bool(new.wheel) and not (old.line and new.line):
        name = (old if old.wheel else new).label
        raise BadInput(f"{name} does not say what is in it.", "Compare it with another wheel.")
    # A source is downloaded only where it can show something.
    must_land = arguments.verify or arguments.compile or old.fates != new.fates or old.source != new.source
    old, new = (
        landed(side, project.root)
        if must_land or (side.source and is_at_hand(side.source, project.root))
        else side
        for side in (old, new)
    )
    found = review(old, new)
    kernels = _compiled(old, new, arguments, stack) if arguments.compile else kernels_of_wheels(old, new)
    found, code = with_kernels(found, kernels, new), 0
    if kernels and arguments.kernel is not None:
        found = replace(
            found, instructions=side_by_side(kernels, arguments.kernel, _llvm(project, new, arguments))
        )
    if arguments.verify and new.project:
        text, code = _verified(new.project, new)
        found = replace(found, verification=text)
    return found, code


def _compiled(old: Side, new: Side, arguments: Namespace, stack: ExitStack) -> Comparison | None:
    if arguments.all and not all(
        s.project and s.fork and s.fork.commit and s.fork.line.buildable and s.project.package == "torch"
        for s in (old, new)
    ):
        return None
    if not (old.project and old.fork and new.project and new.fork):
        raise BadInput(f"{(new if old.fork else old).no_source}", "Mend that, or leave out --compile.")
    sides = (old.project, old.fork), (new.project, new.fork)
    return compare_compiled(
        *sides, arguments.toolchain, arguments.arch, arguments.max_files or MOST_FILES, stack
    )


def _verified(project: Project, new: Side) -> tuple[str, int]:
    if not new.fork:
        return new.no_source, MachineLacks.exit_code
    if not new.fork.commit:
        return landing_text(new.fork.landing, new.line), Conflict.exit_code
    verification = verify(project, new.fork, provision=True)
    return verification_text(verification), Failed.exit_code if verification.failed else 0


def _llvm(project: Project, new: Side, arguments: Namespace) -> Toolchain:
    """The compiler's own disassembler knows its GPUs. Without that toolchain, this machine's has to do."""
    project = new.project or project
    line = project.config.lines.get(new.line) or project.line(project.line_name(None))
    provider = provider_of(project, arguments.toolchain or line.toolchain)
    found = provider.require() if arguments.toolchain else provider.find()
    return found or provider_of(project, "host").require_for_tests(None)


def _json(found: Review) -> dict[str, object]:
    kinds = ("added", "dropped", "changed")
    names = {kind: [each.name for each in found.patches if each.change == kind] for kind in kinds}
    return {**names, **msgspec.to_builtins(found)}
