"""What a browser holds: a sealed key, the token that its forms carry, and how far its owner has read.

Nothing is kept on the server, so any process can answer, and a key that is revoked ends its sessions at once.
"""

import hmac
import re
from base64 import urlsafe_b64encode
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from cryptography.fernet import Fernet, InvalidToken
from starlette.requests import HTTPConnection
from starlette.responses import Response

from afterword.keys import digest_of
from afterword.ledger.errors import Forbidden

SIGN_IN = "/desk/sign-in"
_DAY = 86_400
_LASTS = 7 * _DAY


def _cookie(request: HTTPConnection) -> str:
    """A browser sends a host's cookies to each of its ports, so each desk needs a name of its own."""
    return f"afterword_desk_{sha256(request.headers.get('Host', '').encode()).hexdigest()[:8]}"


def _seal(digest: bytes) -> Fernet:
    """The cookie does not give the key away without the store, and the store cannot make one without the key."""
    return Fernet(urlsafe_b64encode(hmac.digest(digest, b"desk session", "sha256")))


def begin(request: HTTPConnection, response: Response, key_id: str, secret: str) -> None:
    sealed = _seal(digest_of(secret)).encrypt(secret.encode()).decode().rstrip("=")
    _set(request, response, _cookie(request), f"{key_id}.{sealed}")


def end(request: HTTPConnection, response: Response) -> None:
    _set(request, response, _cookie(request), "", max_age=0)


def secret_in(request: HTTPConnection, digest_for: Callable[[str], bytes | None]) -> str | None:
    """The key that this browser signed in with. `digest_for` looks one up by its id."""
    found = re.fullmatch(r"(\w+)\.([\w-]+)", request.cookies.get(_cookie(request), ""), re.ASCII)
    digest = digest_for(found[1]) if found else None
    try:
        return (
            _seal(digest).decrypt(found[2] + "=" * (-len(found[2]) % 4), _LASTS).decode()
            if found and digest
            else None
        )
    except InvalidToken:
        return None


def form_token(request: HTTPConnection) -> str:
    """Another site can make a browser post a form, but cannot read this from a page to put in it."""
    return hmac.digest(request.state.secret.encode(errors="replace"), b"desk form", "sha256").hex()


def refuse_other_sites(request: HTTPConnection) -> None:
    if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise Forbidden("this form came from another site, so nothing was done")


def refuse_forgery(request: HTTPConnection, token: str) -> None:
    refuse_other_sites(request)
    if not hmac.compare_digest(token.encode(errors="replace"), form_token(request).encode()):
        raise Forbidden("this form did not come from your own desk, so nothing was done; open the page again")


class Bookmark(NamedTuple):
    """Where the front page's news began and ended, when it was shown, and when the look before was.

    Times are in seconds since 1970, and 0 stands for never.
    """

    start: int
    end: int
    at: int
    before: int


_BOOKMARKS = "afterword_read"
_MOST_BOOKMARKS = 40


def bookmarks(request: HTTPConnection) -> dict[str, Bookmark]:
    found = re.findall(
        r"([0-9a-f]+)\.([0-9]{1,18})\.([0-9]{1,18})\.([0-9]{1,10})\.([0-9]{1,10})",
        request.cookies.get(_BOOKMARKS, ""),
    )
    return {name: Bookmark(*map(int, numbers)) for name, *numbers in found}


def keep_bookmark(request: HTTPConnection, response: Response, name: str, bookmark: Bookmark) -> None:
    others = [item for item in bookmarks(request).items() if item[0] != name]
    kept = [(name, bookmark), *others][:_MOST_BOOKMARKS]
    value = "_".join(".".join(map(str, (one, *numbers))) for one, numbers in kept)
    _set(request, response, _BOOKMARKS, value, max_age=365 * _DAY)


def _set(request: HTTPConnection, response: Response, name: str, value: str, max_age: int | None = None) -> None:
    # A proxy's word can be taken on trust here: all that it can do is keep the cookie off plain HTTP.
    proxied = f"proto={request.headers.get('X-Forwarded-Proto', '')};{request.headers.get('Forwarded', '')}"
    secure = request.scope["scheme"] == "https" or "proto=https" in proxied.lower().replace('"', "")
    response.set_cookie(name, value, max_age, path="/desk", httponly=True, secure=secure, samesite="lax")
