"""The whole results that a stopped change could have, best first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from pipeline.patching.changes import Change, FileChange
from pipeline.patching.land.diff import Lines, edits, matches, regions
from pipeline.patching.land.files import FileResult, Job, changed_files
from pipeline.patching.land.originals import Originals
from pipeline.patching.land.results import UPSTREAM_HAS_IT, Choice, FileEdit, Step, UpstreamCommit
from pipeline.patching.land.series import difference, edits_of
from pipeline.patching.land.tree import REGULAR, File
from pipeline.patching.resolve.alignment import pair_up
from pipeline.patching.resolve.language import NAME
from pipeline.patching.resolve.merge import Clash, Merge, Splice, widened
from pipeline.patching.resolve.moved import Follower
from pipeline.patching.resolve.place import Finding
from pipeline.patching.resolve.review import BROKEN, FileReview, harm_in, new_folder_of

MOST_CHOICES = 5


class _Settled(NamedTuple):
    """The lines that stand for one clash, and what they lose."""

    lines: Lines
    drops_patch: bool = False
    drops_upstream: bool = False


class _Way(NamedTuple):
    """One way to settle every clash of a change. Without `settle`, it is only for a change that has none."""

    name: str
    description: str
    settle: Callable[[Lines, Clash], _Settled] | None = None
    prepare: Callable[[Merge], Merge] = lambda merge: merge


def _patch_side(ours: Lines, clash: Clash) -> _Settled:
    return (
        _Settled(clash.theirs, drops_upstream=list(ours) != list(clash.base))
        if clash.is_placed
        else _Settled(ours, True)
    )


def _upstream_side(ours: Lines, clash: Clash) -> _Settled:
    return _Settled(ours, drops_patch=True)


def _without_absent(ours: Lines, clash: Clash) -> _Settled:
    """Each edit replaces upstream's version of its lines, and is dropped where upstream has none."""
    if not clash.is_placed or not clash.base:
        return _patch_side(ours, clash)
    gaps = edits(*([b"".join(line.split()) for line in side] for side in (clash.base, ours)))
    same = matches(gaps, len(clash.base))
    partners = same | {old: new for gap in gaps for old, new in pair_up(clash.base, ours, gap).items()}
    lines, drops_patch, drops_upstream = list(ours), False, False
    for edit in reversed(edits(clash.base, clash.theirs)):
        added = clash.theirs[edit.new_start : edit.new_end]
        if edit.inserts:
            below = min((new for old, new in partners.items() if old >= edit.end), default=len(ours))
            at = partners[edit.start - 1] + 1 if edit.start - 1 in partners else below
            lines[at:at] = added
        elif found := [partners[old] for old in range(edit.start, edit.end) if old in partners]:
            between = [ours[new] for new in range(found[0], found[-1]) if new not in found]
            lines[found[0] : found[-1] + 1] = [*added, *between]
            drops_upstream |= not set(found) <= set(same.values())
        else:
            drops_patch = True
    return _Settled(lines, drops_patch, drops_upstream)


def _both(ours: Lines, clash: Clash, patch_first: bool) -> _Settled:
    if clash.base:
        return _without_absent(ours, clash)
    return _Settled([*clash.theirs, *ours] if patch_first else [*ours, *clash.theirs])


def _before_rivals(merge: Merge) -> Merge:
    at = ((each, each.before_rivals) for each in merge.splices)
    splices = (each if line is None else replace(each, start=line, end=line) for each, line in at)
    return replace(merge, splices=tuple(splices))


def _in_whole_blocks(merge: Merge) -> Merge:
    """With a clash wherever git has a conflict."""
    sides, splices, clashes = merge.sides, [], []
    if not all(each.edits for each in merge.clashes):
        return merge
    base, ours, theirs = sides.base.lines, sides.ours.lines, sides.theirs.lines
    for span, own in regions(edits(base, ours), edits(base, theirs)):
        edit = widened(own, span.start, span.end)
        old, new = sides.removed(edit).lines, sides.added(edit).lines
        if ours[span.new_start : span.new_end] in (old, new):
            splices.append(Splice(span.new_start, span.new_end, new, Step.THREE_WAY, edit))
        else:
            clashes.append(Clash(span.new_start, span.new_end, old, new, "", edits=(edit,)))
    return replace(merge, splices=tuple(splices), clashes=tuple(clashes))


