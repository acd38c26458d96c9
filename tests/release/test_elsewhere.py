import re
import shlex
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from pipeline.project.loading import Project
from pipeline.toolchain import provider_of
from pipeline.toolchain.pip import fill_wheelhouse
from pipeline.wheel.archive import open_wheel
from tests.helpers import CHECKOUT, torchfork

pytestmark = pytest.mark.e2e

RUNTIME = "debian-rocm6.4-runtime"


def test_the_real_wheel_installs_from_the_index_where_there_is_no_compiler(real_wheel):
    with open_wheel(real_wheel) as wheel:
        if not wheel.provenance.rocm.startswith("6.4"):
            pytest.skip(f"{RUNTIME} is for a wheel of ROCm 6.4")
    toolchain, here = provider_of(Project.load(CHECKOUT), RUNTIME).require(), Path.cwd()
    # ROCm's runtime itself depends on clang's built-in headers.
    for_building = r"(?!libclang-common).*-dev|hipcc|(gcc|g\+\+|clang)(-\d+)?"
    assert [each.name for each in toolchain.packages if re.fullmatch(for_building, each.name)] == []

    [published] = torchfork("release", real_wheel, "--index", "index", "--json").json["wheels"]
    with open_wheel(real_wheel) as wheel:
        wanted = [Requirement("pip"), *wheel.requirements]
    dependencies = fill_wheelhouse(toolchain.python_version(), wanted, toolchain.glibc_version())
    pip = next(dependencies.glob("pip-*.whl")) / "pip"

    def run(*command):
        return toolchain.run(command, cwd=here, readable=[dependencies, CHECKOUT / "suites"], writable=[here])

    run(toolchain.python, "-m", "venv", "--without-pip", "venv")
    # The root has no network, so a folder stands in for the public index.
    elsewhere = ["--no-compile", "--index-url", f"{here.as_uri()}/none", "--find-links", dependencies]
    run("venv/bin/python", pip, *shlex.split(published["install"])[1:], *elsewhere)
    output = run(
        "venv/bin/python", "-B", "-m", "unittest", "discover", CHECKOUT / "suites", "smoke.py"
    ).output
    assert run("venv/bin/python", "-W", "ignore", "-c", "import torch").output == ""
    assert re.search(r"Ran 7 tests.*\n\nOK", output)
