"""What an admin decides at the desk. Each is one verb, called under their name on the record as they saw it."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import Any

from starlette.responses import RedirectResponse, Response

from afterword.desk import wording
from afterword.desk.visits import FEW, Values, Visit, answer, position_of
from afterword.ledger.errors import AfterwordError, Conflict, Forbidden, InvalidInput, NotFound
from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.projections.lineage import OUT_OF_USE, resting_on
from afterword.projections.records import Record, text_of
from afterword.projections.state import Entry
from afterword.projections.write.erasure import Sweep
from afterword.retrieval.bundles.caveats import conditions_of
from afterword.retrieval.results import CheckedCondition
from afterword.server.problems import problem_of
from afterword.workers.review.queue import concerns_of
from afterword.workers.tuning import gold

Form = dict[str, str]


@dataclass(frozen=True)
class Decision:
    label: str
    verb: str
    effect: str
    applies: Callable[[Record], bool]
    needs_reason: bool = False  # and so a page of its own; the others take one click


def _waits(record: Record) -> bool:
    return record.status == "suggested"


def _in_use(record: Record) -> bool:
    return record.kind in RECORDS and record.status not in OUT_OF_USE


def _may_be_pinned(record: Record) -> bool:
    is_fit = record.kind in INTERPRETATIONS and record.reach == "scope" and not wording.is_past(record, None)
    return _in_use(record) and is_fit and not record.pinned


DECISIONS = {
    "accept": Decision("Accept", "accept", "It goes into use.", _waits),
    "dismiss": Decision("Dismiss", "dismiss", "It is turned down, and is not suggested again.", _waits),
    "seen": Decision(
        "Mark as seen", "mark_seen", "It stays as it is, and leaves the queue until there is news.", _in_use
    ),
    "rule": Decision(
        "Give a ruling",
        "rule",
        "Your ruling answers its concerns. It is shown as a decision, not as proof.",
        _in_use,
        True,
    ),
    "pin": Decision(
        "Pin as a rule",
        "pin",
        "It will always reach the model, and no agent can alter it.",
        _may_be_pinned,
    ),
    "unpin": Decision(
        "Unpin", "unpin", "It becomes an ordinary record again.", lambda one: _in_use(one) and one.pinned
    ),
    "edit": Decision(
        "Edit",
        "revise",
        "Your words become its next version. The old version is kept.",
        lambda one: (_in_use(one) or _waits(one)) and one.kind != "measurement",
        True,
    ),
    "retire": Decision(
        "Retire",
        "withdraw",
        "No model is shown it again, unless it is said or learnt anew. It stays in the ledger.",
        lambda one: _in_use(one) and one.kind != "measurement",
        True,
    ),
    "erase": Decision(
        "Erase",
        "erase",
        "The words are deleted for good, with all that was written from them. This cannot be undone.",
        lambda one: one.status != "erased" and one.kind in (*RECORDS, "feedback", "correction", "defeater"),
        True,
    ),
}


def open_to(record: Record, *, queued: bool) -> dict[str, Decision]:
    return {name: one for name, one in DECISIONS.items() if one.applies(record) and (queued or name != "seen")}


def form_page(visit: Visit, record: str, decision: str, form: Form | None = None, refusal: str = "") -> Values:
    """The record as it stands now, and the form with whatever was typed."""
    chosen, found = _allowed(visit, decision), visit.memory.get(record, as_of=visit.when)
    values: Values = {"record": found, "name": decision, "decision": chosen, "refusal": refusal}
    values["form"] = {"text": found.text, "read": visit.view.position} | (
        {"keep_limit": "on"} if form is None else form
    )
    concerns = concerns_of(visit.scope, found.position, visit.when) if refusal or decision != "erase" else []
    values["concerns"] = visit.slice("concerns", wording.gravest(concerns), size=FEW)
    entry = visit.view.entry(found.position)
    values["limit"] = limit_on(visit, entry)
    if decision in ("retire", "edit"):
        resting = visit.view.entries(resting_on(visit.view, [entry])).values()
        values["rules"] = visit.slice("rules", [one.position for one in resting if one.is_rule], visit.records, FEW)
    if decision == "erase" and chosen.applies(found):
        sweep = Sweep.by_links(visit.view, found)
        sweep.erased |= {one.position: one for one in gold.expecting(visit.view, sweep.erased)}
        kept = [one.position for one in sweep.versions_kept(visit.view)]
        # One lesson's feedback can run to pages, and must not hide the rule that goes with it.
        erased = sorted(sweep.erased.values(), key=lambda one: (not one.is_rule, _sort_of(one)))
        values["taken"] = Counter(map(_sort_of, erased))
        lists = {"erased": [one.position for one in erased], "disputed": [*sweep.disputed], "other_versions": kept}
        lists["repeats"] = sorted(_saying_the_same(visit, entry) - sweep.erased.keys())
        values |= {name: visit.slice(name, rows, visit.records, size=FEW) for name, rows in lists.items()}
    return values


def limit_on(visit: Visit, entry: Entry) -> list[CheckedCondition]:
    return [one for one in conditions_of(visit.view.entry, entry, {}) if one.origin == "verdict"]


def _saying_the_same(visit: Visit, entry: Entry) -> set[int]:
    """The messages that no link leads to: the replies that repeat one, or the turn that a rule was quoted from."""
    from afterword.operations.erasure import repeats
    from afterword.retrieval.recall import ready

    if entry.kind == "message":
        return {one.position for one in repeats(*ready(visit.scope, visit.view.position, patient=True), entry).sure}
    quote = entry.payload.get("quote") or text_of(entry)
    return {one.position for one in visit.view.entries(entry.event.evidence).values() if quote in text_of(one)}


def _sort_of(entry: Entry) -> str:
    return "belief" if entry.kind in INTERPRETATIONS else "observation" if entry.kind in RECORDS else "response"


@dataclass
class _Submission:
    lock: threading.Lock = field(default_factory=threading.Lock)
    event: str | None = None


_finding = threading.Lock()


@lru_cache(maxsize=1_000)
def _submission(_digest: bytes) -> _Submission:
    """A repeat gets the first answer. In another process it is refused instead, since its record has changed."""
    return _Submission()


def decide(visit: Visit, form: Form, record: str, decision: str) -> Response:
    try:
        with _finding:
            submission = _submission(sha256(ascii((visit.here(), sorted(form.items()))).encode()).digest())
        with submission.lock:
            # The same form may be sent again after its decision has been undone, and is then out of date.
            if not submission.event or visit.scope.view().find(record).since > position_of(submission.event):
                submission.event = _carry_out(visit, form, record, _allowed(visit, decision))
    except AfterwordError as error:
        return _refused(visit, form, record, decision, error)
    if visit.given.get("back") in ("today", "queue"):
        path = "/queue" if visit.given["back"] == "queue" else ""
        return RedirectResponse(visit.link(path, **visit.only("ground", "skip_queue"), done=submission.event), 303)
    event = visit.memory.get(submission.event)
    return RedirectResponse(
        visit.link(f"/records/{event.id if event.kind in RECORDS else record}", done=event.id), 303
    )


def _allowed(visit: Visit, decision: str) -> Decision:
    if decision not in DECISIONS:
        raise NotFound("there is no such page")
    if not visit.may_decide:
        raise Forbidden(
            "a page that is set in the past is read-only" if visit.as_of else "only an admin's key can decide"
        )
    return DECISIONS[decision]


def _carry_out(visit: Visit, form: Form, record: str, decision: Decision) -> str:
    """Gives the id of the event."""
    if not (read := form.get("read", "")).isdecimal() or len(read) > 18:
        raise InvalidInput("the form is incomplete; open the page again")
    memory, reason = visit.memory, form.get("reason") or None
    if decision.needs_reason and not reason:
        raise InvalidInput("say why, in a few words")
    asked: dict[str, Any] = {"reason": reason, "unchanged_since": int(read)}
    if decision.verb == "rule":
        asked |= {"verdict": form.get("verdict", ""), "conditions": form.get("conditions") or ()}
        if asked["verdict"] == "limit" and not asked["conditions"]:
            raise InvalidInput("give the condition under which it holds")
    elif decision.verb == "revise":
        asked |= {"text": form.get("text", ""), "wording_only": "wording_only" in form}
        if asked["wording_only"] and "keep_limit" not in form and limit_on(visit, visit.view.find(record)):
            raise InvalidInput("a change of wording alone keeps the limit; clear both boxes to lift it")
        if asked["text"] == memory.get(record).text:
            raise InvalidInput("the text is the same as before")
    before = memory.position
    limit = limit_on(visit, visit.view.find(record)) if "keep_limit" in form else []
    result = getattr(memory, decision.verb)(record, **asked)
    if limit and result.status != "limited":
        conditions = [one.model_dump(include={"text", "test"}) for one in limit]
        memory.rule(result, "limit", reason="The limit is kept through an edit.", conditions=conditions)
        return str(result.id)
    made = visit.scope.view().select(actor=memory.actor, after=before)
    if not made:
        raise Conflict("that has been done already")
    return next((one for one in reversed(made) if not one.event.method), made[-1]).id


def _refused(visit: Visit, form: Form, record: str, decision: str, error: AfterwordError) -> Response:
    refusal = wording.of_error(error)
    if isinstance(error, Conflict):
        refusal = "Nothing was done, because this has changed since you opened it. Here it is as it stands now."
        form = {name: value for name, value in form.items() if name != "read"}
    response = answer(visit, "decision.html", lambda visit: form_page(visit, record, decision, form, refusal))
    if response.status_code == 200:
        response.status_code = problem_of(error).status_code
    return response
