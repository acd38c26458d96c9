"""A wheel that is up for release, with all that is known about that very file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.tags import Tag

from pipeline.checks.declared import checks_of_series
from pipeline.checks.results import Verification, verification_of
from pipeline.project.answers import Answer
from pipeline.project.fork_yaml import Line, Source
from pipeline.project.loading import Project
from pipeline.security.records import current_records, stored_records
from pipeline.security.status import Advisory, judge
from pipeline.security.subjects import subject_of_wheel
from pipeline.suites.results import SuiteResult, stored_results
from pipeline.support.console import say
from pipeline.support.versions import major_minor
from pipeline.wheel.archive import open_wheel
from pipeline.wheel.audit.findings import Audit
from pipeline.wheel.audit.identity import rocm_of
from pipeline.wheel.audit.run import audit_wheel
from pipeline.wheel.provenance import Provenance, RuntimeProvenance


@dataclass(frozen=True)
class ReleaseCandidate:
    path: Path
    package: str
    is_torch: bool
    version: str
    tags: frozenset[Tag]
    requirements: Sequence[Requirement]
    rocm: str  # major.minor
    metadata: bytes
    requires_python: str
    provenance: Provenance | None
    runtime_provenance: RuntimeProvenance | None
    audit: Audit
    verification: Verification | None
    suites: Sequence[SuiteResult]
    project: Project  # as its package sees it
    upstream_version: str
    advisories: Sequence[Advisory]
    advisory_records: str | None  # their origin; empty if none could be had, None if none are looked for

    @property
    def place(self) -> str:
        """A torch's index in a channel. Its name does not give its GPUs, and rocm10 sorts below rocm7."""
        return f"rocm{self.rocm}/{'_'.join(sorted(self.audit.asked)).replace(':', '.')}"


def verification_of_wheel(
    project: Project, stated: Provenance, results: Sequence[Path]
) -> Verification | None:
    own = project.config.lines.get(stated.line)
    line = (
        replace(own, torch=stated.torch or own.torch)
        if own
        else Line(stated.torch or "0", Source(tarball="-"), toolchain=stated.toolchain)
    )
    fates = [(each.name, each.status) for each in stated.patches]
    return verification_of(stated.series, checks_of_series(project, line, fates), results)


def examine(
    project: Project, path: Path, results: Sequence[Path], waivers: Sequence[Answer] = ()
) -> ReleaseCandidate:
    """The audit runs afresh: a stored one may have been asked for less."""
    say(f"Auditing {path.name}")
    audit = audit_wheel(path)
    with open_wheel(path) as wheel:
        provenance = wheel.provenance
        project = project.of_package(provenance.package) if provenance else project
        verification = verification_of_wheel(project, provenance, results) if provenance else None
        subject, known = subject_of_wheel(project, wheel, verification), None
        if wheel.is_torch or provenance:
            known = current_records(stored_records(project.root, subject.package), subject.package)
        return ReleaseCandidate(
            path=path,
            package=wheel.name,
            is_torch=wheel.is_torch,
            version=str(wheel.version),
            tags=wheel.tags,
            requirements=wheel.requirements,
            rocm=major_minor(rocm_of(wheel)),
            metadata=wheel.read(wheel.info_path("METADATA")),
            requires_python=str(wheel.headers("METADATA").get("Requires-Python", "")),
            provenance=provenance,
            runtime_provenance=wheel.runtime_provenance,
            audit=audit,
            verification=verification,
            suites=stored_results(project, audit.sha256, results),
            project=project,
            upstream_version=subject.version,
            advisories=judge(project, subject, known.records, waivers) if known else (),
            advisory_records=known.origin if known else None,
        )
