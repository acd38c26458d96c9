"""What a build that downloads, or shares a compiler cache, takes from the user's environment."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import certifi

from pipeline.support.files import read_input, write_atomically

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# CMake and Python read the first, and curl, git and requests one each of the others.
_CERTIFICATES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE")
_SYSTEM_CERTIFICATES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


def network_settings(folder: Path) -> dict[str, str]:
    """The certificates that the user trusts are copied into `folder`, which a sandbox can see."""
    stated = filter(None, map(os.environ.get, _CERTIFICATES))
    source = next(stated, None) or next(filter(os.path.exists, _SYSTEM_CERTIFICATES), certifi.where())
    copy = folder / "certificates.crt"
    write_atomically(copy, read_input(Path(source), "Correct the variable that names these certificates."))
    proxies = {name: value for name, value in os.environ.items() if name.lower() in _PROXIES}
    return proxies | dict.fromkeys(_CERTIFICATES, str(copy))


def cache_folders(remote_storage: str) -> list[Path]:
    """Those that ccache's `file:` addresses name. They are made, so that a sandbox can be given them."""
    stated = re.findall(r"(?:^|\s)file:(?://[^/]*)?(/[^\s|*]*)(\*?)", remote_storage)
    # A star stands for each of the shards' names.
    folders = [Path(unquote(os.path.dirname(path) if star else path)) for path, star in stated]
    for folder in folders:
        with suppress(OSError):  # a cache that cannot be reached does not stop a build
            folder.mkdir(parents=True, exist_ok=True)
    return list(filter(os.path.isdir, folders))
