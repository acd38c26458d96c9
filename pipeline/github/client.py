"""HTTP to GitHub: the token, pages, time-outs, rate limits, and retries that repeat no effect."""

import base64
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests

from pipeline.github.failures import Refused, Unanswered, rate_limit_delay
from pipeline.support.console import duration, log, say
from pipeline.support.errors import BadInput, MachineLacks

T = TypeVar("T")

PUBLIC_API = "https://api.github.com"
_PUBLIC_UPLOADS = "https://uploads.github.com"
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "X-GitHub-Api-Version": "2022-11-28",
    "User-Agent": "torchfork",
}
_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 15 * 60


def token_from_environment() -> str:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not (token.isascii() and token.isprintable()):  # the HTTP library would quote it in its error
        raise BadInput("The GitHub token holds characters that no token has.", "Set GITHUB_TOKEN again.")
    return token


class Client:
    def __init__(
        self,
        api_url: str = PUBLIC_API,
        token: str = "",
        timeout: float = 30,
        sleep: Callable[[float], None] | None = None,
    ) -> None:
        self.api_url = api_url.rstrip("/")
        _require_private_channel(self.api_url)
        self._token = token
        self._timeout = timeout
        self._sleep = sleep or time.sleep
        self._session = requests.Session()
        self._session.headers.update(_HEADERS)
        self._session.auth = self._sign  # as a plain header, the token would give way to ~/.netrc

    @classmethod
    def from_environment(cls) -> "Client":
        return cls(os.environ.get("GITHUB_API_URL") or PUBLIC_API, token_from_environment())

    def require_token(self) -> None:
        if not self._token:
            raise BadInput("Writing to GitHub needs a token.", "Set GITHUB_TOKEN or GH_TOKEN.")

    def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | int] | None = None,
        json: object = None,
        upload: Path | None = None,
    ) -> Any:
        """The parsed reply. `path` may be an address that GitHub gave; `upload` is streamed as the body.

        A POST whose outcome is unknown is not sent again: it raises Unanswered. See `create_once`.
        """
        return _parse(self._send(method, path, params, json, upload))

    def pages(self, path: str, params: Mapping[str, str | int] | None = None, key: str = "") -> Iterator[Any]:
        """Every item of a list. `key` names the list where each page is an object."""
        response = self._send("GET", path, {"per_page": 100, **(params or {})})
        while True:
            page = _parse(response)
            items = page.get(key) if key and isinstance(page, dict) else page
            if not isinstance(items, list):
                raise not_github(f"{path} gave no list")
            yield from items
            if "next" not in response.links:
                return
            response = self._send("GET", response.links["next"]["url"])

    def create_once(self, find: Callable[[], T | None], create: Callable[[], T]) -> T:
        """Call `create`; when its reply is lost, ask `find` whether it took effect before trying again."""
        attempt = 0
        while True:
            try:
                return create()
            except Unanswered:
                attempt += 1
                self._sleep(2**attempt)
                if (found := find()) is not None:
                    return found
                if attempt == _ATTEMPTS:
                    raise

    def _send(
        self,
        method: str,
        path: str,
        params: Mapping[str, str | int] | None = None,
        json: object = None,
        upload: Path | None = None,
    ) -> requests.Response:
        url = self._address(path)
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._exchange(method, url, params, json, upload)
            except Unanswered:
                if method == "POST" or attempt == _ATTEMPTS:
                    raise
                self._sleep(2 ** (attempt - 1))
                continue
            if response.ok:
                return response
            delay = rate_limit_delay(response, attempt)
            if delay is None:
                raise Refused(response, self._token)
            self._wait_out_limit(delay, attempt)  # a limited request had no effect, so a POST may repeat

    def _exchange(
        self, method: str, url: str, params: Mapping[str, str | int] | None, json: object, upload: Path | None
    ) -> requests.Response:
        log.debug("%s %s", method, url)
        with upload.open("rb") if upload else nullcontext() as stream:
            try:
                response = self._session.request(
                    method,
                    url,
                    params=params,
                    json=json,
                    # An empty stream has no known length, and would be sent in chunks, which GitHub refuses.
                    data=stream if upload and upload.stat().st_size else None,
                    headers={"Content-Type": "application/octet-stream"} if upload else None,
                    timeout=self._timeout * (10 if upload else 1),
                )
            except requests.RequestException as error:
                raise Unanswered(method, url, type(error).__name__) from None
        if response.status_code >= 500:
            raise Unanswered(method, url, f"status {response.status_code}")
        return response

    def _wait_out_limit(self, delay: float, attempt: int) -> None:
        if delay > _LONGEST_WAIT_SECONDS or attempt == _ATTEMPTS:
            raise MachineLacks(
                "GitHub's rate limit is used up.",
                f"Run the same command in {duration(delay)}."
                + ("" if self._token else " Setting GITHUB_TOKEN raises the limit."),
            )
        say(f"GitHub's rate limit is reached; waiting {duration(delay)}")
        self._sleep(delay)

    def _address(self, path: str) -> str:
        if path.startswith("/"):
            return self.api_url + path
        trusted = [self.api_url, _PUBLIC_UPLOADS] if self.api_url == PUBLIC_API else [self.api_url]
        if urlsplit(path)[:2] not in [urlsplit(url)[:2] for url in trusted]:
            raise not_github(f"it points to {path}, which must not get the token")
        return path

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def not_github(detail: str) -> BadInput:
    return BadInput(f"The API's reply is not what GitHub sends: {detail}.", "Check GITHUB_API_URL.")


def _parse(response: requests.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        raise not_github("it is not JSON") from None


def _require_private_channel(api_url: str) -> None:
    try:
        parts = urlsplit(api_url)
    except ValueError:
        parts = urlsplit("")
    private = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)
    if not (private and parts.hostname) or "@" in parts.netloc:
        raise BadInput(
            "GITHUB_API_URL must be an https address without a user or password.",
            f"Use {PUBLIC_API}, or https://HOST/api/v3 for GitHub Enterprise Server.",
        )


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
