"""Leaving out setuptools' zip file gives the files that it would have held."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.build import unzipped
from pipeline.build.packaging.built import BuiltWheel, unpack_in_place
from tests.helpers import write_files

SETUP = """
import subprocess, sys, zipfile
from setuptools import setup
made = setup(name="a", version="1", packages=["a"], package_data={"a": ["*"]}).dist_files[0][2]
"""
ADDING = "with zipfile.ZipFile(%r, 'a') as wheel: wheel.writestr('a/late', '')"
USUAL = "import sys, setuptools.build_meta as b; b.build_wheel(sys.argv[1])"
KEEP = "[bdist_wheel]\nkeep_temp = 1\n"


@pytest.mark.parametrize(
    ("afterwards", "options", "late"),
    [
        ("", KEEP, []),
        ("", "", []),
        (f"exec({ADDING!r} % made)", KEEP, ["a/late"]),
        (
            f"subprocess.run([sys.executable, '-c', 'import zipfile\\n' + {ADDING!r} % made])",
            KEEP,
            ["a/late"],
        ),
    ],
    ids=["plain", "nothing kept", "setup.py edits the zip", "another program does"],
)
def test_the_zip_is_written_only_where_it_is_needed(tmp_path, afterwards, options, late):
    files = {
        "setup.py": SETUP + afterwards,
        "setup.cfg": options,
        "a/__init__.py": "",
        "a/tool": "#!/bin/sh\n",
    }
    write_files(tmp_path, files)
    os.chmod(tmp_path / "a/tool", 0o755)

    script = [sys.executable, unzipped.__file__, "setuptools.build_meta:__legacy__"]
    subprocess.run([*script, sys.executable, "-c", USUAL, tmp_path / "out"], cwd=tmp_path, check=True)

    [made] = Path(tmp_path, "out").glob("*.whl")
    assert made.is_file() == bool(afterwards or not options)
    if made.is_file():
        unpack_in_place(made)
    wheel = BuiltWheel(made)
    runs = {name: os.access(file, os.X_OK) for name, file in wheel.files.items() if name.startswith("a/")}
    assert runs == {"a/__init__.py": False, "a/tool": True} | dict.fromkeys(late, False)
    assert b"Name: a" in wheel.read_info("METADATA")


@pytest.mark.parametrize("chooses_data", [False, True])
def test_the_list_of_sources_is_made_only_where_it_chooses_files(tmp_path, chooses_data):
    setup = (
        f"from setuptools import setup; setup(name='a', packages=['a'], include_package_data={chooses_data})"
    )
    files = {"setup.py": setup, "setup.cfg": KEEP, "MANIFEST.in": "include a/data", "LICENSE": "Free."}
    wheels = []
    for folder, script in (
        ("usual", []),
        ("ours", [sys.executable, unzipped.__file__, "setuptools.build_meta"]),
    ):
        write_files(tree := tmp_path / folder, files | {"a/__init__.py": "", "a/data": "1"})
        subprocess.run([*script, sys.executable, "-c", USUAL, tree / "out"], cwd=tree, check=True)
        if (made := next(tree.glob("out/*.whl"))).is_file():
            unpack_in_place(made)
        found = BuiltWheel(made).files
        wheels.append({name: file.read_bytes() for name, file in found.items() if "RECORD" not in name})
    assert wheels[0] == wheels[1]
    assert ("a/data" in wheels[1]) == (tmp_path / "ours/a.egg-info/SOURCES.txt").exists() == chooses_data
