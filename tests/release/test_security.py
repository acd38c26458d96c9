import json
from pathlib import Path

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from pipeline.project.fork_yaml import Source
from pipeline.wheel.provenance import PatchFate, Provenance
from pipeline.wheel.sbom import bill_of_materials
from tests.helpers import write_files
from tests.security.records import record


def test_stable_needs_each_advisory_answered_or_waived_and_publishes_that(desk):
    wheel = desk.ready()
    answers = "format: 1\nnot_affected: [{id: B, reason: Not built., justification: component_not_present}]\n"
    records = [record("A", aliases=["CVE-1"]), record("B"), record("C")]
    write_files(Path("advisories"), {"all.json": json.dumps(records), "answers.yaml": answers})
    refusal = desk.release(wheel, "--waive", "C", "Not used.", channel="stable", code=1)
    assert "A affects it" in refusal and "B affects" not in refusal and "C affects" not in refusal
    assert "needs a reason" in desk.release(wheel, "--waive", "A", " ", channel="stable", code=2)

    write_files(Path("advisories"), {"answers.yaml": answers + "waived: [{id: C, reason: Not used.}]\n"})
    output = desk.release(wheel, "--waive", "CVE-1", "Ask @all | <b>", channel="stable")
    notes = Path(output["wheels"][0]["notes"])
    assert r"**Waived:** Ask @&zwj;all \| \<b\>" in notes.read_text()

    def published():
        vex = json.loads(notes.with_name(f"{wheel.name}.openvex.json").read_text())
        assert vex["statements"][0]["products"][0]["subcomponents"] == [{"@id": "pkg:pypi/torch@2.6.0"}]
        return vex["version"], {each["vulnerability"]["name"]: each["status"] for each in vex["statements"]}

    statuses = {"A": "affected", "B": "not_affected", "C": "affected"}
    assert published() == (1, statuses)
    write_files(Path("advisories"), {"later.json": json.dumps(record("D"))})
    desk.release(wheel, channel="stable")
    assert published() == (2, statuses | {"D": "affected"})


def test_the_notes_say_when_no_advisory_was_checked(desk):
    notes = Path(desk.release(desk.wheel())["wheels"][0]["notes"])
    assert "Advisories were not checked" in notes.read_text()


def test_the_bill_of_materials_is_valid_and_names_upstream_patches_and_source_packages():
    patches = PatchFate("a/in", "applied", sha256="12"), PatchFate("a/out", "skipped")
    source = Source(debian="pytorch=2.6.0+dfsg-7", suite="trixie")
    fork = Provenance(
        line="2.6", commit="c" * 40, toolchain="t", archs=(), torch="2.6.0", patches=patches, source=source
    )
    sources = {
        "liba.so": "gcc-14 1:14.2+b",
        "libb.so": "gcc-14 1:14.2+b",
        "libc.so": "x-y-1-2.el8.src.rpm",
        "own": "",
    }
    text = bill_of_materials("torch", "2.6.0+rocm7.2", sources, "debian-13", fork).decode()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    upstream, *others = json.loads(text)["components"]
    assert upstream["purl"] == "pkg:pypi/torch@2.6.0"
    assert [each["resolves"][0]["name"] for each in upstream["pedigree"]["patches"]] == ["a/in"]
    assert [each.get("purl") for each in others] == [
        "pkg:deb/debian/gcc-14@1:14.2%2Bb?arch=source&distro=debian-13",
        "pkg:rpm/debian/x-y@1-2.el8?arch=src&distro=debian-13",
        None,
    ]
