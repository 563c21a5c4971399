"""Turns a template into a response. Everything is escaped, and the page may run and load nothing."""

import base64
import re
import shlex
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from afterword.desk import wording
from afterword.display import excerpt
from afterword.ledger.chain import short_id
from afterword.ledger.kinds import catalogue
from afterword.projections.state import Status

_STYLE = (files("afterword.desk") / "templates" / "style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:;"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # or a browser would keep what is later erased
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def page(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    html = _environment().get_template(template).render({"visit": None, "problem": None} | values)
    return HTMLResponse(html.encode(errors="replace"), status, _HEADERS)


def sign_in_page(destination: str, problem: str | None = None) -> HTMLResponse:
    response = page("sign_in.html", 401, destination=destination, problem=problem)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def compile_templates() -> None:
    for name in _environment().list_templates(["html"]):
        _environment().get_template(name)


def _with_code(text: str) -> Markup:
    """The product's own messages put commands in backticks."""
    pieces = re.split(r"`([^`]+)`", text)
    return Markup().join(Markup("<code>%s</code>") % one if n % 2 else escape(one) for n, one in enumerate(pieces))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("afterword.desk"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        excerpt=excerpt, short=short_id, code=_with_code, number="{:,}".format, quoted=shlex.quote
    )
    environment.filters.update({one.__name__: one for one in wording.FILTERS})
    environment.globals.update(style=Markup(_STYLE), words=wording, catalogue=catalogue, statuses=get_args(Status))
    return environment
