"""The first minute with a wheel, in an environment that holds only what the wheel declares."""

import functools
import importlib.metadata
import json
import os
import re
import signal
import subprocess
import sys
import unittest
from pathlib import Path

PROVENANCE = json.loads(importlib.metadata.distribution("torch").read_text("torchfork.json") or "null")
FINE_GRAIN = "HSA_FORCE_FINE_GRAIN_PCIE"
# It asks libc, where ROCm's runtime looks, and the kernel, since Python does not see a library's handlers.
NEW_IMPORT = f"""
import ctypes, json, re
import pdb  # torch imports it too, and Python 3.13's then watches the terminal's size
def masks():
    return [int(each, 16) for each in re.findall("Sig(?:Blk|Ign|Cgt):(.*)", open("/proc/self/status").read())]
before = masks()
import torch, torch.distributed
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(json.dumps(dict(masks_before=before, masks_after=masks(), fine_grain=str(getenv(b"{FINE_GRAIN}")))))
"""
UNSET = {name: value for name, value in os.environ.items() if name != FINE_GRAIN}
OTHER_PYTHON = subprocess.Popen([sys.executable, "-c", NEW_IMPORT], env=UNSET, stdout=subprocess.PIPE)

import torch  # noqa: E402  (while the other one does)


@functools.cache
def after_a_new_import() -> dict:
    printed, _ = OTHER_PYTHON.communicate()
    if OTHER_PYTHON.returncode:
        raise RuntimeError(f"A Python that only imports torch exited with {OTHER_PYTHON.returncode}.")
    return json.loads(printed.splitlines()[-1])


def has_set(name: str) -> bool:
    return bool(PROVENANCE) and name in PROVENANCE["sets"]


def has_feature(name: str) -> bool:
    return bool(PROVENANCE) and name in (PROVENANCE.get("features") or ())


class Smoke(unittest.TestCase):
    def test_torch_comes_from_the_environment(self) -> None:
        self.assertIn(Path(sys.prefix).resolve(), Path(torch.__file__).resolve().parents)

    def test_it_is_a_rocm_build(self) -> None:
        self.assertRegex(torch.version.hip or "", r"^\d+\.\d+", "torch.version.hip is not set")

    @unittest.skipUnless(PROVENANCE, "torchfork did not build this wheel")
    def test_git_version_is_the_fork_commit(self) -> None:
        self.assertEqual(torch.version.git_version, PROVENANCE["commit"])

    @unittest.skipUnless(has_set("fine-grain-pcie"), "this wheel does not have the set fine-grain-pcie")
    def test_import_sets_the_fine_grain_variable(self) -> None:
        self.assertEqual(after_a_new_import()["fine_grain"], "b'1'")

    def test_import_changes_no_signal_handling(self) -> None:
        before, after = (after_a_new_import()[when] for when in ("masks_before", "masks_after"))
        changed = (before[0] ^ after[0]) | (before[1] ^ after[1]) | (before[2] ^ after[2])
        self.assertEqual([each.name for each in signal.Signals if changed >> (each - 1) & 1], [])

    @unittest.skipUnless(PROVENANCE and PROVENANCE.get("runtime"), "this wheel takes ROCm from the machine")
    def test_rocm_comes_from_the_runtime(self) -> None:
        loaded = set(
            re.findall(r"/.*/lib(?:amd|hip|hsa|roc|rccl|MIOpen).*", Path("/proc/self/maps").read_text())
        )
        folders = {Path(path).parent for path in loaded}
        self.assertEqual(
            folders, {Path(importlib.import_module("rocm_runtime").__path__[0], "lib").resolve()}
        )

    def test_a_small_model_trains_on_the_cpu(self) -> None:
        torch.manual_seed(0)
        inputs = torch.randn(64, 4)
        targets = inputs[:, :1] * inputs[:, 1:2]  # no linear model fits this
        model = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
        optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
        losses = []
        for _ in range(150):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        self.assertLess(losses[-1], losses[0] / 20)

    @unittest.skipUnless(has_feature("lapack") or torch._C.has_lapack, "this wheel has no LAPACK")
    def test_a_linear_system_is_solved(self) -> None:
        torch.manual_seed(0)
        matrix, solution = torch.randn(50, 50, dtype=torch.float64), torch.randn(50, dtype=torch.float64)
        torch.testing.assert_close(torch.linalg.solve(matrix, matrix @ solution), solution)

    @unittest.skipUnless(has_set("complex-dot"), "this wheel does not have the set complex-dot")
    def test_a_complex_dot_product_is_right(self) -> None:
        vector = torch.tensor([1 + 2j, 3j])
        self.assertEqual((vector.dot(vector).item(), vector.vdot(vector).item()), (-12 + 4j, 14))

    @unittest.skipUnless(has_set("complex-dot"), "this wheel does not have the set complex-dot")
    def test_a_sparse_product_heeds_a_conjugate_view(self) -> None:
        matrix = torch.tensor([[1 + 2j]])
        self.assertEqual((matrix.to_sparse_csr() @ matrix.conj()).item(), 5)

    @unittest.skipUnless(has_feature("rccl"), "this wheel does not say that it has RCCL")
    def test_rccl_is_a_back_end(self) -> None:
        self.assertTrue(torch.distributed.is_nccl_available())
