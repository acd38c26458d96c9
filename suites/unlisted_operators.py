"""What PyTorch's operator database has no sample for, on the device against the CPU.

That is whole operators, and the other routines that a size, a layout or a mode makes an operator choose.
"""

import unittest
from collections.abc import Callable
from typing import Any

import torch
from devices import DEVICE, OperatorTest
from operator_samples import tensors_in
from torch import nn

Tensor = torch.Tensor


class Unlisted(OperatorTest):
    """`case` adds its tests."""


def case(function: "Callable[..., Any]", name: str = "", *arguments: Any) -> None:
    """Makes a test of a function of the device."""

    def results(device: str) -> "list[Tensor]":
        torch.manual_seed(0)
        found = tensors_in(function(device, *arguments))
        assert found and all(each.device.type == device for each in found), f"Nothing came back on {device}."
        return [each.detach().cpu().to_dense() for each in found]

    def test(_: Unlisted) -> None:
        torch.testing.assert_close(results(DEVICE), results("cpu"), rtol=1e-3, atol=1e-3)

    setattr(Unlisted, f"test_{function.__name__}{name and '_'}{name}", test)


def cases(**variants: Any) -> "Callable[[Callable[..., Any]], None]":
    def add_all(function: "Callable[..., Any]") -> None:
        for name, variant in variants.items():
            case(function, name, variant)

    return add_all


def numbers(device: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, dtype=dtype).to(device)


def with_gradients(output: Tensor, module: nn.Module) -> Any:
    weights = numbers(output.device.type, *output.shape)
    return output, torch.autograd.grad(output, list(module.parameters()), weights)


def requires(*names: str) -> None:
    if lacking := [name for name in names if not hasattr(torch, name)]:
        raise unittest.SkipTest(f"This torch has no {lacking[0]}.")


@cases(by_rows=False, by_columns=True)
def int8_product(device: str, by_columns: bool) -> Any:
    requires("_int_mm")
    left, right = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((24, 32), (32, 16)))
    if device == "cpu":
        return left.int() @ right.int()
    return torch._int_mm(left.to(device), (right.T.contiguous().T if by_columns else right).to(device))


def float8_of_the_device() -> torch.dtype:
    requires("_scaled_mm", "float8_e4m3fnuz")
    gpu = torch.cuda.get_device_properties(0)
    if torch.version.hip and gpu.gcnArchName.startswith("gfx94"):
        return torch.float8_e4m3fnuz
    if gpu.gcnArchName.startswith(("gfx95", "gfx12")) if torch.version.hip else gpu.major >= 9:
        return torch.float8_e4m3fn
    raise unittest.SkipTest("Upstream has no float8 product for this GPU.")


@cases(one_scale=((1, 1), (1, 1)), a_scale_for_each_row=((16, 1), (1, 32)))
def float8_product(device: str, scale_shapes: Any) -> Any:
    """Of numbers so few and small that bfloat16 holds each result exactly."""
    left, right, bias = (
        torch.randint(-1, 2, shape).float().to(device) for shape in ((16, 16), (32, 16), (32,))
    )
    first, second = (2.0 ** torch.randint(2, shape).to(device) for shape in scale_shapes)
    if device == "cpu":
        return (left @ right.T * first * second + bias).bfloat16()
    dtype = float8_of_the_device()
    return torch._scaled_mm(
        left.to(dtype), right.to(dtype).T, first, second, bias.bfloat16(), out_dtype=torch.bfloat16
    )


@case
def tunable_product(device: str) -> Any:
    """Without the tuning itself, which times every kernel."""
    if not hasattr(torch.cuda, "tunable"):
        raise unittest.SkipTest("This torch has no TunableOp.")
    torch.cuda.tunable.enable(True)
    torch.cuda.tunable.tuning_enable(False)
    try:
        return numbers(device, 4, 8) @ numbers(device, 8, 4)
    finally:
        torch.cuda.tunable.enable(False)


