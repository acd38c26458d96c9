"""Secrets are planted in every input, and looked for in every output."""

import hashlib
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import yaml

from tests.build.machine import member, provenance
from tests.helpers import torchfork, write_files

TELLING = """
import os, sys, unittest

class Tells(unittest.TestCase):
    def test_it(self):
        print(os.environ["SITE_TOKEN"], __file__)
        self.fail(f"{os.environ['SITE_TOKEN']} in {sys.prefix}")
"""


def texts_under(*folders):
    for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
        if file.suffix == ".whl":
            with zipfile.ZipFile(file) as wheel:
                yield from ((name, wheel.read(name)) for name in wheel.namelist())
        else:
            yield file.name, file.read_bytes()


def test_no_output_holds_a_secret_or_the_builders_folder(site, cache_server):
    tarball = subprocess.check_output(
        ["git", "archive", "--format=tar.gz", "--prefix=a/", "HEAD"], cwd=site.upstream
    )
    cache_server.stored["/torch.tar.gz?signature=planted-query"] = tarball
    address = cache_server.url.replace("//", "//ann:planted-password@")
    source = {
        "tarball": f"{address}/torch.tar.gz?signature=planted-query",
        "sha256": hashlib.sha256(tarball).hexdigest(),
    }

    Path("new").mkdir()
    started = torchfork(
        "init", "--source", source["tarball"], "--sha256", source["sha256"], "-v", cwd="new", env=site.env
    )
    [line] = yaml.safe_load(Path("new/fork.yaml").read_text())["lines"].values()
    assert line["source"]["tarball"] == f"{cache_server.url}/torch.tar.gz"

    site.line["source"] = source
    site.settings |= {"SITE_TOKEN": "planted-setting", "CXXFLAGS": "-g"}
    site.config["suites"]["tells"] = {"tests": [{"file": "tells.py"}], "env": {"SITE_TOKEN": "planted-suite"}}
    checks = "format: 1\nchecks: [{name: c, shows: It., command: [sh, -c, 'pwd; echo $TORCHFORK_SET']}]\n"
    write_files(site.root, {"suites/tells.py": TELLING, "patches/fixes/checks.yaml": checks})
    site.patch(
        "paths",
        "CMakeLists.txt",
        "include(expected_files.cmake)",
        """include(expected_files.cmake)
message(STATUS "$ENV{SITE_TOKEN}")
file(CONFIGURE OUTPUT Paths.cmake CONTENT "set(HEADERS ${CMAKE_INSTALL_PREFIX}/torch/include)")
install(FILES ${CMAKE_BINARY_DIR}/Paths.cmake DESTINATION torch/share/cmake)""",
    )
    env = {"CCACHE_REMOTE_STORAGE": f"{address}/cache", "NCCL_DEBUG_FILE": str(site.root / "log")}
    wheel = site.build("--suite", "tells", "--results", "results", "-v", env=env, code=1)
    ran = [
        started,
        site.last,
        site.run("release", wheel, "--index", "index", "--results", "results", "--url", address),
    ]
    ran.append(site.run("release", wheel, "--index", "unserved", "--results", "results"))

    assert (
        member(wheel, "Paths.cmake").strip()
        == b"set(HEADERS ${CMAKE_CURRENT_LIST_DIR}/../../../torch/include)"
    )
    assert provenance(wheel)["source"]["tarball"] == line["source"]["tarball"]
    assert "***" in site.log
    assert "planted" not in site.log + "".join(each.stdout + each.stderr for each in ran)
    outputs = list(texts_under(*(site.root / name for name in ("dist", "index", "unserved", "results"))))
    assert {"report.html", "releases.json", "test-tells.log", "test-tells.xml"} <= {
        name for name, _ in outputs
    }
    assert [name for name, text in outputs if b"planted" in text or os.fsencode(site.folder) in text] == []

    shutil.rmtree(site.root / "dist")
    site.patch("compiled-in", "CMakeLists.txt", "SETTING=$ENV{SETTING}", 'COMMIT_OF="${CMAKE_SOURCE_DIR}"')
    site.patch("uses-it", "other.cpp", "= COMMIT;", "= COMMIT_OF;")
    assert "libtorch.so would give away the build folder" in site.run("build", code=1).stderr
    assert not list(site.root.glob("dist/*/*.whl"))
