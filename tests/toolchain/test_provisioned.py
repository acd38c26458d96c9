"""The default path: a Debian root is provisioned from this machine's mirror, and builds the miniature."""

from pipeline.project.loading import Project
from pipeline.toolchain import provider_of
from tests.build.machine import Site, member, provenance
from tests.toolchain.roots import PACKAGES, declare_root, move_rocm_into, needs_sandbox


@needs_sandbox
def test_a_root_is_provisioned_and_a_wheel_is_built_and_tested_in_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHFORK_DEBIAN_SNAPSHOTS", "")
    site = Site(tmp_path)
    step = {"packages": ["no-such-package"]}
    declare_root(site, step)
    assert "Unable to locate package no-such-package" in site.run("build", code=4).stderr

    # The bootstrapped root moves to the folder of the corrected list, as if that run had been cut off.
    [unfinished] = site.home.glob("toolchains/tiny-*")
    step["packages"] = PACKAGES.split()
    site.settings["CXX"] = "clang++-19"
    site.save()
    provider = provider_of(Project.load(site.root), "tiny")
    unfinished.rename(provider.folder)
    refusal = site.run("build", code=4).stderr
    assert "using its rebuild 5.7.1-" in refusal
    assert "/usr/local/rocm/bin/hipcc" in refusal

    move_rocm_into(provider.folder / "root", site, "usr/local/rocm")
    site.patch("hip-version", "CMakeLists.txt", "hip = '6.4.1'", "hip = '5.7.1'")

    site.patch("header", "c10/core/plain.c", "", "#include <stdio.h>\n")
    wheel = site.build()
    assert "+rocm5.7.rev.1.gfx90a-cp313-" in wheel.name
    assert [each["status"] for each in site.last.json["results"][0]["suites"]] == ["passed"]
    packages = {each["name"] for each in provenance(wheel)["toolchain_packages"]}
    assert {"libamdhip64-5", "clang-19", "libc6"} <= packages
    assert "libhsa-runtime64-1" not in packages  # what an unpacked package depends on stays out
    assert "Provisioning toolchain tiny" not in site.last.stderr

    # The wheel brings its ROCm, and the smoke test passed in a root that has none.
    assert wheel.with_name(provenance(wheel)["runtime"]["file"]).is_file()
    assert b"headers/libc6-dev\tglibc 2.41" in member(wheel, "SOURCES.tsv")
    assert provider.without_rocm(provider.require()).ask("find", "/usr", "-name", "libamdhip*") == ""

    # A companion's packages go into a copy, with what they depend on.
    toolchain = provider.require()
    extended = provider.extended(toolchain, ["libpng-dev"])
    assert extended.ask("libpng-config", "--version").startswith("1.6.")
    assert "libpng16-16t64" in {each.name for each in extended.packages}
    assert (toolchain.which("libpng-config"), provider.require().key) == ("", toolchain.key)
