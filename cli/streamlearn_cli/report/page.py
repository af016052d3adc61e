"""From sections to a file of HTML."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from numbers import Integral, Real

import jinja2
from markupsafe import Markup

from streamlearn.phrases import number, printable
from streamlearn.session import replacing
from streamlearn_cli.report.parts import Section

_LONGEST_NAME = 120
_LONGEST_TEXT = 2000


def render_page(title: str, sections: Sequence[Section], subtitle: str = "") -> str:
    """Render a page of HTML that needs no other file."""
    template = _templates().get_template("page.html")
    return template.render(title=title, subtitle=subtitle, sections=sections)


def write_page(path: str, html: str) -> None:
    """Write a page as UTF-8. If that fails, an earlier one stays."""
    with replacing(path) as file:
        file.write(html.encode())


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamlearn_cli.report"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(cell=_cell, short=_short)
    environment.globals.update(zip=zip)
    return environment


def _as_text(value: object) -> str:
    """Make a template's value printable, with no control character or lone surrogate."""
    return value if isinstance(value, Markup) else printable(_short(value, _LONGEST_TEXT))


def _short(value: object, length: int = _LONGEST_NAME) -> str:
    """Shorten a text in the middle, since long names often differ only at the end."""
    text = str(value)
    return text if len(text) <= length else f"{text[: length * 3 // 4]}…{text[-length // 4 :]}"


def _cell(value: object) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        # Adding zero turns a negative zero into a plain one.
        return number(float(value) + 0.0).replace("inf", "∞").replace("-", "−")
    return "" if value is None else _short(value, 3 * _LONGEST_NAME)
