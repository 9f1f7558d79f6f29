"""What every page shares, in a file or a notebook: styles, the chart library and safely embedded data."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from topictorch import __version__
from topictorch.report import style

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, data: Any = None, **values: Any) -> str:
    """Fill a template, which usually extends shell.html. `values` are escaped; scripts see `data` as DATA."""
    return _environment().get_template(template).render(data=data, **values)


class Frame:
    """A whole page, shown in a frame that keeps its scripts apart from the notebook."""

    def __init__(self, page: str, height: int) -> None:
        self.page, self.height = page, height

    def _repr_html_(self) -> str:
        return render("frame.html", page=self.page, height=self.height)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    compact = {"ensure_ascii": False, "separators": (",", ":"), "allow_nan": False}
    environment.policies["json.dumps_kwargs"] = compact
    environment.globals.update(version=__version__, style=style, asset=_asset, plotly=_plotly)
    environment.filters["thousands"] = "{:,}".format
    environment.filters["fixed"] = lambda value, places=3: "–" if value is None else f"{value:,.{places}f}"
    return environment


def _asset(name: str) -> Markup:
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))


def _plotly() -> Markup:
    from plotly.offline import get_plotlyjs

    return Markup(get_plotlyjs())
