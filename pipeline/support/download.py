"""Downloads that resume, kept under their sha256."""

import time
from pathlib import Path

from pipeline.support.console import say, size, status_line
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import key_of, sha256_of
from pipeline.support.folders import home
from pipeline.support.offline import require_online

TIMEOUTS = (15, 60)  # seconds to connect, and between two reads
PAUSES = (1, 2, 4, 8)  # seconds before each retry
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_CHUNK = 1 << 16


def kept_file(sha256: str | None) -> Path | None:
    """The download with that hash, if we have it and it is still whole."""
    path = home("downloads", "sha256", sha256.lower()) if sha256 else None
    return path if path and path.exists() and sha256_of(path) == path.name else None


def keep(file: Path, sha256: str | None, origin: str) -> Path:
    """Move a finished download to its place."""
    kept = home("downloads", "sha256", require_sha256(file, sha256, origin))
    kept.parent.mkdir(parents=True, exist_ok=True)
    return file.replace(kept)


def require_sha256(file: Path, expected: str | None, origin: str) -> str:
    actual = sha256_of(file)
    if expected and actual != expected.lower():
        raise BadInput(
            f"{origin} has sha256 {actual}, not the expected {expected}.",
            "If you trust that file, correct the hash in fork.yaml; otherwise get it from another place.",
        )
    return actual


def download(url: str, sha256: str | None) -> Path:
    if kept := kept_file(sha256):
        return kept
    require_online(url)
    partial = home("downloads", "partial", key_of(url, sha256))
    partial.parent.mkdir(parents=True, exist_ok=True)
    if not sha256:
        partial.unlink(missing_ok=True)  # nothing could show that an old part is of the same file
    say(f"Downloading {url}")
    resumed = partial.exists()
    _with_retries(url, partial)
    if resumed and sha256 and sha256_of(partial) != sha256.lower():
        partial.unlink()
        _with_retries(url, partial)
    try:
        return keep(partial, sha256, url)
    finally:
        partial.unlink(missing_ok=True)


def _with_retries(url: str, partial: Path) -> None:
    import requests  # slow to load, and most runs download nothing

    pauses, most = list(PAUSES), 0
    while True:
        try:
            return _continue(url, partial)
        except requests.RequestException as error:
            have = partial.stat().st_size if partial.exists() else 0
            if have > most:  # a line that keeps dropping is fine as long as it gets further
                pauses, most = list(PAUSES), have
            if not pauses:
                status = f"HTTP {error.response.status_code}" if error.response is not None else ""
                raise MachineLacks(
                    f"Cannot download {url} ({status or type(error).__name__}).",
                    "Check the network, then run the same command again: it resumes.",
                ) from error
            time.sleep(pauses.pop(0))


def _continue(url: str, partial: Path) -> None:
    import requests

    have = partial.stat().st_size if partial.exists() else 0
    # "identity" keeps a server from compressing, which would make offsets meaningless.
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUTS) as reply:
        if reply.status_code == 416 and have:  # we have it all; the hash will tell
            return
        if reply.status_code in _PASSING_STATUSES:
            reply.raise_for_status()
        if not reply.ok:
            raise BadInput(
                f"{url} gives HTTP {reply.status_code}.",
                "Correct the address. A password belongs in ~/.netrc, and a signed link after --source.",
            )
        have = have if reply.status_code == 206 else 0
        total = have + int(reply.headers.get("Content-Length", 0))
        # Some servers label a .tar.gz as gzip-encoded; the hash is of the bytes as they are stored.
        reply.raw.headers.pop("Content-Encoding", None)
        with partial.open("ab" if have else "wb") as file, status_line() as show:
            for chunk in reply.iter_content(_CHUNK):
                have += file.write(chunk)
                show(f"  {size(have)} of {size(total)}" if total >= have else f"  {size(have)}")
