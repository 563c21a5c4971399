"""One request for a page: whose memory, as of when, links that keep both, and the part shown of each list."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from afterword.desk import sessions, wording
from afterword.desk.rendering import page
from afterword.keys import Key
from afterword.ledger.errors import AfterwordError, InvalidInput, NotFound
from afterword.ledger.kinds.fields import explain
from afterword.memory import Memory, scope_behind
from afterword.operations.listing import ListedScope
from afterword.projections.records import Record, records_of
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import AsOf, View, moment_of
from afterword.server.guard import memory_for
from afterword.server.problems import problem_of

_T = TypeVar("_T")
Values = dict[str, Any]

PAGE = 50  # rows of a page's main list
FEW = 10  # rows of one list among several
_SKIP = "skip_"


@dataclass(frozen=True)
class Slice:
    """Part of a list, with what it takes to say how long the list is and to link to the rest."""

    name: str
    rows: Sequence[Any]
    start: int
    size: int
    total: int


class _PageView(View):
    """A page's parts ask for the same entries, and each is read once."""

    def __init__(self, view: View) -> None:
        super().__init__(view.reader, view.scope, view.head, view.position)
        self._read: dict[int, Entry] = {}

    def at(self, moment: AsOf) -> View:
        then = super().at(moment)
        return self if then.position == self.position else then

    def entry(self, position: int) -> Entry:
        return self._read.get(position) or self._read.setdefault(position, super().entry(position))

    def entries(self, positions: Iterable[int]) -> dict[int, Entry]:
        wanted = list(positions)
        self._read |= super().entries(n for n in wanted if n not in self._read)
        return {position: self._read[position] for position in wanted}


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.key: Key = request.state.key
        self.path: str = request.scope["path"]
        # A form sends its empty fields too.
        self.given = {name: value.strip() for name, value in request.query_params.items() if value.strip()}
        if self.given.get("as_of", "").lower() == "now":
            del self.given["as_of"]
        self.as_of = self.given.get("as_of")
        self._done = self.given.pop("done", "")
        self.bookmark: tuple[str, sessions.Bookmark] | None = None  # for the response to keep

    @cached_property
    def memory(self) -> Memory:
        memory = memory_for(self.request, self.given.get("scope"))
        self.key.require("audit", memory.scope, "the desk")
        return memory

    @cached_property
    def scope(self) -> Scope:
        return scope_behind(self.memory)

    @cached_property
    def view(self) -> View:
        return _PageView(self.scope.view(self.as_of))

    @property
    def when(self) -> str | int:
        """The `as_of` for each verb, so that all of a page tells of one moment."""
        return self.as_of or self.view.position

    @cached_property
    def until(self) -> datetime | None:
        """The end of what is shown, for the things that are not in the ledger."""
        return moment_of(self.view, self.as_of)

    @cached_property
    def scopes(self) -> list[ListedScope]:
        try:
            reached = memory_for(self.request).scopes()
        except AfterwordError:  # the page itself says what is wrong
            return []
        return [one for one in reached if "audit" in self.key.allowed(one.name)]

    @cached_property
    def may_decide(self) -> bool:
        return not self.as_of and "admin" in self.key.allowed(self.memory.scope)

    @cached_property
    def token(self) -> str:
        return sessions.form_token(self.request)

    @cached_property
    def done(self) -> Record | None:
        """The event that a decision has just made. The page tells of it in the ledger's words, and not a link's."""
        try:
            event = self.memory.get(self._done) if self._done else None
        except NotFound:
            return None
        return event if event and event.actor == self.key.actor else None

    def only(self, *names: str) -> Values:
        return {name: self.given[name] for name in names if name in self.given}

    def records(self, positions: Sequence[int]) -> list[Record]:
        return records_of(self.view, self.view.entries(positions).values())

    def slice(
        self, name: str, every: Sequence[_T], read: Callable[[Sequence[_T]], Sequence[Any]] = list, size: int = PAGE
    ) -> Slice:
        """Only the rows that are shown are `read` in full."""
        skipped = self.given.get(_SKIP + name, "0")
        if not re.fullmatch(r"[0-9]{1,9}", skipped):
            raise InvalidInput(f"{_SKIP}{name}: expected a number")
        start = min(int(skipped), max(len(every) - 1, 0) // size * size)
        return Slice(name, read(every[start : start + size]), start, size, len(every))

    def link(self, path: str = "", **query: object) -> str:
        """To another page, in the same scope and as of the same moment. None leaves a field out."""
        return _url(f"/desk{path}", self.only("scope", "as_of") | query)

    def here(self, **query: object) -> str:
        return _url(self.path, self.given | query)

    def filters(self, *but: str) -> dict[str, str]:
        """What was asked, less how far each list was paged."""
        return {name: one for name, one in self.given.items() if not name.startswith(_SKIP) and name not in but}

    def refiltered(self, **query: object) -> str:
        return _url(self.path, self.filters() | query)

    def paged(self, part: Slice, start: int) -> str:
        return f"{self.here(**{_SKIP + part.name: max(start, 0) or None})}#{part.name}"


def endpoint(
    template: str, fill: Callable[..., Values], *, anywhere: bool = False
) -> Callable[[Request], Response]:
    """Unless the page can be shown `anywhere`, a scope that holds nothing gets a list of those that do."""

    def show(request: Request) -> Response:
        return answer(Visit(request), template, lambda visit: fill(visit, **request.path_params), anywhere=anywhere)

    return show


def answer(visit: Visit, template: str, fill: Callable[[Visit], Values], *, anywhere: bool = False) -> Response:
    """A mistake is told on the page that it was made on, which keeps its form."""
    try:
        if not anywhere and not visit.scope.view().position:
            return page("scopes.html", 404, visit=visit, missing=visit.scope.name, **scopes(visit))
        response = page(template, visit=visit, **fill(visit))
    except (AfterwordError, ValidationError) as error:
        refusal = error if isinstance(error, AfterwordError) else InvalidInput(explain(error))
        return page(template, problem_of(refusal).status_code, visit=visit, problem=wording.of_error(refusal))
    if visit.bookmark:
        sessions.keep_bookmark(visit.request, response, *visit.bookmark)
    return response


def scopes(visit: Visit) -> Values:
    wanted = visit.given.get("name", "").casefold()
    found = [one for one in visit.scopes if wanted in one.name.casefold()]
    return {"scopes": visit.slice("scopes", sorted(found, key=lambda one: one.written_at, reverse=True))}


def position_of(record: str) -> int:
    return int(record.partition("-")[0])


def _url(path: str, query: Values) -> str:
    encoded = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{quote(path)}?{encoded}" if encoded else quote(path)