def _without_harm(merge: Merge) -> Merge:
    return merge.refusing(lambda finding: finding.is_certain)


_MERGED = _Way("merged", "both sides' edits")
_MOVED = _Way("moved", "the patch's edits, where their code has moved to")
_PATCH_SIDE = _Way("patch-side", "the patch's lines wherever the two differ", _patch_side)
_UPSTREAM_SIDE = _Way(
    "upstream-side", "upstream's lines wherever the two differ", _upstream_side, _without_harm
)
_WITHOUT_ABSENT = _Way(
    "without-absent", "the patch's edits, but for the lines that upstream lacks", _without_absent
)
# In the order in which maintainers have chosen them most often.
_WAYS = (
    _MERGED,
    _Way("patch-first", "both insertions, the patch's first", None, _before_rivals),
    _MOVED,
    _WITHOUT_ABSENT,
    _PATCH_SIDE,
    _UPSTREAM_SIDE,
    _Way("upstream-first", "both insertions, upstream's first", partial(_both, patch_first=False)),
    _Way(
        "patch-first", "both insertions, the patch's first", partial(_both, patch_first=True), _before_rivals
    ),
    _Way("patch-blocks", "the patch's side of each of git's conflicts", _patch_side, _in_whole_blocks),
)


@dataclass
class _Candidate:
    way: _Way
    results: list[FileResult] = field(default_factory=list)
    drops_patch: bool = False
    drops_upstream: bool = False
    merged: list[tuple[FileReview, File]] = field(default_factory=list)  # whose whole text is yet to be read
    findings: list[Finding] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # the reasons of the clashes that it settles

    def add(self, review: FileReview, merge: Merge | None) -> bool:
        """Whether this way has an answer for the file."""
        job, settle = review.job, self.way.settle
        if merge and job.ours and (review.exact.problem or not merge.clashes):
            merge = self.way.prepare(_without_copies(merge))
            if merge.clashes and not settle:
                return False
            file: File | None = review.with_content(merge.content(partial(self._settle, merge)))
            self.findings += merge.findings
            self.merged += [(review, file)] if file else []
        elif not review.exact.problem or (self.way is _MOVED and merge and not merge.clashes):
            file = review.exact.file
        elif not settle:
            return False
        elif settle is _patch_side and (job.versions or job.change.new_path is None):
            self.drops_upstream = True
            theirs = job.versions[1] if job.versions and job.change.new_path else None
            file = None if theirs is None else File(job.change.new_mode or REGULAR, theirs)
        else:
            self.drops_patch, file, job = True, job.ours, replace(job, leaves=None)
        if self.way is _UPSTREAM_SIDE and any(each.is_certain for each in review.findings):
            self.drops_patch, file, job = True, job.ours, replace(job, leaves=None)
        elif file == review.result.file or not merge:
            self.findings += review.findings
        self.results.append(replace(review.exact, job=job, file=file))
        return True

    def _settle(self, merge: Merge, clash: Clash) -> Lines:
        assert self.way.settle
        settled = self.way.settle(merge.ours[clash.start : clash.end], clash)
        self.drops_patch |= settled.drops_patch
        self.drops_upstream |= settled.drops_upstream
        self.guesses.append(clash.reason)
        return settled.lines


def _without_copies(merge: Merge) -> Merge:
    return replace(merge, splices=tuple(each for each in merge.splices if each.copy is None))


