"""`torchfork advisories`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from pipeline.cli.outcome import Outcome
from pipeline.project.loading import Project
from pipeline.release.candidate import verification_of_wheel
from pipeline.security.osv import ask_service
from pipeline.security.records import (
    KnownRecords,
    current_records,
    given_records,
    save_records,
    stored_records,
)
from pipeline.security.status import Advisory, Subject, judge
from pipeline.security.subjects import subject_of_line, subject_of_wheel
from pipeline.support.console import printable
from pipeline.support.errors import Failed, MachineLacks
from pipeline.support.folders import SHIPPED_PROJECT
from pipeline.wheel.archive import open_wheel


def add_arguments(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group().add_argument
    subject("wheel", type=Path, nargs="?", metavar="WHEEL", help="a wheel, in place of a line")
    subject("--line", help="a line in fork.yaml (default: its default_line)")
    subject("--all", action="store_true", help="every line of torch")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--osv", type=Path, action="append", metavar="PATH", help="a file, folder or zip; repeatable")
    source("--offline", action="store_true", help="only the stored records, without OSV's service")
    add = parser.add_argument
    add("--new", action="store_true", help="only those that the project has not stored")
    add("--save", action="store_true", help="store the records under advisories/, for `release` too")
    add("--results", type=Path, action="append", default=[], metavar="DIR", help="of `verify` elsewhere")


def run(arguments: Namespace) -> Outcome:
    project = Project.current(arguments.line)
    subjects = dict(_subjects(project, arguments))
    package = next(iter(subjects.values())).package
    known = _records(project, package, arguments)
    seen = {name.upper() for each in stored_records(project.root, package) for name in each.names}
    rows, listed = [], set()
    lines: list[str] = []
    for name, subject in subjects.items():
        found = judge(project, subject, known.records)
        listed |= {name for each in found for name in each.names}
        found = [each for each in found if not (arguments.new and each.names & seen)]
        rows += [{"subject": name, **msgspec.to_builtins(each)} for each in found]
        lines += _text(name, subject, found)
    if arguments.save:
        save_records(project, (each for each in known.records if each.id.upper() in listed | seen))
    code = Failed.exit_code if any(row["status"] == "affected" for row in rows) else 0
    text = printable("\n".join([*lines, f"By {known.origin}."]))
    return Outcome({"ok": not code, "advisories": rows, "records": known.origin}, text, code)


def _subjects(project: Project, arguments: Namespace) -> Iterator[tuple[str, Subject]]:
    if arguments.wheel:
        with open_wheel(arguments.wheel) as wheel:
            stated = wheel.provenance
            own = project.of_package(stated.package) if stated else project
            checked = verification_of_wheel(own, stated, arguments.results) if stated else None
            yield wheel.path.name, subject_of_wheel(own, wheel, checked)
        return
    for name in project.config.lines if arguments.all else [project.line_name(arguments.line)]:
        yield name, subject_of_line(project, name, arguments.results)


def _records(project: Project, package: str, arguments: Namespace) -> KnownRecords:
    if arguments.osv:
        return given_records(arguments.osv, package)
    stored = stored_records(project.root, package) or stored_records(SHIPPED_PROJECT, package)
    if arguments.new and not arguments.offline:  # without the service, nothing would ever seem new
        return KnownRecords([*stored, *ask_service(package)], "OSV's service")
    if not (known := current_records(stored, package, arguments.offline)).origin:
        raise MachineLacks(f"No record of {package} is stored.", "Go online, or give --osv.")
    return known


def _text(name: str, subject: Subject, advisories: list[Advisory]) -> Iterator[str]:
    counts = ", ".join(f"{n} {status}" for status, n in Counter(each.status for each in advisories).items())
    yield f"{name}, on {subject.package} {subject.version}: {counts or 'no advisory'}"
    for each in sorted(advisories, key=lambda each: each.status):
        yield f"  {each.status:12}  {each.id}  {' '.join(each.summary.split())}"
        yield f"{'':16}{each.reason}{f' (waived: {each.waiver})' if each.waiver else ''}"
