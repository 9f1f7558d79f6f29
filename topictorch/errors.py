"""What goes wrong in the user's terms. The command line prints these as one sentence."""

import warnings

_NO_MEMORY = ("allocate memory", "out of memory", "ALLOC_FAILED")  # the host, CUDA, and its libraries


class InputError(ValueError):
    """The data or a setting cannot be used. The message says why, and what to type next."""


class FitError(RuntimeError):
    """A fit diverged or ran out of memory. The message says what to change."""


class TopictorchWarning(UserWarning):
    """The result stands, but the user should know something about it."""


def warn(message: str) -> None:
    warnings.warn(message, TopictorchWarning, stacklevel=2)


def is_out_of_memory(error: BaseException) -> bool:
    """torch and Triton report it as a RuntimeError, in several wordings."""
    said = isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)
    return said or isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
