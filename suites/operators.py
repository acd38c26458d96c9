"""Each entry of PyTorch's operator database, in each dtype, on the device against the CPU.

A class is a family of operators, and a test is one entry in one dtype: `Fourier::test_fft_rfft_float32`.
"""

import math
import re
import unittest
from collections.abc import Callable
from typing import Any

import torch
from devices import DEVICE, EMULATED, OperatorTest
from operator_rules import COMPARABLE, DRAWS, LOOSE, UNSUPPORTED, with_comparable_result
from operator_samples import Sample, small_samples, tensors_in
from torch.testing._internal import common_methods_invocations as database

DRAWN = 2048
# The Kolmogorov-Smirnov distance that two right draws of that size exceed once in 100,000 times.
FARTHEST = 2.5 * math.sqrt(2 / DRAWN)
# Relative to a result's largest value, since a sum's small terms carry the rounding of its large ones.
TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 5e-2}
WIDER = {
    **dict.fromkeys([torch.float16, torch.bfloat16, torch.float32], torch.float64),
    **dict.fromkeys([torch.complex32, torch.complex64], torch.complex128),
}
FAMILIES = {
    "Fourier": r"fft\.|i?stft",
    "Convolution": r".*conv(\dd|_transpose)|.*pool\dd",
    "Normalisation": r".*(batch|group|layer|instance|response|rms)_norm",
    "Attention": r".*attention",
    "NeuralNetwork": r"nn\.",
    "Sparse": r"sparse\.|to_sparse",
    "MatrixProduct": r"(add|badd|_scaled_)?b?mm$|(add)?mv$|(__r)?matmul|v?dot$|inner|einsum|tensordot",
    "LinearAlgebra": r"linalg\.|cholesky|lu$|lu_|qr|svd|pca_|geqrf|ormqr|pinverse|logdet|triangular_solve",
    "Special": r"special\.",
}


class Operator(OperatorTest):
    def compare(self, entry: Any, dtype: torch.dtype) -> None:
        """An emulator has time for one sample. Each dtype takes another, so that more of them are seen."""
        with_gradient = entry.supports_autograd and dtype in entry.supported_backward_dtypes(DEVICE)
        samples = small_samples(entry, dtype, with_gradient)
        first = sorted(map(str, entry.supported_dtypes(DEVICE))).index(str(dtype)) % max(len(samples), 1)
        compared = 0
        for sample in samples[first:] + samples[:first]:
            if compared == (1 if EMULATED else 10):
                break
            compared += self.compare_sample(entry, sample, dtype)
        if not compared:
            self.skipTest("The CPU gives no result to compare with.")

    def compare_sample(self, entry: Any, sample: Sample, dtype: torch.dtype) -> bool:
        """The CPU may be the less exact, so its result in a wider dtype is right too. That is decided for
        each result: in bfloat16 its `fmod` overflows, and in float64 the gradient has its steps elsewhere."""
        narrow = reference(entry, sample)
        wide = (lambda: reference(entry, sample.cast(dtype, WIDER[dtype]))) if dtype in WIDER else list
        if not (expected := narrow or wide()):
            return False
        found = results(entry, sample.on(DEVICE))
        tolerance = TOLERANCES.get(real_type(dtype), 0) * LOOSE.get(entry.name, 1)
        self.assertEqual(len(found), len(expected), f"Results and gradients of {sample}")
        problems = differences(found, expected, tolerance, same_dtypes=bool(narrow))
        if problems and narrow and len(wider := wide()) == len(found):
            also = differences(found, wider, tolerance, same_dtypes=False)
            problems = {number: problem for number, problem in problems.items() if number in also}
        for number, problem in problems.items():
            self.fail(f"Result {number} of {len(found)}: {problem}\nThe sample: {sample}")
        return True

    def judge_draws(self, entry: Any, dtype: torch.dtype) -> None:
        with_gradient = entry.supports_autograd and dtype in entry.supported_backward_dtypes(DEVICE)

        def draw(device: str, dtype: torch.dtype, seed: int) -> "list[torch.Tensor]":
            torch.manual_seed(seed)
            ones = torch.ones(DRAWN, dtype=dtype).to(device).requires_grad_(with_gradient)
            drawn = DRAWS[entry.name](ones)
            self.assertEqual(drawn.device.type, device)
            more = torch.autograd.grad(drawn, ones, torch.ones_like(drawn)) if drawn.requires_grad else ()
            return [as_doubles(each.detach().cpu()).flatten() for each in (drawn, *more)]

        on_cpu = dtype if dtype in entry.supported_dtypes("cpu") else WIDER[dtype]
        found = draw(DEVICE, dtype, 1)
        for values, expected in zip(found, draw("cpu", on_cpu, 2)):
            self.assertLess(distance(values, expected, dtype), FARTHEST, "Its distribution is not the CPU's")
        self.assertTrue(torch.equal(found[0], draw(DEVICE, dtype, 1)[0]), "One seed gave two draws")
        self.assertFalse(torch.equal(found[0], draw(DEVICE, dtype, 3)[0]), "Two seeds gave one draw")