@cases(
    gru=lambda: nn.GRU(3, 4),
    two_layers_both_ways=lambda: nn.RNN(3, 4, 2, bidirectional=True),
    projected=lambda: nn.LSTM(3, 4, proj_size=2),
)
def packed_sequences(device: str, make: "Callable[[], nn.Module]") -> Any:
    layer, packed = make().to(device), nn.utils.rnn.pack_padded_sequence(numbers(device, 3, 2, 3), [3, 2])
    return with_gradients(layer(packed)[0].data, layer)


@cases(lstm=nn.LSTMCell, gru=nn.GRUCell)
def recurrent_cell(device: str, kind: type) -> Any:
    cell = kind(3, 4).to(device)
    return with_gradients(tensors_in(cell(numbers(device, 2, 3)))[0], cell)


@cases(
    convolution=lambda: nn.Conv2d(4, 4, 3),
    depthwise=lambda: nn.Conv2d(4, 4, 3, groups=4),
    transposed=lambda: nn.ConvTranspose2d(4, 2, 2, stride=2),
    batch_norm=lambda: nn.BatchNorm2d(4),
    weight_norm=lambda: nn.utils.weight_norm(nn.Conv2d(4, 2, 1)),
)
def channels_last(device: str, make: "Callable[[], nn.Module]") -> Any:
    layer = make().to(device, memory_format=torch.channels_last)
    return with_gradients(layer(numbers(device, 2, 4, 4, 4).to(memory_format=torch.channels_last)), layer)


@case
def transformer_in_inference(device: str) -> Any:
    """It then takes fused operators, and packs padded inputs into a nested tensor."""
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval().to(device)
    padding = (torch.arange(4) >= torch.tensor([[4], [2]])).to(device)
    with torch.no_grad():
        return model(numbers(device, 2, 4, 8), src_key_padding_mask=padding)[~padding]


@cases(
    fused_adam=("Adam", "fused"),
    fused_adamw=("AdamW", "fused"),
    **{name.lower(): (name, "foreach") for name in ("Adadelta", "Adagrad", "AdamW", "NAdam", "RMSprop")},
)
def optimiser(device: str, choice: "tuple[str, str]") -> Any:
    (name, way), weights = choice, [numbers(device, size).requires_grad_() for size in (3, 9)]
    stepper = getattr(torch.optim, name)(weights, lr=0.1, **{way: device != "cpu"})
    scaler = torch.cuda.amp.GradScaler(enabled=device != "cpu")
    for _ in range(2):
        stepper.zero_grad()
        scaler.scale(sum(each.square().sum() for each in weights)).backward()
        scaler.unscale_(stepper)
        nn.utils.clip_grad_norm_(weights, 1)
        scaler.step(stepper)
        scaler.update()
    return weights


@cases(one_of_20=(20,), three_of_20=(3, 20), one_of_70=(70,))
def solvers(device: str, sizes: "tuple[int, ...]") -> Any:
    size = sizes[-1]
    square, sides = torch.randn(*sizes, size) + size * torch.eye(size), numbers(device, *sizes, 2)
    square, symmetric = square.to(device), (square + square.mT).to(device)
    by_cholesky = torch.cholesky_solve(sides, torch.linalg.cholesky(symmetric))
    return torch.linalg.solve(square, sides), by_cholesky, torch.linalg.lstsq(square, sides).solution


def sparse(device: str, layout: str, dtype: torch.dtype = torch.float32) -> Tensor:
    dense = (numbers("cpu", 4, 4, dtype=dtype) * (torch.rand(4, 4) < 0.5)).tril() + 4 * torch.eye(4)
    if device == "cpu":  # it needs MKL for some sparse operators
        return dense
    return getattr(dense, layout)(*[(2, 2)] * (layout == "to_sparse_bsr")).to(device)


