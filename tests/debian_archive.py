"""A Debian mirror and a snapshot archive, as folders for the server on loopback."""

import hashlib
import json
import subprocess
from pathlib import Path
from urllib.parse import unquote

from tests.helpers import write_files


def add_snapshot(folder, listing, files):
    """`files` are pairs of a name and its bytes. A name may come twice."""
    found = {hashlib.sha1(content).hexdigest(): (name, content) for name, content in files}
    info = {sha1: [{"name": name, "archive_name": "debian"}] for sha1, (name, _) in found.items()}
    reply = {"result": [{"hash": sha1} for sha1 in found], "fileinfo": info}
    write_files(folder, {f"mr/{unquote(listing)}?fileinfo=1": json.dumps(reply)})
    write_files(folder, {f"file/{sha1}": content for sha1, (_, content) in found.items()})


def content_of(name, version):
    return f"{name} {version}".encode()


def sha256_of(name, version):
    return hashlib.sha256(content_of(name, version)).hexdigest()


def add_suite(mirror, suite, packages, signer=None):
    """`packages` has a version by name. The files are no real packages: apt only downloads them."""
    records = ""
    for name, version in packages.items():
        file, content = f"pool/{name}_{version.rpartition(':')[2]}_all.deb", content_of(name, version)
        records += f"Package: {name}\nVersion: {version}\nArchitecture: all\nFilename: {file}\n"
        records += f"Size: {len(content)}\nSHA256: {sha256_of(name, version)}\n\n"
        write_files(mirror, {file: content})
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    listing, folder = f"main/binary-{architecture}/Packages", Path(mirror, "dists", suite)
    release = f"Suite: {suite}\nComponents: main\nArchitectures: {architecture}\n"
    release += "Date: Sat, 01 Jan 2000 00:00:00 UTC\n"
    release += f"SHA256:\n {hashlib.sha256(records.encode()).hexdigest()} {len(records)} {listing}\n"
    write_files(folder, {listing: records, "Release": release})
    if signer:
        subprocess.run([*signer, "-o", folder / "InRelease", "--clearsign", folder / "Release"], check=True)