def distance(first: torch.Tensor, second: torch.Tensor, dtype: torch.dtype) -> float:
    """Between two distributions, where values that differ only by rounding count as the same."""
    first, second = first.sort().values, second.sort().values
    places = torch.cat([first, second])
    beyond = places + places.abs() * TOLERANCES.get(real_type(dtype), 0) / 4

    def share(values: torch.Tensor, limits: torch.Tensor) -> torch.Tensor:
        return torch.searchsorted(values, limits, right=True) / len(values)

    gaps = share(first, places) - share(second, beyond), share(second, places) - share(first, beyond)
    return float(torch.cat(gaps).max())


def reference(entry: Any, sample: Sample) -> "list[torch.Tensor]":
    """Empty where the CPU refuses the sample, or its result is a matter of chance."""
    state = torch.get_rng_state()
    try:
        found = results(entry, sample.on("cpu"))
    except (RuntimeError, NotImplementedError, TypeError, AssertionError):
        return []
    if torch.equal(state, torch.get_rng_state()):
        return found
    if entry.name not in COMPARABLE:
        return []
    again = results(entry, sample.on("cpu"))
    return found if len(again) == len(found) and not differences(found, again, 0, True) else []


def results(entry: Any, sample: Sample) -> "list[torch.Tensor]":
    """What the operator returns and then its gradients, as dense tensors on the CPU."""
    returned, comparable = with_comparable_result(entry, sample)
    found = tensors_in(comparable, numbers=True)
    inputs = [each for each in sample.tensors if each.requires_grad]
    if outputs := [dense(each) for each in tensors_in(returned) if each.requires_grad]:
        weights = [weights_like(each) for each in outputs]
        gradients = torch.autograd.grad(outputs, inputs, weights, allow_unused=True)
        found += [torch.zeros_like(x) if dx is None else dx for x, dx in zip(inputs, gradients)]
    return [dense(each.detach().cpu()) for each in found] or [torch.zeros(())]


def weights_like(output: torch.Tensor) -> torch.Tensor:
    """Exact in every dtype, and uneven, so that a gradient in the wrong place shows."""
    steps = (torch.arange(output.numel()) * 5 % 13 - 4) / 8
    return steps.reshape(output.shape).to(output.dtype).to(output.device)


def dense(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


def real_type(dtype: torch.dtype) -> torch.dtype:
    return torch.empty(0, dtype=dtype).real.dtype


def as_doubles(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj().to(torch.complex128))
    return tensor.double()


def differences(
    found: "list[torch.Tensor]", expected: "list[torch.Tensor]", tolerance: float, same_dtypes: bool
) -> "dict[int, str]":
    """By the result's number. The tolerance is that of the input's dtype or the result's, if that is more."""
    problems = {}
    for number, (ours, theirs) in enumerate(zip(found, expected), 1):
        if same_dtypes and ours.dtype != theirs.dtype:
            problems[number] = f"It is {ours.dtype}, and the CPU's is {theirs.dtype}."
        theirs, close = theirs.to(ours.dtype), {"rtol": 0.0, "atol": 0.0}
        if ours.is_floating_point() or ours.is_complex():
            allowed = max(tolerance, TOLERANCES.get(real_type(ours.dtype), 0))
            ours, theirs = as_doubles(ours), as_doubles(theirs)
            sizes = theirs[theirs.isfinite()].abs()
            typical = float(sizes.quantile(0.9)) if sizes.numel() else 0  # one pole must not excuse the rest
            close = {"rtol": allowed, "atol": allowed * max(typical, 0.1)}
        try:
            torch.testing.assert_close(ours, theirs, equal_nan=True, **close)
        except AssertionError as error:
            problems.setdefault(number, " ".join(str(error).split()))
    return problems


def family_of(entry: Any) -> str:
    if entry.name in DRAWS:
        return "Random"
    if named := [family for family, pattern in FAMILIES.items() if re.match(pattern, entry.name)]:
        return named[0]
    if isinstance(entry, (database.UnaryUfuncInfo, database.BinaryUfuncInfo)):
        return "Elementwise"
    is_reduction = isinstance(entry, database.ReductionOpInfo) or entry.name.startswith("masked.")
    return "Reduction" if is_reduction else "ShapeAndIndex"


def test_for(entry: Any, dtype: torch.dtype) -> "Callable[[Operator], None]":
    return lambda self: (self.judge_draws if entry.name in DRAWS else self.compare)(entry, dtype)


def families() -> "dict[str, type]":
    tests: dict[str, dict[str, object]] = {}
    for entry in database.op_db:
        name = re.sub(r"\W", "_", "_".join(filter(None, (entry.name, entry.variant_test_name))))
        for dtype in entry.supported_dtypes(DEVICE):
            full_name, test = f"{name}_{str(dtype).partition('.')[2]}", test_for(entry, dtype)
            for pattern, reason in UNSUPPORTED.items():
                test = unittest.skip(reason)(test) if re.fullmatch(pattern, full_name) else test
            tests.setdefault(family_of(entry), {})[f"test_{full_name}"] = test
    return {family: type(family, (Operator,), methods) for family, methods in sorted(tests.items())}


globals().update(families())
