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
        (("optimise=True", "optimise=level"), ("optimise=True)", "optimise=True)  # fast"), "resolved"),
    ],
    ids=["far away", "next line", "line above", "same line"],
)
def test_both_sides_changes_survive(any_drift, patch, upstream, status):
    landed = land(any_drift, patch, upstream, "--accept-suggestions")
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
def test_code_that_moved_to_another_file_is_followed_as_a_suggestion(any_drift, patch):
    beside = {"b.py": f"import sys\n\n\n{CONFIGURE}"}
    landed = land(any_drift, patch, (CONFIGURE, ""), "--accept-suggestions", beside=beside)
    assert (landed["step"], landed["choice"]) == ("suggested", "moved")
    assert any_drift.text("b.py") == changed(f"import sys\n\n\n{CONFIGURE}", *patch)
    assert any_drift.text("a.py") == changed(PYTHON, CONFIGURE, "")


def test_a_deletion_whose_code_is_in_several_places_is_not_dropped_as_a_suggestion(drift):
    before, deletion = {"a.py": PYTHON}, ("    register_cleanup_handler(options)\n", "")
    copies = dict.fromkeys(("b.py", "c.py"), f"import sys\n\n\n{CONFIGURE}")
    upstream = {"a.py": changed(PYTHON, CONFIGURE, ""), **copies}
    landed = drift.land(before, {"a.py": changed(PYTHON, *deletion)}, upstream, "--accept-suggestions")
    assert landed["status"] == "conflict"
    assert {each["drops_patch"] for each in landed["choices"]} == {True}


def test_the_same_line_outranks_a_look_alike(drift):
    twin = CONFIGURE.replace("configure(", "reconfigure(").replace("find_compiler", "find_linker")
    land(
        drift,
        FIX,
        (CONFIGURE, ""),
        "--accept-suggestions",
        beside={"b.py": f"import sys\n\n\n{twin}{CONFIGURE}"},
    )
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
    assert "in another way" in landed["reason"] and "superseded" not in landed["reason"]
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


def test_two_arguments_of_one_call_are_only_suggested(any_drift):
    landed = land(any_drift, ("optimise=True", "optimise=False"), ("flags(compiler", "flags(linker"))
    assert (landed["status"], landed["suggested"]) == ("conflict", True)
    assert "+    flags = default_flags(linker, optimise=False)" in landed["differences"][0]["landed"]


def test_python_must_compile_and_not_only_parse(drift):
    base = "def run(items):\n    for item in items:\n" + "".join(
        f"        {call}(item)\n" for call in ("first", "second", "third")
    )
    landed = land(drift, ("first(item)", "global total"), ("(items):", "(items, total):"), base=base)
    assert "no longer parse" in landed["reason"]


def test_a_c_file_that_parsed_still_parses(drift):
    base = "void run(int n) {\n  if (n) {\n    first();\n  }\n  second();\n}\n"
    landed = land(
        drift,
        ("  }\n", "  }\n  else {\n    other();\n  }\n"),
        ("if (n)", "while (n)", "second", "last"),
        base=base,
        path="a.cpp",
    )
    assert landed["status"] == "conflict"


def test_a_line_does_not_go_to_a_sibling_that_has_its_old_form(drift):
    sibling = {"b.py": "import os\nimport sys\n\n\ndef unrelated():\n    return sys.argv\n"}
    landed = land(
        drift, ("import sys", "import sys, re"), ("import sys", "from sys import stderr"), beside=sibling
    )
    assert landed["status"] == "conflict"


def test_strict_lands_an_exact_fit_under_a_new_condition(drift):
    wrapped = ("__global__", "#if WITH_SCALE\n__global__", "void launch", "#endif\nvoid launch")
    landed = land(drift, ("*= factor", "*= 2 * factor"), wrapped, "--strict", base=CUDA, path="a.cu")
    assert landed["status"] == "applied"


def test_past_the_limit_of_work_it_stops_and_says_so(drift, monkeypatch):
    monkeypatch.setattr("pipeline.patching.work.STEPS_FOR_A_CHANGE", 10)
    assert (
        "more than the limit of 10 steps"
        in land(drift, FIX, ("optimise=True", "optimise=False"))["suggestion"]
    )


def test_our_own_earlier_patch_is_not_called_upstream():
    start = commit("repo", {"a.py": PYTHON})
    patches = []
    for compiler in ("hipcc", "clang"):
        git("repo", "checkout", "-q", "--detach", start)
        patches.append(
            commit("repo", {"a.py": changed(PYTHON, FIX[0], f"find_compiler('{compiler}')")}, compiler)
        )
    [result] = torchfork("pick", *patches, "--repo", "repo", "--onto", start, "--json").json["results"]
    landed = result["patches"][1]
    assert f"the earlier patch {patches[0][:12]} hipcc changed these lines" in landed["reason"]
    assert ("upstream" in landed["reason"], landed["upstream_commits"]) == (False, [])


