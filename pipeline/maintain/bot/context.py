"""What every task of the bot works with."""

import re
from dataclasses import dataclass
from pathlib import Path

from pipeline.github.hosted import Hosted
from pipeline.maintain.pick.publish import Publisher
from pipeline.maintain.stop.choosing import Wishes
from pipeline.project.bot import BotConfig
from pipeline.project.document import read_document
from pipeline.project.fork_yaml import ForkConfig
from pipeline.support.branches import user_identity
from pipeline.support.git import Identity, Repository
from pipeline.support.remote import Remote


@dataclass(frozen=True)
class Bot:
    hosted: Hosted
    remote: Remote
    root: Path  # a checkout of the default branch, never of a pull request
    dry_run: bool = False

    @property
    def repo(self) -> Repository:
        return self.remote.repo

    @property
    def publisher(self) -> Publisher:
        return Publisher(self.remote, self.hosted, self.dry_run)

    @property
    def committer(self) -> Identity:
        return user_identity(self.repo)

    def wishes_for(self, branch: str, base: str, take: tuple[str, ...]) -> Wishes:
        """A choice that a comment took stays taken when its pull request is made again."""
        pull = None if take else self.hosted.find_open_pull(branch, base)
        earlier = re.findall(r"^<!-- torchfork took: (.*) -->", (pull and pull.body) or "", re.MULTILINE)
        return Wishes(
            take=take or tuple("".join(earlier[-1:]).split()), take_is_old=not take, take_first=True
        )

    @property
    def config(self) -> BotConfig:
        """Only this repository's own rules count; those of the project that ships with torchfork do not."""
        file = self.root / "fork.yaml"
        return read_document(file, ForkConfig).bot if file.exists() else BotConfig()
