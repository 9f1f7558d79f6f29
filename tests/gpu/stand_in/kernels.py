"""Triton kernels on the card.

A kernel's Triton launcher runs as it is, and its launches are checked and counted but do nothing.
The kernel's numba form then computes the result, as Triton's interpreter would be far too slow.
"""

import dataclasses
from contextlib import contextmanager
from functools import cache, partial

import pytest
import torch

from tests.gpu.stand_in import seams
from tests.gpu.stand_in.tensor import CardTensor
from topictorch import kernels


@contextmanager
def standing_in(card):
    from triton.runtime.jit import KernelInterface

    launcher = _Launcher(card, seams.launch_of())
    kernels.set_threads(torch.get_num_threads())  # topictorch does so only when it chooses numba itself
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")  # so that topictorch looks for no driver
        seams.replace_launch_of(patch, launcher.launch_of)
        patch.setattr(
            KernelInterface, "__getitem__", lambda kernel, grid: partial(launcher.start, kernel, grid)
        )
        yield


class _Launcher:
    def __init__(self, card, launch_of):
        self._card, self._launch_of = card, launch_of
        self._started = None  # Triton kernels, while one of topictorch's launchers runs

    def launch_of(self, kernel, form):
        return partial(self._launch, kernel) if form == "triton" else self._launch_of(kernel, form)

    def _launch(self, kernel, *arguments):
        outer, self._started = self._started, 0
        try:
            result = self._launch_of(kernel, "triton")(*arguments)
            started = self._started
        finally:
            self._started = outer
        if started:  # otherwise the launcher is plain torch, and has done the work
            self._card.run(
                partial(_compute, self._launch_of(kernel, "numba"), *_on_host((result, arguments)))
            )
        return result

    def start(self, kernel, grid, *arguments, **options):
        """Takes the place of `kernel[grid](...)`."""
        name = f"{kernel.fn.__module__.removeprefix('topictorch.kernels.')}.{kernel.fn.__name__}"
        tensors = [value for value in (*arguments, *options.values()) if isinstance(value, torch.Tensor)]
        if not all(isinstance(tensor, CardTensor) for tensor in tensors):
            raise ValueError(f"Pointer argument cannot be accessed from Triton (cpu tensor?) in {name}")
        arguments, options = _on_host(arguments), {key: _on_host(value) for key, value in options.items()}
        _, specialisation, settings = _binder(kernel)(*arguments, **options)
        self._card.variants[name].add((*specialisation, *sorted(settings.items())))
        self._card.launch(name)
        if self._card.capture:
            self._card.capture.use(tensors)
        if self._started is None:  # called from elsewhere, so no numba form is known
            self._card.run(partial(kernel.run, *arguments, grid=grid, warmup=False, **options))
        else:
            self._started += 1


def _compute(launch, result, arguments):
    computed = launch(*_on_host(arguments))  # copied again, since a Csr caches what a replay may have changed
    if result is not None:
        result.copy_(computed)


def _on_host(value):
    """The same arguments, with the numbers behind each of the card's tensors."""
    if isinstance(value, CardTensor):
        return value.contents
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(map(_on_host, value))
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.init)
        return dataclasses.replace(value, **{name: _on_host(getattr(value, name)) for name in names})
    return value


@cache
def _binder(kernel):
    """Triton's own function from a call's arguments to the key under which it keeps the compiled code."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import make_backend
    from triton.runtime.jit import JITFunction, create_function_from_signature

    compiled = JITFunction(kernel.fn, **kernel.kwargs)
    target = make_backend(GPUTarget("cuda", 90, 32))
    return create_function_from_signature(compiled.signature, compiled.params, target)
