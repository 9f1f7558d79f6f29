"""What fits advise: keeping their warnings, and putting their advice in a study's terms."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from topictorch.errors import TopictorchWarning


def in_study_terms(message: str, method: str) -> str:
    """What a fit of `method` advises, with the options that a study takes in place of a single fit's."""
    for fits, studies in (
        (r"(?<![\w.])method\.truncation\b", "study.truncation"),
        (r"(?<![\w.])method\.(?=\w)", f"study.options.{method}."),
        (r"\b(?:try k=|set k to )([\d,]*\d)(?: or less)?", r"keep study.k to \1 or less"),
        (r"\b([Ll]ower) k\b", r"\1 study.k"),
        (r"(?<![\w.])k=(?=\d)", "K = "),
    ):
        message = re.sub(fits, studies, message)
    return message


@contextmanager
def noting_warnings(worded: Callable[[str], str] = str, quietly: bool = False) -> Iterator[list[str]]:
    """Keep each of our warnings once, as `worded` puts it. Unless `quietly`, they show as usual too."""
    said: list[str] = []
    show = warnings.showwarning

    def note(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, TopictorchWarning):
            message = category(worded(str(message)))
            said.extend({str(message)} - set(said))
        if not quietly:
            show(message, category, *rest, **named)

    with warnings.catch_warnings():
        if quietly:
            warnings.simplefilter("always", TopictorchWarning)
        warnings.showwarning = note
        yield said