def test_a_range_that_the_target_has_squashed_adds_nothing():
    start = commit("repo", {"a.py": PYTHON})
    for name in ("first", "second"):
        tip = commit("repo", {"a.py": f"import {name}\n{PYTHON}"})
    git("repo", "checkout", "-q", "--detach", start)
    target = commit("repo", {"a.py": f"import second\n{PYTHON}"}, "Squashed")
    [result] = torchfork("pick", f"{start}..{tip}", "--repo", "repo", "--onto", target, "--json").json[
        "results"
    ]
    assert (result["commit"], {each["status"] for each in result["patches"]}) == (target, {"upstreamed"})


def test_an_adapted_edit_does_not_repeat_upstreams_line(drift):
    old, line = "    values[index] *= factor;\n", "    clamp_to_range(values);\n"
    landed = land(drift, (old, f"  {old}  {line}"), (old, line + old), base=CUDA, path="a.cu")
    assert "upstream has added the same lines at another spot" in landed["reason"]


def test_a_name_whose_import_upstream_dropped_stops_even_without_the_base(any_drift):
    base = "import os\nimport sys\n\n\n" + "".join(
        f"def step_{n}():\n    return os.sep\n\n\n" for n in range(3)
    )
    patch = ("step_2():\n", "step_2():\n    sys.stdout.flush()\n")
    landed = land(any_drift, patch, ("import sys\n", ""), base=base)
    assert landed["status"] == "conflict" and "it would use sys" in landed["reason"]


def test_code_is_not_followed_into_a_file_that_lacks_its_names(drift):
    patched = changed(PYTHON, "optimise=True", "optimise=sys.flags.optimize")
    moved = CONFIGURE.replace(", stream=sys.stderr", "")
    upstream = {"a.py": PYTHON.replace(CONFIGURE, ""), "b.py": moved}
    landed = drift.land({"a.py": PYTHON}, {"a.py": patched}, upstream)
    objections = {each["name"]: each["objection"] for each in landed["choices"]}
    assert not landed["suggested"] and "it would use sys" in objections["moved"]


def test_deleting_a_file_that_upstream_renamed_is_not_called_upstreamed(any_drift):
    landed = any_drift.land({"a.py": PYTHON, "kept": "x\n"}, {"a.py": None}, {"a.py": None, "b.py": PYTHON})
    assert landed["status"] == "conflict" and "b.py" in landed["reason"]


def test_strict_needs_the_base_for_a_hunk_whose_context_upstream_has_rewrapped(any_drift):
    call = "    flags = default_flags(\n        compiler,\n        optimise=True,\n    )\n"
    upstream = changed(
        PYTHON,
        "    flags = default_flags(compiler, optimise=True)\n",
        call,
        "compiler = find_",
        "compiler = locate_",
    )
    patch = ("(options)\n    announce", "(options)\n    add_rocm(options)\n    announce")
    any_drift.land({"a.py": PYTHON}, {"a.py": changed(PYTHON, *patch)}, {"a.py": upstream}, "--strict")
    assert bool(any_drift.result["commit"]) == any_drift.with_base
    assert not any_drift.with_base or any_drift.text("a.py") == changed(upstream, *patch)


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
    drift.land(
        {"a.cmake": base}, {"a.cmake": changed(base, *edit)}, {"a.cmake": upstream}, "--accept-suggestions"
    )
    assert drift.text("a.cmake") == changed(upstream, *edit)


def test_past_the_limit_of_work_gits_clean_result_stands(drift, monkeypatch):
    monkeypatch.setattr("pipeline.patching.work.STEPS_FOR_A_CHANGE", 10)
    assert land(drift, FIX, ("import sys", "import sys  # for errors"))["status"] == "applied"


def test_moved_code_comes_first_even_where_its_new_surroundings_differ(drift):
    line = "    require_size(value, 'The largest split is too small');\n".replace("'", '"')
    old = f"void parse() {{\n  if (key == split_key) {{\n{line}  }}\n}}\n"
    new = f"void parse_split() {{\n  if (++at < count) {{\n{line}  }}\n}}\n"
    patched = {"a.cpp": old.replace("too small", "too small for HIP")}
    landed = drift.land({"a.cpp": old}, patched, {"a.cpp": "int other();\n", "b.cpp": new})
    assert (landed["status"], landed["choices"][0]["name"]) == ("conflict", "moved")
    assert landed["choices"][0]["objection"]
