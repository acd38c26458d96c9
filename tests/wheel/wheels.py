"""Small wheels with torch's layout, and offload bundles written from LLVM's description of the format."""

import base64
import hashlib
import json
import struct
import zipfile
import zlib
from pathlib import Path

import zstandard

VERSION = "2.6.0+rocm6.4"
TAG = "cp313-cp313-linux_x86_64"
COMMIT = "1" * 40


def provenance(**changes):
    stated = {
        "format": 1,
        "line": "2.6",
        "commit": COMMIT,
        "toolchain": "host",
        "archs": ["gfx90a"],
        "external_libraries": ["libamdhip64.so.6"],
    }
    return json.dumps(stated | changes)


def version_file(version=VERSION, hip="6.4.43484-0", commit=COMMIT):
    return f"__version__ = {version!r}\ngit_version = {commit!r}\nhip: 'str | None' = {hip!r}\n"


def write_wheel(files, name="torch", version=VERSION, tag=TAG, requires=(), after_record=None, folder="."):
    """`INFO/` in a path stands for the .dist-info folder, and None leaves a file out."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    standard = {
        "INFO/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        "INFO/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }

    def placed(mapping):
        return {
            path.replace("INFO/", f"{info}/"): content.encode() if isinstance(content, str) else content
            for path, content in mapping.items()
            if content is not None
        }

    record = "".join(
        f'"{path}",sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode()[:-1]},{len(data)}\n'
        for path, data in placed(standard | files).items()
    )
    members = standard | files | {"INFO/RECORD": f"{record}{info}/RECORD,,\n"} | (after_record or {})
    path = Path(folder, f"{name}-{version}-{tag}.whl")
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for member, content in placed(members).items():
            archive.writestr(member, content)
            archive.getinfo(member).external_attr = 0o100755 << 16
    return path


def bundle(*targets, prefix="hipv4-amdgcn-amd-amdhsa--", empty=()):
    entries = {b"host-x86_64-unknown-linux-gnu-": b""}
    # The code holds both magic words, to trip a reader that searches for them instead of following sizes.
    code = b"\x7fELF CCOB __CLANG_OFFLOAD_BUNDLE__" + hashlib.shake_128().digest(3000)
    entries |= {(prefix + target).encode(): b"" if target in empty else code for target in targets}
    offset = 32 + sum(24 + len(name) for name in entries)
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    for name, content in entries.items():
        table += struct.pack("<QQQ", offset, len(content), len(name)) + name
        offset += len(content)
    return table + b"".join(entries.values())


def compressed(plain, version=3, method="zstd"):
    data = zlib.compress(plain) if method == "zlib" else zstandard.compress(plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(data), len(plain)),
        3: struct.pack("<QQ", 32 + len(data), len(plain)),
    }[version]
    kind = struct.pack("<HH", version, ("zlib", "zstd").index(method))
    return b"CCOB" + kind + sizes + hashlib.md5(plain).digest()[:8] + data


def row(*bundles, alignment=4096):
    return b"".join(each + b"\0" * (-len(each) % alignment) for each in bundles)
