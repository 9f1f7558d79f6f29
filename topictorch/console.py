"""What the command line prints. Users' text is shown as text: no markup, and no control characters."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

# Control characters other than the line end, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDTH_OF_A_LOG = 140


def command() -> str:
    """The command's name, as the user typed it."""
    program = Path(sys.argv[0])
    if program.name == "train.py":
        return f"python {_quoted(str(program))}"
    is_off_the_path = program.stem == "topictorch" and not shutil.which("topictorch")
    return _quoted(sys.argv[0]) if is_off_the_path else "topictorch"


def option(name: str, value: str | os.PathLike[str]) -> str:
    """name=value, fit to be pasted."""
    return _quoted(f"{name}={os.fspath(value)}")


def _quoted(word: str) -> str:
    """Double quotes are the only kind that sh, PowerShell and cmd.exe all know."""
    if re.fullmatch(r"[\w=:./+-]+", word):
        return word
    if sys.platform == "win32":
        return '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'  # a last backslash would escape the quote
    return shlex.quote(word) if re.search(r'["$`!]|\\(\\|$)', word) else f'"{word}"'


def say(text: str = "") -> None:
    _print(_printable(text, sys.stdout))


def complain(text: str) -> None:
    print(_printable(text, sys.stderr), file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[str] = ()) -> None:
    """Print a table. The columns named in `left` hold text and may wrap; the others align right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        title = Text(_printable(name, sys.stdout))
        grid.add_column(title, justify="left" if name in left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(_printable("" if cell is None else str(cell), sys.stdout)) for cell in row))
    console = _console(sys.stdout)
    with console.capture() as drawn:
        console.print(grid)
    _print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


@contextmanager
def progress() -> Iterator["Progress"]:
    """A bar that shows only in a terminal, and leaves no trace. Its tasks have a field `detail`."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = _console(sys.stderr)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=5,
        disable=not console.is_terminal,
    ) as bar:
        yield bar


@contextmanager
def counter(quiet: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """A bar, and the function that tells it what is being done, and how many of how many."""
    if quiet:
        yield lambda *_: None
        return
    with progress() as bar:
        task = bar.add_task("Estimating", total=None, detail="")
        yield lambda what, done, total: bar.update(
            task, description=what, completed=done, total=total, detail=f"{done:,} of {total:,}"
        )


@contextmanager
def working(description: str) -> Iterator[None]:
    """Show that a step of unknown length is under way."""
    if not sys.stderr.isatty():
        yield
        return
    with progress() as bar:
        bar.add_task(_printable(description, sys.stderr), total=None, detail="")
        yield


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as under `| head`, which is no reason to stop a fit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    width = None if stream.isatty() else _WIDTH_OF_A_LOG
    return Console(file=stream, width=width, markup=False, highlight=False, emoji=False)


def _printable(text: str, stream: TextIO) -> str:
    escaped = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    encoding = stream.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
