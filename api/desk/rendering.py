"""Turns a template into a response. Everything is escaped, and the page may run and load nothing."""

import base64
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from afterword.display import excerpt, plain
from afterword.ledger.chain import short_id

_STYLE = (files("afterword.desk") / "templates" / "style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:;"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # or a browser would keep what is later erased
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    html = _environment().get_template(template).render(**values)
    return HTMLResponse(html.encode(errors="replace"), status, _HEADERS)


def sign_in_page(problem: str | None = None) -> HTMLResponse:
    response = page("sign_in.html", 401, visit=None, problem=problem)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _moment(value: datetime) -> str:
    return f"{value.day} {value:%b %Y, %H:%M:%S}"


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
    environment.filters.update(moment=_moment, excerpt=excerpt, plain=plain, short=short_id)
    environment.globals["style"] = Markup(_STYLE)
    return environment
