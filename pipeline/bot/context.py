"""What every task of the bot works with."""

import base64
import os
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.bot import BotConfig
from pipeline.config.document import read_document
from pipeline.config.fork import ForkConfig
from pipeline.git import Identity, Repository
from pipeline.github.client import token_from_environment
from pipeline.github.hosted import Hosted
from pipeline.landing import user_identity
from pipeline.pick.publish import Publisher
from pipeline.pick.remote import Remote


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

    @property
    def config(self) -> BotConfig:
        """Only this repository's own rules count; those of the project that ships with torchfork do not."""
        file = self.root / "fork.yaml"
        return read_document(file, ForkConfig).bot if file.exists() else BotConfig()


def git_credentials() -> dict[str, str]:
    """In a workflow: settings that give git the token for that one server, without writing it anywhere."""
    server, token = os.environ.get("GITHUB_SERVER_URL"), token_from_environment()
    if not (server and token):
        return {}
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    settings = {"GIT_CONFIG_COUNT": str(first + 2)}
    # The empty value drops a header that the checkout may have left; GitHub refuses two.
    for number, header in enumerate(["", f"Authorization: Basic {secret}"], first):
        settings[f"GIT_CONFIG_KEY_{number}"] = f"http.{server.rstrip('/')}/.extraHeader"
        settings[f"GIT_CONFIG_VALUE_{number}"] = header
    return settings
