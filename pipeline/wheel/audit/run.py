"""The audit, from a wheel's path to its stored result."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.support.files import code_key, sha256_of
from pipeline.support.results import store
from pipeline.wheel.archive import open_wheel
from pipeline.wheel.audit import cmake_files, inventory, library_data, linking, loading
from pipeline.wheel.audit.findings import Audit
from pipeline.wheel.audit.gpu_code import GpuCode
from pipeline.wheel.audit.identity import check_identity
from pipeline.wheel.contents import read_contents, read_record
from pipeline.wheel.gpu_archs import parse_archs
from pipeline.wheel.platforms import check_platform

AUDIT_KEY = code_key(__file__)  # a stricter audit must look at a kept wheel again


def audit_wheel(
    path: Path,
    archs: Sequence[str] = (),
    external: Sequence[str] = (),
    results: Path | None = None,
    memory: Path | None = None,
) -> Audit:
    """Without `archs`, ask for those the wheel was built for. `external` adds to what it declares."""
    with open_wheel(path) as wheel:
        stated = wheel.provenance or wheel.runtime_provenance
        declared = stated.archs if stated else ()
        asked = parse_archs(archs or declared)
        external = [*linking.declared_libraries(wheel), *external]
        record = read_record(wheel)
        contents = read_contents(wheel, record, memory)
        libraries = {name: content.elf for name, content in contents.items() if content.elf}
        gpu_code = GpuCode.of(wheel, libraries)
        compiled_for = gpu_code.torch_targets()
        asked = asked or compiled_for
        findings = (
            *check_identity(wheel),
            *check_platform(wheel, libraries),
            *inventory.check_record(wheel, record, contents),
            *(
                inventory.check_built_files(wheel, contents)
                if wheel.is_torch
                else linking.check_no_copy_of_torch(libraries)
            ),
            *inventory.check_run_bits(wheel, contents),
            *cmake_files.check_cmake_files(wheel),
            *gpu_code.findings(asked),
            *library_data.check_blas_data(wheel, libraries, asked),
            *library_data.check_aotriton_images(wheel, libraries),
            *linking.check_dependencies(wheel, libraries, external),
            *linking.check_run_paths(libraries),
            *loading.check_loadable(wheel, libraries),
            *loading.check_one_hip(wheel, libraries),
            *loading.check_one_rocm(wheel, libraries),
        )
        served = gpu_code.served(compiled_for)
        notes = (*gpu_code.notes(asked), *loading.mixed_rocm_notes(wheel, libraries))
    audit = Audit(
        format=1,
        wheel=path.name,
        sha256=sha256_of(path),
        ok=not findings,
        archs=tuple(map(str, served)),
        asked=tuple(map(str, asked)),
        external=tuple(external),
        libraries=len(libraries),
        bundles=sum(len(elf.bundles) for elf in libraries.values()),
        findings=findings,
        notes=notes,
    )
    store(audit, "audit.json", results)
    return audit
