"""What an unsuccessful reply means."""

import time
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import requests

from pipeline.support.errors import BadInput, MachineLacks

_NEXT_STEPS = {
    401: "Set GITHUB_TOKEN to a token that has not expired.",
    403: "Give the token permission for this; docs/bot.md lists what is needed.",
    404: "Check the repository and the number, and that the token may see them.",
}


class Unanswered(MachineLacks):
    """No usable reply came, so the request may or may not have taken effect."""

    def __init__(self, method: str, url: str, why: str) -> None:
        super().__init__(
            f"GitHub did not answer {method} {url} ({why}).",
            "Check the network and GITHUB_API_URL, then run the same command again.",
        )


class Refused(BadInput):
    def __init__(self, response: requests.Response, token: str) -> None:
        self.status = response.status_code
        self.reason = _reason(response).replace(token, "***") if token else _reason(response)
        request = f"{response.request.method} {urlsplit(response.url).path}"
        super().__init__(
            f"GitHub refused {request} ({self.status}): {self.reason}",
            _NEXT_STEPS.get(self.status, "Correct that, then try again."),
        )


def rate_limit_delay(response: requests.Response, attempt: int) -> float | None:
    """The seconds that GitHub's rules ask us to wait; None where no limit caused the refusal."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (retry_after := headers.get("Retry-After", "")).isdecimal():
        return int(retry_after)
    reset = headers.get("X-RateLimit-Reset", "")
    if headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - _server_time(response), 0) + 1
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return 60 * 2.0 ** (attempt - 1)
    return None


def _server_time(response: requests.Response) -> float:
    """The reset time is by GitHub's clock, which ours may not match."""
    try:
        return parsedate_to_datetime(response.headers["Date"]).timestamp()
    except (KeyError, ValueError):
        return time.time()


def _reason(response: requests.Response) -> str:
    try:
        reply = response.json()
        details = [
            entry.get("message") or f"{entry.get('field')} {entry.get('code')}"
            if isinstance(entry, dict)
            else entry
            for entry in reply.get("errors") or ()
        ]
        return "; ".join(map(str, [reply["message"], *details]))
    except (ValueError, KeyError, AttributeError, TypeError):
        return response.reason or "no reason given"
