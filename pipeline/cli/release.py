"""`torchfork release`."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.github.client import Client
from pipeline.github.hosted import Hosted
from pipeline.project.answers import Answer
from pipeline.project.loading import Project
from pipeline.release.candidate import examine
from pipeline.release.gates import CHANNELS
from pipeline.release.github import Uploader
from pipeline.release.publish import Channel
from pipeline.support.console import warn
from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of
from pipeline.support.privacy import without_secrets
from pipeline.wheel.archive import read_provenance, with_runtime


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("wheels", type=Path, nargs="*", metavar="WHEEL", help="default: every wheel under dist/")
    add("--index", type=Path, metavar="DIR", help="default: dist/index")
    add("--channel", choices=CHANNELS, default="dev", help="default: %(default)s")
    add("--url", help="where DIR is served, for the install command (default: release > url in fork.yaml)")
    add("--results", type=Path, action="append", default=[], metavar="DIR", help="from another machine")
    add("--waive-gpu", default="", metavar="REASON", help="let stable take wheels that lack GPU results")
    add(
        "--waive",
        nargs=2,
        action="append",
        default=[],
        metavar=("ID", "REASON"),
        help="let stable take wheels that this advisory affects; repeatable",
    )
    action = parser.add_mutually_exclusive_group().add_argument
    action("--github", metavar="OWNER/NAME", help="also tag the fork there, and upload to a release")
    action("--yank", metavar="REASON", help="tell installers to pass over these wheels; the files stay")
    action("--unyank", action="store_true", help="take that back")


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    root = (arguments.index or project.dist_folder / "index").absolute()
    channel = Channel(root, arguments.channel, arguments.url or project.config.release.url)
    _check(arguments, channel)
    try:
        waivers = [Answer(*each) for each in arguments.waive]
    except ValueError as error:
        raise BadInput(f"--waive: {error}.", "The release notes will show it.") from error
    if arguments.unyank or arguments.yank is not None:
        folders = [index.folder for index in channel.yank(arguments.wheels, arguments.yank)]
        return Outcome({"indexes": folders}, "\n".join(f"Updated {folder}" for folder in folders))

    if without_secrets(channel.url) != channel.url:
        warn("the notes and the install command leave out the address's secret; pip takes one from ~/.netrc")
    hosted = Hosted(Client.from_environment(), arguments.github) if arguments.github else None
    if hosted:
        hosted.client.require_token()
    files = _with_runtimes(arguments.wheels or _built_wheels(project))
    candidates = [examine(project, wheel, arguments.results, waivers) for wheel in files]
    if hosted and (foreign := [each for each in candidates if each.is_torch and not each.provenance]):
        raise BadInput(f"{foreign[0].path.name} names no fork commit to tag.", "Leave out --github.")
    published = channel.publish(candidates, arguments.waive_gpu.strip())
    uploader = hosted and Uploader(hosted, project, prerelease=channel.name == "dev")
    wheels, lines, page = [], [], None
    for each in published:
        if uploader and each.entry.package == "torch":  # the wheels that follow it share its release
            page = uploader.upload(each.index, each.entry, each.beside)
        if each.lacking:
            warn(f"{each.index.folder} lacks {', '.join(each.lacking)}; release that too, or pip will fail")
        notes = each.index.notes(each.entry.file)
        facts = {"wheel": each.entry.file, "sha256": each.entry.sha256, "index": each.index.folder}
        facts |= {"new": each.is_new, "install": each.install, "notes": notes, "github": page}
        wheels.append(facts | {"lacking": list(each.lacking)})
        lines += [f"{each.entry.file} is {'now' if each.is_new else 'already'} in {each.index.folder}"]
        lines += [f"  {text}" for text in (f"notes: {notes}", page, each.install) if text]
    folders = list(dict.fromkeys(each.index.folder for each in published))
    return Outcome({"indexes": folders, "wheels": wheels}, "\n".join(lines))


def _check(arguments: Namespace, channel: Channel) -> None:
    if channel.root.exists() and not channel.root.is_dir():
        raise BadInput(f"{channel.root} is not a folder.", "Give --index a folder.")
    if channel.url and not re.fullmatch(r"(https?|file)://\S+", channel.url):
        raise BadInput(f"{channel.url!r} is not an address.", "Give --url an http, https or file URL.")
    for folder in arguments.results:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder.", "Give the one that `test --results` wrote.")
    if (arguments.unyank or arguments.yank is not None) and not arguments.wheels:
        raise BadInput("Say which wheel.", "Its file name is enough.")


def _with_runtimes(named: list[Path]) -> list[Path]:
    """A torch is never published without its runtime, which may be named, or lie beside it."""
    files = list(named)
    for path in named:
        runtime = (stated := read_provenance(path)) and stated.runtime
        if runtime and not any(
            each.name == runtime.file and sha256_of(each) == runtime.sha256 for each in files
        ):
            files += with_runtime(path)[1:]
    return files


def _built_wheels(project: Project) -> list[Path]:
    if wheels := sorted(
        each for each in project.dist_folder.glob("*/*.whl") if not each.parent.name.endswith("-partial")
    ):
        return wheels
    raise BadInput("There is no wheel under dist/.", "Run `torchfork build` first, or name a wheel.")
