import os
import subprocess
from pathlib import Path

import pytest

from pipeline.cli import main
from tests.helpers import commit, needs, write_files
from tests.maintain.shop import KERNEL, Shop, changed
from tests.wheel.hip import compiled

TRICK = '</pre><img src="x" onerror="document.title=1"><script>document.title=2</script>'


@pytest.fixture
def page(tmp_path, monkeypatch):
    """With markup in a patch, in a check's output and in a test's error."""
    shop = Shop(tmp_path)
    monkeypatch.chdir(shop.root)
    shop.patch("kernel", {"kernel.cpp": changed(KERNEL, "= 10;", f"= 100;  // {TRICK}")})
    checks = "format: 1\nchecks:\n  - {name: tuned, shows: It is., command: [grep, '= 100;', kernel.cpp]}\n"
    error = TRICK.replace("<", "&lt;").replace('"', "&quot;")
    case = '<testsuite><testcase classname="a" name="b">{}</testcase></testsuite>'
    reports = {"base.xml": case.format(""), "fork.xml": case.format(f'<failure message="{error}"/>')}
    write_files(shop.root, {"patches/fixes/checks.yaml": checks, **reports})
    shop.release("2.4.1", {"kernel.cpp": changed(KERNEL, "= 11;", "= 12345;")})
    shop.run("rebase", "--onto", "v2.4.1")
    shop.run("verify")
    return Path(shop.run("report", "--base", "base.xml", "--fork", "fork.xml")["report"])


def test_it_shows_everything_as_text_and_needs_no_other_file(page):
    text = page.read_text()
    assert text.count("&lt;script&gt;") == 4  # both sides of the resolution, the evidence, the triage
    assert not any(tag in text for tag in ("<script", "<img", "<link", "url("))
    assert "12345" in text


@needs("chromium")
def test_a_browser_runs_none_of_it(page, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/browser", page.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "<title>torchfork: line main</title>" in document
    assert (document.count("<section"), document.count("<img")) == (8, 0)


def test_the_notes_and_the_report_show_the_kernels_since_the_last_release(desk, library):
    commit("upstream", {"version.txt": "2.6.0"})

    def wheel(revision, factor):
        code = compiled(f"KERNEL scale(float *x) {{ *x *= {factor}; }}", flags=("--cuda-device-only",))
        hip = library("libtorch_hip.so", "libamdhip64.so.6", "libc10_hip.so", fatbin=code)
        return desk.ready(revision=revision, files={"torch/lib/libtorch_hip.so": hip})

    desk.release(wheel(1, 3))
    notes = Path(desk.release(second := wheel(2, 5))["wheels"][0]["notes"]).read_text()
    assert main(["report", str(second), "--index", "index"]) == 0
    for text in (notes, Path("dist/report.html").read_text()):
        assert "2.6.0+rocm6.4.rev.1" in text and "kernels for gfx90a: 1 changed" in text and "scale" in text
