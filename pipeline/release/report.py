"""Gathering what is known, and writing the page. Nothing is compiled, audited or tested here."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pipeline.build.timing import Timing
from pipeline.checks.declared import declared_checks
from pipeline.checks.results import verification_of
from pipeline.fork.series import Fork
from pipeline.github.markdown import first_lines
from pipeline.maintain.rebase.last_resolutions import last_resolutions
from pipeline.maintain.review.overview import Overview
from pipeline.maintain.review.sections import sections
from pipeline.maintain.review.sides import side_of_line, side_of_wheel, with_fork
from pipeline.patching.land.results import Status
from pipeline.project.loading import Project
from pipeline.release.candidate import verification_of_wheel
from pipeline.release.difference import since_last_release
from pipeline.suites.results import stored_results
from pipeline.suites.triage.compare import Triage
from pipeline.support import templating
from pipeline.support.console import duration, size
from pipeline.support.files import sha256_of, write_atomically
from pipeline.support.results import WheelResult, load
from pipeline.wheel.archive import read_provenance
from pipeline.wheel.audit.findings import stored_audit

# What `build` and `test --base` leave behind for the page.
BUILD, TRIAGE = "build.json", "triage.json"


class BuildRecord(WheelResult, frozen=True):
    timing: Timing


class TriageRecord(WheelResult, frozen=True):
    triage: Triage


def write_report(
    path: Path,
    project: Project,
    fork: Fork,
    overview: Overview,
    wheel: Path | None = None,
    results: Sequence[Path] = (),
    triage: Triage | None = None,
    index: Path | None = None,
) -> Path:
    """With a wheel, the checks are those of the fork that it was built from."""
    values: dict[str, object] = dict.fromkeys(("wheel", "provenance", "audit", "suites", "build", "triage"))
    verification = verification_of(fork.series_key, declared_checks(project, fork), results)
    stated, sha256 = None, sha256_of(wheel) if wheel else ""
    if wheel:
        values["provenance"] = stated = read_provenance(wheel)
        if stated:
            verification = verification_of_wheel(project, stated, results)
        side = side_of_wheel(wheel, stated)
        stored_triage = next(load(TriageRecord, TRIAGE, sha256, results), None)
        triage = triage or (stored_triage.triage if stored_triage else None)
        values |= {
            "wheel": {"name": wheel.name, "size": size(wheel.stat().st_size), "sha256": sha256},
            "audit": stored_audit(sha256, results),
            "suites": stored_results(project, sha256, results),
            "build": next(load(BuildRecord, BUILD, sha256, results), None),
        }
    else:
        side = with_fork(side_of_line("the line", project, fork.line_name), fork)
    change = since_last_release(index or project.dist_folder / "index", side, stated, sha256)
    recorded = [patch for patch in fork.patches if patch.status == Status.RESOLVED]
    resolutions = {patch.name: patch for patch in (*last_resolutions(project, fork.line_name), *recorded)}
    values |= {
        "fork": fork,
        "package": project.package,
        "overview": overview,
        "resolutions": list(resolutions.values()),
        "verification": verification,
        "triage": triage,
        "change": change,
        "change_sections": sections(change) if change else (),
    }
    page = templating.render(
        "report.html.j2", {"duration": duration, "first_lines": partial(first_lines, most=2000)}, **values
    )
    write_atomically(path, page.encode(errors="backslashreplace"))
    return path
