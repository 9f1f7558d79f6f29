"""`torch.autograd.grad` on the card.

Autograd's engine needs a real accelerator, so it works on the host tensors behind the card's.
The forward pass is checked and counted as usual, and the backward pass counts as one launch.
"""

from contextlib import contextmanager

from torch._C import DispatchKey, _SetExcludeDispatchKeyGuard
from torch.utils._python_dispatch import _disable_current_modes

from tests.gpu.stand_in.tensor import CardTensor


@contextmanager
def recording():
    """torch turns autograd off while a dispatch mode handles an operation."""
    with (
        _SetExcludeDispatchKeyGuard(DispatchKey.AutogradFunctionality, False),
        _SetExcludeDispatchKeyGuard(DispatchKey.ADInplaceOrView, False),
    ):
        yield


def taking_card_tensors(card, host_grad):
    def grad(loss, inputs, *args, **kwargs):
        if not isinstance(loss, CardTensor):
            return host_grad(loss, inputs, *args, **kwargs)
        if card.capture:
            raise NotImplementedError("The stand-in card cannot capture a backward pass.")
        card.launch("backward pass")
        inputs = [inputs] if isinstance(inputs, CardTensor) else inputs
        with _disable_current_modes():
            gradients = host_grad(loss.contents, [tensor.contents for tensor in inputs], *args, **kwargs)
            return tuple(CardTensor(gradient, card.memory.block_of(gradient)) for gradient in gradients)

    return grad
