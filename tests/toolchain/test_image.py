"""Images come from a real registry on loopback."""

import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.toolchain import provider_of
from tests.build.machine import Site, provenance
from tests.helpers import torchfork, write_files, write_script
from tests.toolchain.roots import PACKAGES, declare_root, move_rocm_into, needs_sandbox


@pytest.fixture
def registry(tmp_path):
    if missing := [tool for tool in ("docker-registry", "skopeo", "umoci") if not shutil.which(tool)]:
        pytest.skip(f"needs {', '.join(missing)}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}},
        "http": {"addr": "{}:{}".format(*address)},
    }
    write_files(tmp_path, {"registry.yaml": yaml.safe_dump(settings)})
    command = ["docker-registry", "serve", tmp_path / "registry.yaml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        with socket.socket() as client:
            while client.connect_ex(address) and server.poll() is None:
                time.sleep(0.05)
        yield settings["http"]["addr"]
        server.kill()


def push(root, reference, **env):
    """Gives the image's digest."""
    shutil.rmtree("layout", ignore_errors=True)
    image = ["--image", "layout:image"]
    for command in (
        ["umoci", "init", "--layout", "layout"],
        ["umoci", "new", *image],
        ["umoci", "insert", "--rootless", *image, root, "/"],
        ["umoci", "config", *image, *(f"--config.env={name}={value}" for name, value in env.items())],
        [
            "skopeo",
            "copy",
            "--dest-tls-verify=false",
            "--digestfile=digest",
            "oci:layout:image",
            f"docker://{reference}",
        ],
    ):
        subprocess.run(command, check=True, capture_output=True)
    return Path("digest").read_text()


def bare_system(root, version):
    programs = [shutil.which(name) for name in ("sh", "cat", "test", "realpath")]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    for file in {*programs, *libraries}:
        copy = root / ("bin/" + Path(file).name if file in programs else file.lstrip("/"))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    write_script(root / "opt/rocm/bin/hipconfig", f"echo {version}")
    write_script(root / "opt/python/cp312-cp312/bin/python", "echo 3.12.8")
    return root


def provider_for(image):
    line = {"torch": "2.14.1", "source": {"git": "upstream", "ref": "main"}}
    config = {"format": 1, "lines": {"2.14": line}, "toolchains": {"builder": {"image": image}}}
    write_files(Path.cwd(), {"fork.yaml": yaml.safe_dump(config)})
    return provider_of(Project.load(Path.cwd()), "builder")


@needs_sandbox
def test_an_image_is_pinned_and_entered_with_its_own_environment(registry, tmp_path, capsys):
    reference = f"{registry}/builder:latest"
    digest = push(bare_system(tmp_path / "root", "7.2.1"), reference, PATH="/bin", GREETING="a b=c")
    assert provider_for(reference).find() is None
    toolchain = provider_for(reference).require()
    assert f"image: {reference}@{digest}" in capsys.readouterr().err
    assert (toolchain.rocm_version, toolchain.env["ROCM_PATH"]) == ("7.2.1", "/opt/rocm")
    assert toolchain.ask("sh", "-c", "echo $GREETING") == "a b=c"
    assert [f"sha256:{each.sha256}" for each in toolchain.packages] == [digest]
    assert toolchain.with_python("3.12").python == "/opt/python/cp312-cp312/bin/python"
    with pytest.raises(MachineLacks, match="has no python3"):
        toolchain.with_python(None)
    assert toolchain.run(["sh", "-c", "echo > /opt/rocm/new"], check=False).code != 0

    push(bare_system(tmp_path / "root", "7.3.0"), reference, PATH="/bin")
    assert provider_for(reference).require().rocm_version == "7.2.1"
    assert provider_for(f"{reference}@{digest}").require().rocm_version == "7.2.1"
    assert torchfork("clean", "toolchains").code == 0
    assert provider_for(reference).require().rocm_version == "7.3.0"
    with pytest.raises(MachineLacks, match="skopeo failed"):
        provider_for(f"{registry}/builder:absent").require()


@pytest.mark.parametrize("image", ["--help", "two words", "name@sha256:abc", "Name:tag"])
def test_a_malformed_reference_is_refused(image):
    with pytest.raises(BadInput, match="NAME:TAG"):
        provider_for(image)


@pytest.mark.e2e
@needs_sandbox
def test_a_wheel_is_built_in_an_image_made_from_a_root(registry, tmp_path, monkeypatch):
    site = Site(tmp_path)
    monkeypatch.setenv("TORCHFORK_HOME", str(site.home))
    declare_root(site, {"packages": PACKAGES.split()})
    root = provider_of(Project.load(site.root), "tiny").require().host_path("/")
    move_rocm_into(root, site, "opt/rocm")
    compilers = {name: site.settings.pop(name) for name in ("CC", "CXX")}
    digest = push(root, f"{registry}/builder:1", **compilers)
    site.run("clean", "toolchains")

    site.config["toolchains"] = {"tiny": {"image": f"{registry}/builder@{digest}"}}
    wheel = site.build()
    assert "+rocm6.4.rev.1.gfx90a-cp313-" in wheel.name
    assert [each["status"] for each in site.last.json["results"][0]["suites"]] == ["passed"]
    assert [f"sha256:{each['sha256']}" for each in provenance(wheel)["toolchain_packages"]] == [digest]
