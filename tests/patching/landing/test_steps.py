"""Each step of the engine, and each guard, through `apply`."""

import pytest

from tests.helpers import commit, git, torchfork
from tests.maintain.shop import changed

PYTHON = """\
import os
import sys


def library_folder(prefix):
    folder = os.path.join(prefix, 'lib')
    check_exists(folder)
    return folder


def configure(options, prefix):
    compiler = find_compiler(prefix)
    flags = default_flags(compiler, optimise=True)
    options.update(flags)
    register_cleanup_handler(options)
    announce('configured', stream=sys.stderr)
    return options


def finish(options):
    write_summary(options)
    return len(options)
"""
CONFIGURE = PYTHON[PYTHON.index("def configure") : PYTHON.index("def finish")]
CUDA = """\
#include <ATen/Context.h>

__global__ void scale_kernel(float* values, int count, float factor) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) {
    values[index] *= factor;
  }
}

void launch_scale(float* values, int count, float factor) {
  scale_kernel<<<blocks_for(count), 128>>>(values, count, factor);
  check_launch();
}
"""
FIX = ("find_compiler(prefix)", "find_compiler(prefix, 'hipcc')")


def land(drift, patch, upstream, *options, base=PYTHON, path="a.py", beside=None):
    files = {path: changed(base, *upstream), **(beside or {})}
    return drift.land({path: base}, {path: changed(base, *patch)}, files, *options)


@pytest.mark.parametrize(
    ("patch", "upstream", "status"),
    [
        (FIX, ("import os\n", "import math\nimport os\n"), "applied"),
        (FIX, ("optimise=True", "optimise=False"), "resolved"),
        (FIX, ("def configure(options, prefix):\n", "def configure(options, prefix, debug):\n"), "resolved"),
        (("optimise=True", "optimise=level"), ("flags = default_flags", "flags = base_flags"), "resolved"),
    ],
    ids=["far away", "next line", "line above", "same line"],
)
def test_both_sides_changes_survive(any_drift, patch, upstream, status):
    landed = land(any_drift, patch, upstream)
    assert landed["status"] == status
    assert any_drift.text("a.py") == changed(PYTHON, *upstream, *patch)
    assert bool(landed["differences"]) == (status == "resolved")


def test_strict_takes_no_liberty(any_drift):
    assert land(any_drift, FIX, ("optimise=True", "optimise=False"), "--strict")["status"] == "conflict"


def test_the_patch_takes_upstreams_indentation_and_quotes(any_drift):
    def restyled(text):
        return text.replace("    ", "  ").replace("'", '"')

    patched = changed(
        PYTHON, "    check_exists(folder)\n", "    if folder != 'none':\n        check_exists(folder)\n"
    )
    landed = any_drift.land({"a.py": PYTHON}, {"a.py": patched}, {"a.py": restyled(PYTHON)})
    assert (landed["status"], landed["step"]) == ("resolved", "style")
    assert any_drift.text("a.py") == restyled(patched)


def test_a_rewrapped_line(any_drift):
    wrapped = ("128>>>(values, count, factor)", "128>>>(\n      values, count, factor)")
    land(any_drift, ("128", "256"), wrapped, base=CUDA, path="a.cu")
    assert any_drift.text("a.cu") == changed(CUDA, *wrapped, "128", "256")


def test_a_renamed_file(drift):
    drift.land({"a.py": PYTHON}, {"a.py": changed(PYTHON, *FIX)}, {"a.py": None, "new/b.py": PYTHON})
    assert drift.text("new/b.py") == changed(PYTHON, *FIX)


@pytest.mark.parametrize(
    "patch", [FIX, ("    register_cleanup_handler(options)\n", "")], ids=["edit", "deletion"]
)
def test_code_that_moved_to_another_file_is_followed(any_drift, patch):
    landed = land(any_drift, patch, (CONFIGURE, ""), beside={"b.py": f"import sys\n\n\n{CONFIGURE}"})
    assert (landed["status"], landed["step"]) == ("resolved", "moved")
    assert any_drift.text("b.py") == changed(f"import sys\n\n\n{CONFIGURE}", *patch)
    assert any_drift.text("a.py") == changed(PYTHON, CONFIGURE, "")


def test_the_same_line_outranks_a_look_alike(drift):
    twin = CONFIGURE.replace("configure(", "reconfigure(").replace("find_compiler", "find_linker")
    land(drift, FIX, (CONFIGURE, ""), beside={"b.py": f"import sys\n\n\n{twin}{CONFIGURE}"})
    assert drift.text("b.py") == f"import sys\n\n\n{twin}{changed(CONFIGURE, *FIX)}"


def test_code_that_moved_to_two_places_is_not_guessed(any_drift):
    copies = dict.fromkeys(("b.py", "c.py"), f"import sys\n\n\n{CONFIGURE}")
    landed = land(any_drift, FIX, (CONFIGURE, ""), beside=copies)
    assert "several places: b.py:5, c.py:5" in landed["reason"]


def test_a_move_that_upstream_has_made_too_deletes_nothing(drift):
    moved = {"a.py": changed(PYTHON, CONFIGURE, ""), "b.py": f"import sys\n\n\n{CONFIGURE}"}
    landed = drift.land({"a.py": PYTHON}, moved, moved | {"a.py": "# Licence.\n" + moved["a.py"]})
    assert landed["status"] == "upstreamed"


@pytest.mark.parametrize(
    "upstream", [FIX, ("find_compiler(prefix)", 'find_compiler(\n        prefix, "hipcc"\n    )')]
)
def test_already_upstream_even_if_reformatted(any_drift, upstream):
    landed = land(any_drift, FIX, upstream)
    assert landed["status"] == "upstreamed"
    assert any_drift.result["commit"] == any_drift.result["base"]


