"""Small samples from PyTorch's operator database, which can be moved between devices and dtypes."""

import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from devices import DEVICE, sized
from torch.testing._internal import common_methods_invocations  # noqa: F401

MOST_ELEMENTS = sized(100_000)
MOST_LOOKED_AT = 60

# The database seeds random operators and restores the generator, which would hide that they are random.
for name, module in list(sys.modules.items()):
    if name.startswith("torch.testing.") and hasattr(module, "wrapper_set_seed"):
        module.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)


def mapped(value: Any, change: "Callable[[Any], Any]") -> Any:
    if isinstance(value, dict):
        return {key: mapped(each, change) for key, each in value.items()}
    if isinstance(value, (list, tuple)) and not isinstance(value, torch.Size):
        return (list if isinstance(value, list) else tuple)(mapped(each, change) for each in value)
    return change(value)


def tensors_in(value: Any, numbers: bool = False) -> "list[torch.Tensor]":
    found: list[Any] = []
    mapped(value, found.append)
    kinds = (torch.Tensor, bool, int, float, complex, torch.Size) if numbers else torch.Tensor
    return [torch.as_tensor(each) for each in found if isinstance(each, kinds)]


def names_the_device(value: object) -> bool:
    return isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == DEVICE


class MadeOnTheCpu(torch.overrides.TorchFunctionMode):
    """The database chooses its samples by the device. Making them there would trust what is under test."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.device:
            return function(*args, **(kwargs or {}))
        args, kwargs = mapped((args, kwargs or {}), lambda each: "cpu" if names_the_device(each) else each)
        return function(*args, **kwargs)


@dataclass(frozen=True)
class Sample:
    args: "tuple[Any, ...]"
    kwargs: "dict[str, Any]"
    for_gradient: "Callable[[Any], Any]"  # leaves out what has none that is well defined

    @property
    def tensors(self) -> "list[torch.Tensor]":
        return tensors_in((self.args, self.kwargs))

    def on(self, device: str) -> "Sample":
        """A copy, since some operators write into their arguments."""

        def moved(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                return copied(value, device, value.dtype)
            return device if names_the_device(value) else value

        return replace(self, args=mapped(self.args, moved), kwargs=mapped(self.kwargs, moved))

    def cast(self, old: torch.dtype, new: torch.dtype) -> "Sample":
        def changed(value: Any) -> Any:
            if isinstance(value, torch.Tensor) and value.dtype == old:
                return copied(value, "cpu", new)
            return new if value is old else value

        return replace(self, args=mapped(self.args, changed), kwargs=mapped(self.kwargs, changed))

    def __str__(self) -> str:
        def brief(value: Any) -> Any:
            return f"{value.dtype}{list(value.shape)}" if isinstance(value, torch.Tensor) else value

        return str(mapped((self.args, self.kwargs), brief))


def copied(tensor: torch.Tensor, device: str, dtype: torch.dtype) -> torch.Tensor:
    """With its strides and offset, since kernels take other paths for a tensor that is not contiguous."""
    source = tensor.detach().resolve_conj().resolve_neg()
    if source.layout == torch.strided and source.numel():
        whole = source.as_strided([source.storage().size()], [1], 0).to(dtype, copy=True).to(device)
        copy = whole.as_strided(source.shape, source.stride(), source.storage_offset())
    else:
        copy = source.to(dtype, copy=True).to(device)
    return copy.detach().requires_grad_(tensor.requires_grad)


def small_samples(entry: Any, dtype: torch.dtype, with_gradient: bool) -> "list[Sample]":
    """Those with several elements, which are sure to start a kernel; failing that, the smallest."""
    torch.manual_seed(0)
    with MadeOnTheCpu():
        made = itertools.islice(entry.sample_inputs(DEVICE, dtype, with_gradient), MOST_LOOKED_AT)
        samples = [Sample((s.input, *s.args), s.kwargs, s.output_process_fn_grad) for s in made]

    def sizes(sample: Sample) -> "list[int]":
        return [each.numel() for each in sample.tensors] or [2]

    full = [each for each in samples if min(sizes(each)) > 0 and max(sizes(each)) > 1] or samples
    small = [each for each in full if sum(sizes(each)) <= MOST_ELEMENTS]
    return small or sorted(full, key=lambda each: sum(sizes(each)))[:3]
