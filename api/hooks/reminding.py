"""Rules and reminders within a tool call's time: through the bare driver, or a plain request to a server."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from afterword.hooks import background
from afterword.hooks.clients import Moment
from afterword.hooks.target import Target
from afterword.ledger.errors import InvalidInput, StoreError, Unauthorized
from afterword.ledger.locations import PERSONAL, is_server, personal_location
from afterword.retrieval.reminders.lessons import Lessons, Query, reminder
from afterword.retrieval.reminders.rules import BoundTo, RuleInForce

_SECONDS = 2


class Checked(NamedTuple):
    """What memory says of one call."""

    text: str = ""
    shown: Collection[str] = ()
    decision: str = ""
    reason: str = ""
    rules: list[RuleInForce] | None = None  # all that are in force, if they had to be read anyway


def rules_of(target: Target) -> list[RuleInForce]:
    """The project's, then the person's own."""
    return [*rules_in(target), *personal_rules(target)]


def rules_in(target: Target) -> list[RuleInForce]:
    if is_server(target.location):
        return list(map(_from_json, _ask_server(target, "rules")))
    with _lessons(target) as lessons:
        return lessons.rules()


def check(
    target: Target, call: dict[str, str], session: str, skip: list[str], moment: Moment, held: set[str]
) -> Checked:
    """`skip` has the lessons that the agent has been reminded of, and `held` the rules that it has been given."""
    from afterword.retrieval.reminders.breaches import broken_by, decide
    from afterword.retrieval.reminders.matching import Action

    action, personal = Action(**call), personal_rules(target)
    asked: dict[str, Any] = {**call, "session": session, "skip": skip}
    receipt, broken = None, []
    decisions: list[tuple[Any, str, str] | None] = [decide(personal, action)] if moment != "remind" else []
    if is_server(target.location):
        # This hook of some clients can add no context, and what it finds must not count as shown in the session.
        said = _ask_server(target, "remind", asked | ({"session": None} if moment == "decide" else {}))
        checked, broken = Checked(said["text"], said["shown"]), said["broken"]
        decisions += [(None, said["decision"], said["reason"])] if said["decision"] and moment != "remind" else []
    else:
        with _lessons(target) as lessons:
            rules = lessons.rules()
            found = [] if moment == "decide" else lessons.bearing_on(action, lessons.advice(), session, skip)
            on_trial = bool(found) and lessons.trials_run()
        if moment != "remind":
            broken = broken_by(rules, action)
            decisions.append(decide(rules, action))
        checked = Checked(reminder(found), [lesson.id for lesson in found], rules=[*rules, *personal])
        if on_trial and not any(decisions):  # a trial's draw must be stored before anything is shown
            with target.open() as memory:
                drawn = memory.remind(**asked)
            checked = checked._replace(text=drawn.text, shown=drawn.shown)
        elif on_trial:  # and a decision must not wait for that
            checked = checked._replace(text="", shown=())
        elif found:  # the verb finds the same lessons at the same position, and it stores the receipt
            receipt = asked | {"as_of": lessons.position}

    if moment == "remind":  # the call was judged before it ran
        broken, personal = [], []
    for whose, ids, given in ((target, broken, receipt), (_personal(target), broken_by(personal, action), None)):
        if (counted := [one for one in ids if one in held]) or given:
            background.start("receipt", whose, {"session": session, "reminder": given, "broken": counted})
    _, decision, reason = max(filter(None, decisions), key=lambda one: one[1] == "deny", default=(None, "", ""))
    return checked._replace(decision=decision, reason=reason)


def _personal(target: Target) -> Target:
    return Target(personal_location(), PERSONAL, target.actor)


def personal_rules(target: Target) -> list[RuleInForce]:
    """They are kept on this machine, and hold whatever becomes of the project's store."""
    return rules_in(_personal(target))


def personal_decision(target: Target, call: dict[str, str]) -> tuple[str, str] | None:
    from afterword.retrieval.reminders.breaches import decide
    from afterword.retrieval.reminders.matching import Action

    found = decide(personal_rules(target), Action(**call))
    return (found.decision, found.reason) if found else None


def _from_json(rule: dict[str, Any]) -> RuleInForce:
    terms = rule["binding"] and BoundTo(*(rule["binding"][name] for name in BoundTo._fields))
    return RuleInForce(**{name: rule[name] for name in RuleInForce._fields})._replace(binding=terms)


@contextmanager
def _lessons(target: Target) -> Iterator[Lessons]:
    with _postgres(target.location) if "://" in target.location else _sqlite(target.location) as query:
        yield Lessons(query, target.scope or "default")


@contextmanager
def _sqlite(location: str) -> Iterator[Query]:
    import sqlite3

    file = Path(location).expanduser().resolve() / "ledger.db"
    if file.parent.is_file():
        raise InvalidInput(f"store: {location} is a file; a store is a folder")
    if not file.exists():
        yield lambda _sql, _parameters: []
        return
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=_SECONDS)) as connection:
            yield lambda sql, parameters: connection.execute(sql, parameters).fetchall()
    except sqlite3.Error as error:
        raise StoreError(f"the store at {file} failed: {error}") from error


@contextmanager
def _postgres(location: str) -> Iterator[Query]:
    import psycopg

    from afterword.ledger.schema import USES_OWN_SCHEMA, in_own_schema

    scheme, _, rest = location.partition("://")
    if not scheme.startswith("postgres"):
        raise InvalidInput(f"store: expected a folder or a URL of PostgreSQL or of a server, not {scheme}://")
    try:
        # A pooler may hand each statement to another server connection, which knows no prepared ones.
        with psycopg.connect(
            f"postgresql://{rest}",
            autocommit=True,
            connect_timeout=_SECONDS,
            prepare_threshold=None,
            client_encoding="utf8",
        ) as connection:
            placed = in_own_schema if connection.execute(USES_OWN_SCHEMA).fetchall()[0][0] else str
            yield lambda sql, parameters: connection.execute(placed(sql.replace("?", "%s")), parameters).fetchall()
    except psycopg.Error as error:
        raise StoreError(f"the store failed: {str(error).splitlines()[0]}") from error


def _ask_server(target: Target, verb: str, arguments: dict[str, Any] | None = None) -> Any:
    from urllib.error import HTTPError
    from urllib.parse import urlencode
    from urllib.request import Request, urlopen

    query = urlencode({"scope": target.scope} if target.scope else {})
    url = f"{target.location.rstrip('/')}/v1/{verb}?{query}"
    request = Request(url, json.dumps(arguments or {}).encode(), {"Content-Type": "application/json"})
    request.add_unredirected_header("Authorization", f"Bearer {os.environ.get('AFTERWORD_API_KEY', '').strip()}")
    try:
        with urlopen(request, timeout=_SECONDS) as response:
            return json.load(response)
    except HTTPError as error:
        if error.code == 401:
            raise Unauthorized("the server needs a valid key in AFTERWORD_API_KEY") from None
        raise