def test_the_upstream_commit_is_named_where_history_shows_it(any_drift):
    commits = land(any_drift, FIX, FIX)["upstream_commits"]
    assert [each["subject"] for each in commits] == ["Upstream goes on"] * any_drift.with_base


def test_one_hunk_upstream_and_one_not(any_drift):
    other = ("return len(options)", "return 0")
    assert land(any_drift, (*FIX, *other), other)["status"] == "resolved"
    assert any_drift.text("a.py") == changed(PYTHON, *FIX, *other)


def test_another_fix_of_the_same_line_stops_and_names_its_commit(drift):
    landed = land(drift, FIX, ("find_compiler(prefix)", "find_compiler(prefix, 'clang')"))
    assert "probably superseded" in landed["reason"]
    assert [each["subject"] for each in landed["upstream_commits"]] == ["Upstream goes on"]
    assert len(landed["conflicts"][0]["excerpt"].splitlines()) == 7
    assert drift.result["commit"] is None


def test_statements_added_at_one_place_have_no_safe_order(any_drift):
    line = "    options.update(flags)\n"
    landed = land(any_drift, (line, line + "    lock(options)\n"), (line, line + "    options.clear()\n"))
    assert landed["status"] == "conflict"


@pytest.mark.parametrize(
    ("gone", "use"),
    [
        ("tools/probe.py", ("a.py", "import sys\n", "import sys\nfrom tools.probe import probe_device\n")),
        ("ATen/Probe.h", ("a.cu", "Context.h>\n", "Context.h>\n#include <ATen/Probe.h>\n")),
        ("ATen/Probe.h", ("a.cu", "  check_launch();\n", "  check_launch();\n  probe_device_state();\n")),
    ],
    ids=["module", "header", "name"],
)
def test_a_clean_merge_that_uses_what_upstream_deleted_stops(drift, gone, use):
    base = {
        "a.py": PYTHON,
        "a.cu": CUDA,
        "tools/__init__.py": "",
        "tools/probe.py": "def probe_device():\n    return 0\n",
        "ATen/Probe.h": "inline void probe_device_state() {}\n",
    }
    landed = drift.land(base, {use[0]: changed(base[use[0]], *use[1:])}, {gone: None})
    assert "which the patch's base has and upstream does not" in landed["reason"]
    assert [each["subject"] for each in landed["upstream_commits"]] in ([], ["Upstream goes on"])


def test_a_clean_merge_that_no_longer_parses_stops(drift):
    base = "def run():\n    first()\n\n\n\n\n\n\n    second()\n"
    landed = land(drift, ("    second()\n", ""), ("    first()\n", ""), base=base)
    assert "no longer parse" in landed["reason"]


def test_markers_are_never_committed(any_drift):
    marked = ("    return folder\n", "<<<<<<< HEAD\n    return folder\n=======\n>>>>>>> other\n")
    assert "conflict markers" in land(any_drift, marked, FIX)["reason"]


def test_a_binary_conflict_fails_the_whole_patch(drift):
    base = {"a.py": PYTHON, "logo.png": b"\0a"}
    landed = drift.land(base, {"a.py": changed(PYTHON, *FIX), "logo.png": b"\0b"}, {"logo.png": b"\0c"})
    assert (landed["status"], drift.result["commit"]) == ("conflict", None)
    assert git(drift.repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (("optimise=True", "optimise=False"), "resolved"),
        (("optimise=True", "optimise=True, level=2"), "conflict"),
    ],
)
def test_a_backport_to_a_line_that_lacks_an_earlier_commit_changes_words_but_adds_none(edit, status):
    release = commit("repo", {"a.py": PYTHON})
    later = changed(PYTHON, "default_flags", "flags_with_levels")
    commit("repo", {"a.py": later})
    fix = commit("repo", {"a.py": changed(later, *edit)})
    [result] = torchfork("pick", fix, "--repo", "repo", "--onto", release, "--json").json["results"]
    assert result["patches"][0]["status"] == status


def test_an_adapted_edit_does_not_repeat_upstreams_line(drift):
    old, line = "    values[index] *= factor;\n", "    using scalar_type = float;\n"
    landed = land(drift, (old, f"  {old}  {line}"), (old, line + old), base=CUDA, path="a.cu")
    assert "upstream already has this line right there" in landed["reason"]


def test_a_line_that_upstream_nested_in_the_other_branch(drift):
    default, given = "set(TOOLKIT_PATH /opt/toolkit)", "set(TOOLKIT_PATH $ENV{TOOLKIT_PATH})"
    top, rest = "set(FOUND_TOOLKIT FALSE)\n\n", "\n# Headers\nset(TOOLKIT_HEADERS ${TOOLKIT_PATH}/include)\n"
    base = f"{top}if(NOT DEFINED ENV{{TOOLKIT_PATH}})\n  {default}\nelse()\n  {given}\nendif()\n{rest}"
    upstream = (
        f"{top}if(DEFINED ENV{{TOOLKIT_PATH}})\n  {given}\n  if(NOT EXISTS ${{TOOLKIT_PATH}})\n"
        f"    message(FATAL_ERROR missing)\n  endif()\nelse()\n  if(UNIX)\n    {default}\n  else()\n"
        f"    set(TOOLKIT_PATH C:/toolkit)\n  endif()\nendif()\n{rest}"
    )
    edit = ("/opt/toolkit)", "/opt/toolkit/core)")
    drift.land({"a.cmake": base}, {"a.cmake": changed(base, *edit)}, {"a.cmake": upstream})
    assert drift.text("a.cmake") == changed(upstream, *edit)
