"""The GitHub token, for git."""

import base64
import os

from pipeline.github.client import token_from_environment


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
