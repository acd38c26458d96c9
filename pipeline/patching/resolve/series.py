"""Landing a series with all that reading code adds: the guard, harmless merges, and choices at each stop."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pipeline.patching.changes import Change
from pipeline.patching.land.diff import edits_in
from pipeline.patching.land.files import changed_files, land_files
from pipeline.patching.land.fit import join_lines
from pipeline.patching.land.history import blaming_the_series
from pipeline.patching.land.originals import Originals, Versions
from pipeline.patching.land.records import replay
from pipeline.patching.land.results import FileConflict, Landing, PatchResult, Status, Step, UpstreamCommit
from pipeline.patching.land.series import (
    DEFAULTS,
    REASONS,
    UNEXPLAINED,
    LandOptions,
    clue_of,
    conflict,
    edits_of,
    exact_result,
    land_each,
    shortened,
)
from pipeline.patching.land.tree import File, Tree
from pipeline.patching.resolve.choices import choices_for
from pipeline.patching.resolve.guard import AS_GIT_WOULD
from pipeline.patching.resolve.language import NAME
from pipeline.patching.resolve.merge import Merge
from pipeline.patching.resolve.moved import Follower, vanished
from pipeline.patching.resolve.place import Finding
from pipeline.patching.resolve.review import FileReview, review_files
from pipeline.patching.work import TooMuchWork, limited_work
from pipeline.support.git import Repository

# A path, the lines that an edit removes from it, and those that it adds.
_LineEdit = tuple[str, frozenset[bytes], frozenset[bytes]]


@dataclass(frozen=True)
class SeriesContext:
    """What a caller knows who lands a series in several parts."""

    upstreamed: Sequence[Change] = ()  # of the earlier parts
    absent: Sequence[Change] = ()  # skipped, or stopped by a conflict
    found_upstream: Callable[[Change], UpstreamCommit | None] | None = None  # by its history
    with_choices: bool = True


ALONE = SeriesContext()


def land_or_resolve(
    repo: Repository,
    onto: str,
    changes: Sequence[Change],
    options: LandOptions = DEFAULTS,
    context: SeriesContext = ALONE,
) -> Landing:
    originals = Originals(tree := Tree(repo, repo.resolve(onto)))
    upstreamed, absent = list(context.upstreamed), list(context.absent)

    def attempt(change: Change) -> PatchResult:
        recorded = options.resolutions and replay(options.resolutions, originals, change)
        results = recorded or land_files(originals, change)
        with limited_work():
            reviews = review_files(originals, change, results)
        reviews = reviews if recorded else _with_reverts(originals, change, reviews, upstreamed)
        moves = _follow(originals, change, reviews, context)
        if all(each.lands for each in reviews) and not any(moves.notes.values()):
            result = exact_result(tree, change, [each.result for each in reviews])
            upstreamed.extend([change] if result.status == Status.UPSTREAMED else [])
            return result
        result = _stopped(originals, change, reviews, moves, context)
        result = blaming_the_series(result, _needed(originals, result, absent))
        absent.append(change)
        return result

    def choose(change: Change, result: PatchResult, parent: str) -> PatchResult | None:
        taken = options.choose(change, result, parent) if options.choose else None
        if taken and taken.status != Status.SKIPPED:
            absent.remove(change)
            upstreamed.extend([change] if taken.status == Status.UPSTREAMED else [])
        return taken

    return land_each(tree, changes, attempt, replace(options, choose=choose))


def try_to_land(repo: Repository, onto: str, changes: Sequence[Change]) -> Landing:
    """For a search that only asks whether they land by themselves."""
    return land_or_resolve(repo, onto, changes, UNEXPLAINED, SeriesContext(with_choices=False))


def accept_suggestion(change: Change, result: PatchResult, parent: str) -> PatchResult | None:
    return result.with_choice(result.suggestion, Step.SUGGESTED) if result.suggestion else None


def _follow(
    originals: Originals, change: Change, reviews: Sequence[FileReview], context: SeriesContext
) -> Follower:
    """Where git is clean, only a deletion that seems made already can have lost its code."""
    merges = {
        each.job.path: each.merge if each.exact.problem else replace(each.merge, clashes=())
        for each in reviews
        if each.merge
    }
    follower = Follower(originals.tree, originals.baseline(change), merges)
    has_lost_code = any(each.clashes or vanished(each) for each in merges.values())
    if has_lost_code and (context.with_choices or all(each.lands for each in reviews)):
        hunks = (hunk for file in change.files for hunk in originals.hunks(change, file))
        with suppress(TooMuchWork), limited_work():
            follower.follow({line.strip() for hunk in hunks for line in hunk.added})
    return follower


def _stopped(
    originals: Originals,
    change: Change,
    reviews: Sequence[FileReview],
    moves: Follower,
    context: SeriesContext,
) -> PatchResult:
    stops = [each for each in reviews if not each.lands or moves.notes[each.job.path]]
    conflicts = tuple(_file_conflict(each, moves.notes[each.job.path]) for each in stops)
    marked = [
        replace(each.result, file=_with_markers(each)) if each in stops else each.result for each in reviews
    ]
    clue = clue_of((each.exact for each in stops), (line for each in stops for line in _disputed_lines(each)))
    result = conflict(change, conflicts, edits_of(changed_files(originals.tree, marked)), clue)
    if not context.with_choices:
        return result
    found = context.found_upstream(change) if context.found_upstream else None
    with suppress(TooMuchWork), limited_work():
        result = replace(result, choices=choices_for(originals, change, reviews, moves, found))
    return replace(result, upstream_commits=(found,) if found else ())


def _refused(review: FileReview) -> Merge | None:
    """The merge as a person gets it, with markers at all that is not sure."""
    if not review.merge or not review.job.ours:
        return None
    merge = review.merge.refusing(lambda _: True)
    return merge if merge.clashes or review.exact.problem else None


def _with_markers(review: FileReview) -> File | None:
    merge = _refused(review)
    return review.with_content(merge.content()) if merge else review.exact.file


def _file_conflict(review: FileReview, notes: Sequence[str]) -> FileConflict:
    job, merge = review.job, _refused(review)
    clashes = merge.clashes if merge else ()
    reasons = [f"line {each.start + 1}: {each.reason}" for each in clashes]
    if not clashes and review.exact.problem and not review.is_harmless:
        adapted = (each for each in (merge.splices if merge else ()) if each.step in REASONS)
        reasons = [f"line {each.start + 1}: {REASONS[each.step]}" for each in adapted] or [
            review.exact.problem
        ]
    excerpt = b"".join(join_lines(merge.marked(each)) for each in clashes) if merge else b""
    versions = job.versions or (_versions_around(review.merge) if review.merge and job.ours else None)
    return FileConflict(
        job.path,
        "; ".join([*reasons, *(each.reason for each in review.findings), *dict.fromkeys(notes)]),
        shortened(excerpt.decode(errors="replace")),
        next((each.advice for each in clashes if each.advice), review.advice),
        versions,
    )


def _versions_around(merge: Merge) -> Versions:
    """The file before and after the patch, as far as its hunks show those."""
    if all(each.edits for each in merge.clashes):
        return (
            merge.byte_order_mark + merge.sides.base.content,
            merge.byte_order_mark + merge.sides.theirs.content,
        )
    before = replace(merge, splices=()).content(lambda clash: clash.base)
    return before, merge.content(lambda clash: clash.theirs)


def _disputed_lines(review: FileReview) -> set[bytes]:
    """What only one of upstream and the base has, in and beside the parts that git cannot merge."""
    if not (merge := review.merge) or not review.job.ours:
        return set()
    sides = [(merge.ours[each.start : each.end], each.base) for each in merge.clashes]
    for each in (splice for splice in merge.splices if splice.finding or splice.step not in AS_GIT_WOULD):
        base = merge.sides.base.lines[max(0, each.edit.start - 2) : each.edit.end + 2]
        sides.append((merge.ours[max(0, each.start - 2) : each.end + 2], base))
    return {line for one, other in sides for line in {*map(bytes.strip, one)} ^ {*map(bytes.strip, other)}}


def _with_reverts(
    originals: Originals, change: Change, reviews: list[FileReview], upstreamed: Sequence[Change]
) -> list[FileReview]:
    """A patch that took back one of ours would now take back upstream's work."""
    inverse = {(path, new, old) for path, old, new in _line_edits(originals, change)} if upstreamed else set()
    for earlier in upstreamed:
        paths = {path for path, *_ in inverse & _line_edits(originals, earlier)}
        finding = Finding(f"it undoes {earlier.name}, which is now upstream's own code")
        reviews = [
            replace(each, findings=(*each.findings, finding))
            if each.job.path in paths and each.exact.file != each.job.ours
            else each
            for each in reviews
        ]
    return reviews


def _needed(originals: Originals, result: PatchResult, absent: Sequence[Change]) -> list[str]:
    return [
        f"it builds on {change.name}, which did not land"
        for change in absent
        if any(
            path in result.clue.paths and new & result.clue.lines
            for path, _, new in _line_edits(originals, change)
        )
    ]


def _line_edits(originals: Originals, change: Change) -> set[_LineEdit]:
    found: set[_LineEdit] = set()
    for file in change.files:
        for hunk in originals.hunks(change, file):
            for edit in edits_in(hunk):
                sides = hunk.before[edit.start : edit.end], hunk.after[edit.new_start : edit.new_end]
                removed, added = (frozenset(map(bytes.strip, filter(NAME.search, side))) for side in sides)
                found |= {(file.path, removed, added)} if removed or added else set()
    return found
