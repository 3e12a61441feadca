"""HTML and SVG from Jinja2 templates, which escape every value."""

import functools
import re
from typing import Any

import jinja2
from markupsafe import Markup

_LINE_END = re.compile("\r\n|[\r\v\f\x85]")
# HTML or UTF-8 cannot hold these.
_UNWRITABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def percent(fraction: float) -> str:
    """A fraction to about two digits, never rounded to none or to all."""
    if 0 < fraction < 0.001:
        return "under 0.1%"
    if 0.995 <= fraction < 1:
        return "over 99%"
    return f"{fraction:.1%}" if 0 < fraction < 0.0995 else f"{fraction:.0%}"


def years(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # `{{ width | fmt(".1f") }}` is Python's own `format`.
    environment.filters.update(percent=percent, counted=counted, fmt=format)
    environment.globals.update(years=years)
    return environment


def render_template(package: str, name: str, /, **values: Any) -> Markup:
    """Fills `templates/NAME` of a package. Another template takes the result as it is."""
    text = _environment(package).get_template(name).render(values)
    return Markup(_UNWRITABLE.sub("\ufffd", _LINE_END.sub("\n", text)))
