"""The colours and the matplotlib style that every figure shares, and saving figures."""

import logging
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

from topictorch.engines.local import Cost, Engine, InProcess
from topictorch.errors import warn
from topictorch.storage.files import writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Paul Tol's "muted" scheme, whose colours stay apart in the common kinds of colour-blindness.
PALETTE = ("#332288", "#CC6677", "#44AA99", "#DDCC77", "#88CCEE", "#882255", "#117733", "#AA4499", "#999933")
# Blue against orange, for the same reason.
ACCENT, CONTRAST = "#1F6AA5", "#C4620A"
INK, MUTED, RULE = "#1C2530", "#5B6673", "#DDE2E8"
PAGE_WIDTH = 7.2  # inches: a journal's two columns
DPI = 300

_MOST_LINES = 6
_SECONDS_A_FILE = 0.2
_FONT = "DejaVu Sans"  # which comes with matplotlib
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,  # a "$" in a label is a dollar sign
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default Type 3
    "svg.hashsalt": "topictorch",
}
# No dates, so that the same results give the same files.
_SAVING: dict[str, Any] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},  # which is quicker
}


def colour(topic: int) -> str:
    return PALETTE[topic % len(PALETTE)]


def shortened(text: str, width: int) -> str:
    """`text` on one line, cut to about `width` Latin letters."""
    text, used = " ".join("".join(c if c.isprintable() else " " for c in text).split()), 0
    for position, character in enumerate(text):
        used += 2 if east_asian_width(character) in "WF" else 1
        if used > width:
            # A list of words loses whole words.
            return re.sub(r"^(.*(, | vs )).*", r"\1", text[: position - 1]) + "…"
    return text


def wrapped(text: str, width: int) -> str:
    """`text` on lines of about `width` Latin letters. Only a name of over `_MOST_LINES` lines is cut."""
    text = shortened(text, _MOST_LINES * width)
    wide = sum(east_asian_width(character) in "WF" for character in text)
    return textwrap.fill(text, max(1, width * len(text) // max(len(text) + wide, 1)))


@contextmanager
def figure_style(texts: Iterable[str] = ()) -> Iterator[None]:
    """Draw figures inside this block. `texts` are the users' words that they show, to find fonts for."""
    from matplotlib import style

    with _quiet(), style.context(["default", _STYLE | {"font.family": _fonts_for(texts)}]):
        yield


def write_figures(
    figures: Mapping[str, "Figure"], draft: Path, formats: Iterable[str], engine: Engine | None = None
) -> None:
    """Write figures/<name>.png and so on. A figure's label is its caption, and goes in <name>.txt.

    They are saved side by side if `engine` works on this machine.
    """
    from matplotlib.font_manager import fontManager

    suffixes, named = list(formats), list(figures.items())
    shared = draft / "figures", suffixes, fontManager.ttflist
    if isinstance(engine, InProcess):  # one that fails there is tried again below, where its error is raised
        cost = Cost(_SECONDS_A_FILE * len(suffixes))
        named = [each for each, error in engine.map(_save, shared, named, lambda _: cost) if error]
    for each in named:
        _save(shared, each)


def _save(shared: tuple[Path, list[str], list[Any]], named: tuple[str, "Figure"]) -> None:
    from matplotlib.font_manager import fontManager

    (folder, suffixes, fonts), (name, figure) = shared, named
    fontManager.ttflist = fonts  # with those that `_fonts_for` added, perhaps in another process
    with figure_style():
        for suffix in suffixes:
            with writing(file := folder / f"{name}.{suffix}"):
                folder.mkdir(parents=True, exist_ok=True)
                if caption := figure.get_label():
                    file.with_suffix(".txt").write_text(f"{caption}\n", encoding="utf-8")
                figure.savefig(file, dpi=DPI, **_SAVING[suffix])


def _fonts_for(texts: Iterable[str]) -> list[str]:
    """The usual font, then installed ones that have the characters that it lacks."""
    from matplotlib import font_manager

    missing = {ord(c) for text in texts for c in text if c.isprintable() and not c.isascii()}
    families = [_FONT]
    if missing:
        missing -= font_manager.get_font(font_manager.findfont(_FONT)).get_charmap().keys()
    # Asking the system, since matplotlib's own list misses the fonts installed after its first use.
    files = font_manager.findSystemFonts() if missing else []
    for file in sorted(files, key=lambda file: ("Sans" not in file, "Regular" not in file, file)):
        try:
            font = font_manager.get_font(file)
            if missing & font.get_charmap().keys():
                font_manager.fontManager.addfont(file)
                families.append(font.family_name)
                missing -= font.get_charmap().keys()
        except (OSError, RuntimeError):  # such as a font of coloured bitmaps
            continue
        if not missing:
            break
    if missing:
        example = "".join(map(chr, sorted(missing)[:5]))
        warn(f"No font here has {example}, so the figures show boxes; install one, such as Noto Sans.")
    return families


@contextmanager
def _quiet() -> Iterator[None]:
    """matplotlib would repeat for every glyph what `_fonts_for` says once."""
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    finally:
        logger.setLevel(level)