@cases(coo="to_sparse", csr="to_sparse_csr", csc="to_sparse_csc", bsr="to_sparse_bsr")
def sparse_by_dense(device: str, layout: str) -> Any:
    return sparse(device, layout) @ numbers(device, 4, 2)


@cases(real=torch.float32, complex=torch.complex64)
def sparse_by_vector(device: str, dtype: torch.dtype) -> Any:
    return sparse(device, "to_sparse_csr", dtype) @ numbers(device, 4, dtype=dtype).conj()


@cases(coo="to_sparse", csr="to_sparse_csr")
def sparse_by_sparse(device: str, layout: str) -> Any:
    left, right = (sparse(device, layout) for _ in range(2))
    return left @ right, left + right


@case
def sparse_triangular_system(device: str) -> Any:
    if torch.version.hip and torch.__version__ < "2.7":
        raise unittest.SkipTest("Upstream's torch 2.6 has it only for CUDA.")
    matrix = sparse(device, "to_sparse_csr")
    return torch.triangular_solve(numbers(device, 4, 2), matrix, upper=False).solution


@cases(embedding=nn.Embedding, bag=nn.EmbeddingBag)
def sparse_gradient(device: str, kind: type) -> Any:
    table = kind(6, 3, sparse=True).to(device)
    return with_gradients(table(torch.tensor([[1, 4, 1], [0, 4, 5]]).to(device)), table)


@case
def quantised_values(device: str) -> Any:
    values, scales, zeros = numbers(device, 2, 5), torch.tensor([0.1, 0.2]), torch.tensor([1, 2]).int()
    pretended = torch.fake_quantize_per_channel_affine(values, scales.to(device), zeros.to(device), 0, -8, 7)
    return pretended, torch.quantize_per_tensor(values, 0.1, 3, torch.qint8).dequantize()


@cases(
    beta=lambda ones: torch.distributions.Beta(2 * ones, ones),
    binomial=lambda ones: torch.distributions.Binomial(4 * ones, ones / 4),
    gamma=lambda ones: torch.distributions.Gamma(2 * ones, 2 * ones),
    poisson=lambda ones: torch.distributions.Poisson(ones),
    multivariate_normal=lambda ones: torch.distributions.MultivariateNormal(ones, ones.diag() + 1),
)
def distribution(device: str, make: "Callable[[Tensor], Any]") -> Any:
    """A right mean of 1,024 draws is five standard errors out once in a million times."""
    chosen = make(torch.ones(2).to(device))
    drawn = chosen.sample((1024,))
    assert ((drawn.mean(0) - chosen.mean).abs() < 5 * chosen.stddev / 32).all(), drawn.mean(0)
    assert ((drawn.std(0) / chosen.stddev - 1).abs() < 0.25).all(), drawn.std(0)
    return chosen.log_prob(chosen.mean.round() / 2 if chosen.has_rsample else chosen.mean.round())


@case
def permutation(device: str) -> Any:
    drawn = torch.randperm(100, device=device)
    assert not drawn.equal(drawn.sort().values)
    return drawn.sort().values


@case
def torchscript_fusion(device: str) -> Any:
    """From its third call on, it runs a kernel that it has compiled."""
    unit = torch.jit.CompilationUnit("def fused(x, y):\n    return (x * y + x).tanh() * y\n")
    first, second = numbers(device, 8), numbers(device, 8)
    if device == "cpu":
        return [(first * second + first).tanh() * second] * 4
    return [unit.fused(first, second) for _ in range(4)]


@case
def replayed_graph(device: str) -> Any:
    inputs, weights, later = (numbers(device, 4, 4) for _ in range(3))
    if device == "cpu":
        return (later @ weights).relu()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        inputs @ weights  # loads the library, which a capture must not
    with torch.cuda.graph(graph, stream=stream):
        output = (inputs @ weights).relu()
    inputs.copy_(later)
    graph.replay()
    return output.clone()