def choices_for(
    originals: Originals,
    change: Change,
    reviews: Sequence[FileReview],
    moves: Follower,
    in_upstream: UpstreamCommit | None,
) -> tuple[Choice, ...]:
    ways = (
        sorted(_WAYS, key=lambda way: way is not _UPSTREAM_SIDE)
        if _seems_made(originals, change, reviews)
        else _WAYS
    )
    distinct: dict[tuple[FileEdit, ...], _Candidate] = {}
    for way in ways:
        if candidate := _candidate(originals, change, way, reviews, moves):
            files = edits_of(changed_files(originals.tree, candidate.results))
            # Of two ways to one result the first names it, but a plain "patch-side" says more.
            earlier = distinct.get(files)
            if not earlier or (
                way is _PATCH_SIDE and earlier.way is _WITHOUT_ABSENT and candidate.drops_upstream
            ):
                distinct[files] = candidate
    choices = []
    if in_upstream:
        description = f"upstream has it as {in_upstream.id[:12]} {in_upstream.subject}, so it is retired"
        choices.append(Choice(UPSTREAM_HAS_IT, description, (), drops_patch=True))
        distinct.pop((), None)
    harmful: list[Choice] = []
    for files, candidate in distinct.items():
        findings = [
            *candidate.findings,
            *(f for each in candidate.merged for f in harm_in(*each)),
        ]
        objections = [each.reason for each in findings if each.is_certain]
        if len(choices) < MOST_CHOICES and BROKEN not in objections:
            # Moved code has other surroundings in any case, and every other way drops its edit.
            goes_last = objections and candidate.way is not _MOVED
            (harmful if goes_last else choices).append(_choice(candidate, files, objections))
    by_name: dict[str, Choice] = {}
    for choice in (*choices, *harmful):
        by_name.setdefault(choice.name, choice)
    return tuple(by_name.values())[:MOST_CHOICES]


def _candidate(
    originals: Originals, change: Change, way: _Way, reviews: Sequence[FileReview], moves: Follower
) -> _Candidate | None:
    candidate, moved = _Candidate(way), moves.merges
    for review in reviews:
        path, merge = review.job.path, review.merge
        if any(way is not _MOVED or each in moved[path].splices for each in moves.not_deleted[path]):
            if not way.settle:
                return None
            candidate.drops_patch = True
        if way is _MOVED and (folder := new_folder_of(originals, change, review.job)):
            candidate.results.append(replace(review.exact, job=replace(review.job, path=folder)))
        elif way is _MOVED and moved.get(path, merge) != merge:
            if not candidate.add(replace(review, findings=()), moved[path]):
                return None
        elif review.lands:
            candidate.results.append(review.result)
        elif not candidate.add(review, merge):
            return None
    for path in moved.keys() - {each.job.path for each in reviews} if way is _MOVED else ():
        ours = originals.tree.get(path)
        exact = FileResult(Job(FileChange(path, path), path, ours, None), ours, Step.MOVED)
        candidate.add(FileReview(exact, moved[path]), moved[path])
    return candidate


def _choice(candidate: _Candidate, files: tuple[FileEdit, ...], objections: Sequence[str]) -> Choice:
    """Where a clash was settled with no loss, both sides may be versions of one change."""
    way, loses = candidate.way, candidate.drops_patch or candidate.drops_upstream
    differences = (
        difference(each.job, each.file) for each in candidate.results if each.file != each.job.ours
    )
    objection = "; ".join(dict.fromkeys(objections or ([] if loses else filter(None, candidate.guesses))))
    return Choice(
        way.name,
        way.description,
        files,
        tuple(differences),
        candidate.drops_patch,
        candidate.drops_upstream,
        objection,
    )


def _seems_made(originals: Originals, change: Change, reviews: Sequence[FileReview]) -> bool:
    """Whether upstream's side of each clash has every name that the patch adds, and is not merely older."""
    clashes = [
        (each, clash) for each in reviews if each.merge and not each.lands for clash in each.merge.clashes
    ]
    for review, clash in clashes:
        ours = review.merge.ours[clash.start : clash.end] if review.merge else []
        old, new, now = (set(NAME.findall(b"".join(lines))) for lines in (clash.base, clash.theirs, ours))
        if not new - old or not new - old <= now or _is_older(originals, change, review.job.path, ours):
            return False
    return bool(clashes)


def _is_older(originals: Originals, change: Change, path: str, lines: Lines) -> bool:
    """Whether the lines stand as they did where the target's history and the patch's part."""
    if not (baseline := originals.baseline(change)):
        return False
    repo = originals.tree.repo
    shared = repo.attempt("merge-base", baseline.commit, originals.tree.commit).stdout.decode().strip()
    return bool(shared) and b"".join(lines) in (repo.read(f"{shared}:{path}") or b"")
