"""Filling the templates, and the finished page."""

import html
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2

from densemeans import __version__
from densemeans.outputs import PathLike, atomic_write
from densemeans.profiles.names import number, percent
from densemeans.profiles.shortening import shorten


@dataclass(frozen=True)
class Report:
    """A finished page. A notebook shows it inline.

    Attributes
    ----------
    html : str
        The whole document, which needs no other file.
    """

    html: str = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the page. An earlier file is replaced only by a complete one."""
        with atomic_write(path) as draft:
            draft.write_text(self.html, encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            '<iframe title="Cluster report" sandbox style="width:100%;height:800px;border:0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def render(template: str, **context: Any) -> Report:
    """Fill a template. Every value is escaped."""
    return Report(_environment().get_template(template).render(version=__version__, **context))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("densemeans.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, short=shorten, count="{:,}".format)
    return environment
