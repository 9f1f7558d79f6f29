"""Counts by the line of topictorch that caused them."""

import os
import sys
from collections import Counter
from pathlib import Path

import topictorch

_PACKAGE = f"{Path(topictorch.__file__).parent}{os.sep}"
_KERNELS = f"{_PACKAGE}kernels{os.sep}"


class Tally(Counter):
    def note(self, what):
        self[what, _callers()] += 1

    def worst(self, n=12):
        """The commonest causes, as lines for a failed test's message."""
        return "\n".join(
            f"{count:7,}  {what}  {' from '.join(callers) or 'outside topictorch'}"
            for (what, callers), count in self.most_common(n)
        )


def _callers():
    """The innermost line of topictorch; if that is in kernels/, which serves everyone, its user too."""
    lines, frame = [], sys._getframe(2)
    while frame:
        file = frame.f_code.co_filename
        if file.startswith(_PACKAGE):
            is_kernel = file.startswith(_KERNELS)
            if not (is_kernel and lines):
                lines.append(f"{file.removeprefix(_PACKAGE)}:{frame.f_lineno}")
            if not is_kernel:
                break
        frame = frame.f_back
    return tuple(lines)
