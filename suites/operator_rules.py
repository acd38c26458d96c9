"""What to compare, for operators of which two right results may differ."""

from collections.abc import Callable
from typing import Any

import torch
from operator_samples import Sample
from torch.nn import functional

Tensor = torch.Tensor


def drawn_in_place(method: str, *args: float) -> "Callable[[Tensor], Tensor]":
    return lambda ones: getattr(ones.detach().clone(), method)(*args)


def dropped(function: "Callable[..., Tensor]", dimensions: int) -> "Callable[[Tensor], Tensor]":
    """Each value is a channel of its own, and so a draw of its own."""
    return lambda ones: function(ones.view(1, -1, *[1] * dimensions), 0.3, training=True)


# Each makes one independent draw for every element of a tensor of ones.
DRAWS: "dict[str, Callable[[Tensor], Tensor]]" = {
    "bernoulli": lambda ones: torch.bernoulli(ones * 0.25),
    "cauchy": drawn_in_place("cauchy_", 1, 2),
    "exponential": drawn_in_place("exponential_", 2),
    "geometric": drawn_in_place("geometric_", 0.25),
    "log_normal": drawn_in_place("log_normal_", 0.5, 0.5),
    "multinomial": lambda ones: torch.multinomial(ones[:8].detach().cumsum(0), len(ones), replacement=True),
    "normal": lambda ones: (
        drawn_in_place("normal_", 1, 2)(ones) if ones.is_complex() else torch.normal(ones, 2 * ones)
    ),
    "rand_like": torch.rand_like,
    "randint": lambda ones: torch.randint(3, 11, ones.shape, dtype=ones.dtype, device=ones.device),
    "randint_like": lambda ones: torch.randint_like(ones, 3, 11),
    "randn": lambda ones: torch.randn(ones.shape, dtype=ones.dtype, device=ones.device),
    "randn_like": torch.randn_like,
    "uniform": drawn_in_place("uniform_", -1, 3),
    "nn.functional.alpha_dropout": dropped(functional.alpha_dropout, 0),
    "nn.functional.dropout": dropped(functional.dropout, 0),
    "nn.functional.dropout2d": dropped(functional.dropout2d, 2),
    "nn.functional.dropout3d": dropped(functional.dropout3d, 3),
    "nn.functional.rrelu": lambda ones: functional.rrelu(-ones, training=True),
}


def shape_alone(result: Tensor, sample: Sample) -> Any:
    return result.shape


def values_alone(result: Any, sample: Sample) -> Any:
    """Equal values may come with any of their indices, and any of them may get the gradient."""
    values, inputs = result if isinstance(result, Tensor) else result[0], sample.args[0].detach().cpu()
    return values if inputs.double().unique().numel() == inputs.numel() else values.detach()


def dimension_of(sample: Sample) -> int:
    return sample.kwargs.get("dim", (*sample.args, -1)[1])


def in_that_order(indices: Tensor, sample: Sample) -> Any:
    return sample.args[0].cpu().gather(dimension_of(sample), indices.cpu())


def how_often(result: Any, sample: Sample) -> Any:
    """Any of the most frequent values is a mode."""
    inputs, mode = sample.args[0].cpu(), result[0].cpu()
    mode = mode.unsqueeze(dimension_of(sample)) if mode.dim() < inputs.dim() else mode
    return (inputs == mode).sum(dimension_of(sample))


def from_triangles(result: Any, sample: Sample) -> Any:
    """Libraries choose other pivots among complex numbers."""
    order, lower, upper = result if result[1].dtype == result[0].dtype else torch.lu_unpack(*result[:2])
    return order @ lower @ upper


def from_singular_vectors(transposed: bool) -> "Callable[[Any, Sample], Any]":
    def product(result: Any, sample: Sample) -> Any:
        left, values, right = result
        right, rank = right if transposed else right.mH, values.shape[-1]
        return (left[..., :rank] * values.unsqueeze(-2)) @ right[..., :rank, :]

    return product


def from_a_random_basis(result: Any, sample: Sample) -> Any:
    """Among complex numbers, the gradient depends on the basis that was drawn."""
    product = from_singular_vectors(transposed=False)(result, sample)
    return product.detach() if product.is_complex() else product


def from_eigenvectors(result: Any, sample: Sample) -> Any:
    values, vectors = (each.cpu() for each in result)
    return (vectors * values.unsqueeze(-2)) @ vectors.inverse()


# The database's own function for gradients is used, unless the name is here.
COMPARABLE: "dict[str, Callable[[Any, Sample], Any]]" = {
    **dict.fromkeys(["empty", "empty_like", "empty_permuted", "empty_strided"], shape_alone),
    **dict.fromkeys(["new_empty", "new_empty_strided", "resize_", "resize_as_"], shape_alone),
    **dict.fromkeys(["sort", "topk", "msort", "kthvalue", "median", "nanmedian"], values_alone),
    **dict.fromkeys(["svd_lowrank", "pca_lowrank"], from_a_random_basis),
    "svd": from_singular_vectors(transposed=False),
    "argsort": in_that_order,
    "mode": how_often,
    # Outside training, only a GPU fills in the saved statistics.
    **dict.fromkeys(["native_batch_norm", "_native_batch_norm_legit"], lambda result, _: result[0]),
    **dict.fromkeys(["lu", "linalg.lu", "linalg.lu_factor", "linalg.lu_factor_ex"], from_triangles),
    "linalg.svd": from_singular_vectors(transposed=True),
    **dict.fromkeys(["linalg.eig", "linalg.eigh"], from_eigenvectors),
}

# Factors on the tolerance, for results that are ill-conditioned or that a GPU approximates.
LOOSE = {"grid_sampler_2d": 20, "grid_sampler_3d": 20, "linalg.householder_product": 30, "logcumsumexp": 30}

# Patterns for tests that the database lists, and that upstream cannot run on any GPU.
UNSUPPORTED = {
    "sparse_mm_reduce_.*": "Upstream has it only for the CPU.",
    "(pow|prod)_complex32": "Upstream's gradient overflows, or lacks a kernel.",
    "torch__scaled_mm_.*": "The database's sample has no finite result.",
}


def with_comparable_result(entry: Any, sample: Sample) -> "tuple[Any, Any]":
    """What has a well-defined gradient, and what has a well-defined value."""
    args, kwargs = sample.args, sample.kwargs
    if entry.name == "tensor_split" and isinstance(args[1], Tensor):
        args = (args[0], args[1].cpu(), *args[2:])
    if entry.name == "nn.functional.multi_head_attention_forward":
        kwargs = {**kwargs, "training": False}  # without its dropout
    if entry.name == "grid_sampler_2d" and args[0].element_size() == 2 and args[2] == 1:
        args = (*args[:2], 0, *args[3:])  # in 16 bits, rounding decides which pixel is the nearest
    result = entry(*args, **kwargs)
    if entry.name in COMPARABLE:
        return (COMPARABLE[entry.name](result, sample),) * 2
    return sample.for_gradient(result), result
