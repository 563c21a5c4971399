"""What each way of writing appends: callers' ids become links, and earlier fields carry over."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from afterword.ledger.envelope import Outcome
from afterword.ledger.errors import Conflict, InvalidInput
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Content, Ref
from afterword.ledger.kinds.housekeeping import Alias
from afterword.ledger.kinds.interpretations import Interpretation
from afterword.ledger.kinds.measurements import Measurement
from afterword.ledger.kinds.observations import Episode, Intervention, Proposal, Statement
from afterword.ledger.kinds.responses import OUTCOME_SCORES, Correction, Defeater, Feedback, Withdrawal
from afterword.ledger.times import from_micros, to_micros
from afterword.projections.lineage import basis
from afterword.projections.state import Entry
from afterword.projections.trials import BY_TRIAL, HARM
from afterword.projections.write import authority, checks, items, pinning
from afterword.projections.write.attribution import attribute
from afterword.projections.write.transaction import Author, Transaction

# Every write takes these, so by themselves they ask for no replacement.
_CIRCUMSTANCES = ("at", "source", "subject", "context", "meta")
_FIGURES = ("metric", "treated", "baseline", "design")
_ACCOUNT = ("note", "worked", "failed", "root_cause")
# These kinds make their claim in fields, and their text only names it. In every other kind the text is the claim.
_CLAIMS = {
    "measurement": (*_FIGURES, "record", "direction", "window", "baseline_window", "concurrent_changes"),
    "feedback": (*_ACCOUNT, "signal", "task", "receipt"),
    "episode": ("task", "outcome", "steps", "worked", "failed", "root_cause", "lessons", "metrics", "related"),
    "procedure": ("steps", "preconditions", "postconditions", "when_not_to_use"),
}


class Amendment(NamedTuple):
    correction: Correction
    changes: Mapping[str, Any]  # how the replacement differs from the wrong record; empty for no replacement
    keep_text: bool


def amendment(fields: Mapping[str, Any], replacement: Mapping[str, Any] | None, keep_text: bool) -> Amendment:
    """`fields` are all the other arguments. A record's own fields among them are short for `replacement`."""
    own = {name: fields[name] for name in ("reason", "session", "key", *_CIRCUMSTANCES) if name in fields}
    correction = Correction.model_validate({name: value for name, value in own.items() if value is not None})
    rest = {name: value for name, value in fields.items() if name not in own and (name, value) != ("text", None)}
    if replacement is not None and rest:
        raise InvalidInput(f"{min(rest)}: it is no field of a correction; give it inside `replacement`")
    if replacement is None:
        circumstances = {name: own[name] for name in _CIRCUMSTANCES if name in own}
        replacement = rest | circumstances if rest or keep_text else {}
    if "key" in replacement:
        raise InvalidInput("replacement.key: the correction's `key` covers both")
    if keep_text and (not replacement or "text" in replacement):
        raise InvalidInput("keep_text: give the field that was wrong, and no `text`")
    return Amendment(correction, replacement, keep_text)


def as_first_asked(asked: Amendment, first: Entry) -> Amendment:
    """A retry of `first`. Corrections were once stored with their circumstances on the replacement alone."""
    correction = asked.correction
    has_its_time = correction.at is not None and to_micros(correction.at) == first.event.at
    if not first.event.replacement or has_its_time or not first.payload.keys().isdisjoint(_CIRCUMSTANCES):
        return asked
    moved = {name: getattr(correction, name) for name in correction.model_fields_set & {*_CIRCUMSTANCES}}
    bare = Correction(reason=correction.reason, session=correction.session, key=correction.key)
    return Amendment(bare, {**moved, **asked.changes}, asked.keep_text)


def outdated_words(wrong: Entry, asked: Amendment) -> dict[str, Any]:
    """What stands in for words that told of the figures, the signal or the task which are being put right."""
    said, changes = wrong.payload, asked.changes
    if asked.keep_text:
        return {}
    if wrong.kind == "measurement" and not changes.keys().isdisjoint(_FIGURES):
        return {"text": None}  # the new figures are spelt out
    if wrong.kind == "feedback" and str(changes.get("signal", said.get("signal"))).lower() != said.get("signal"):
        return dict.fromkeys(_ACCOUNT)
    if wrong.kind == "episode" and changes.get("task") and said.get("text") == said.get("task"):
        return {"text": changes["task"]}
    return {}


def refuse_restating(wrong: Entry, asked: Amendment) -> None:
    """A replacement must make another claim, unless the caller asked to keep the words."""
    if not asked.keep_text and asked.changes.keys().isdisjoint(("text", *_CLAIMS.get(wrong.kind, ()))):
        given = min(asked.changes, key=lambda name: (name in _CIRCUMSTANCES, name))
        raise InvalidInput(
            f"{given}: the replacement would repeat what the wrong {wrong.kind} says. Give what is true instead,"
            " or `keep_text=True` (--keep-text) if its words were right"
        )


# Sees all the fields of a next version, given and carried over, and gives those to be stored.
Screen = Callable[[Mapping[str, Any]], Mapping[str, Any]]


def record(tx: Transaction, author: Author, content: Statement, **options: Any) -> Entry:
    """Appends an observation or an interpretation. `options` go to `Transaction.append`, as a worker's stamp."""
    if content.reach == "session" and content.session is not None:
        options.setdefault("session_only", True)
    if content.kind == "message" and "supersedes" not in options:  # nearly every write, and it links to nothing
        return tx.append(author, content, **options)
    options = _links(tx, content) | options
    if isinstance(content, Interpretation):
        options |= pinning.standing(tx, author, content, options)
        if known := pinning.already_suggested(tx, content, options):
            return known
        pinning.keep_bindings(tx, options)
    before = tx.position
    entry = tx.append(author, content, **options)
    if entry.event.supersedes and not entry.event.wording_only:
        if entry.position > before and entry.is_current:
            _carry_harm(tx, author, entry)
        _retire_groups(tx, author, entry.event.supersedes)
    return entry


def respond(tx: Transaction, author: Author, target: Ref, content: Content, **options: Any) -> Entry:
    """Appends an event about a record: feedback, a withdrawal, a defeater or a verdict."""
    position = tx.find(target).position
    if isinstance(content, Feedback):
        score = OUTCOME_SCORES.get(content.signal)
        options |= {"signal": content.signal, "outcomes": (Outcome(position, score),) if score else ()}
    entry = tx.append(author, content, about=(position,), **options)
    if isinstance(content, Withdrawal):
        _retire_groups(tx, author, (position,))
    return entry


def revise(
    tx: Transaction, author: Author, target: Ref, changes: Mapping[str, Any], screen: Screen, *, wording_only: bool
) -> Entry:
    earlier = tx.find(target)
    checks.may_revise(earlier, cites_anew=bool(changes.get("evidence")))
    others = changes.get("concurrent_changes", was := earlier.payload.get("concurrent_changes"))
    if bool(others) != bool(was) and authority.is_measured(earlier, tx.entries):
        raise InvalidInput("concurrent_changes: it has been measured, so `correct` it with `keep_text=True`")
    if wording_only and (other := changes.keys() - {"text", "reason", "key", "at", "session", "meta"}):
        raise InvalidInput(f"a change of wording only cannot change {', '.join(sorted(other))}")
    if wording_only and author.is_agent:
        first = tx.with_key(changes.get("key"), author.actor)
        wording_only = first.event.wording_only if first else authority.may_reword(earlier, changes, tx.entries)
    ruling = () if "evidence" in changes else _ruling_that_holds(tx, earlier)
    return _next_version(tx, author, earlier, changes, screen, wording_only=wording_only, inputs=ruling)


def correct(tx: Transaction, author: Author, target: Ref, asked: Amendment, screen: Screen) -> Entry:
    """Withdraws the target as wrong. Given any changes, a version with those takes its place."""
    wrong = tx.find(target)
    if first := tx.with_key(asked.correction.key, author.actor):
        if first.state.erased:
            return first
        asked = as_first_asked(asked, first)
    correction, replaced_by = asked.correction, None
    if asked.changes:
        later = _replace(tx, author, wrong, asked, screen, first)
        # What the two share is stored as it was screened.
        shared = [name for name in ("context", "meta") if asked.changes.get(name) == getattr(correction, name)]
        screened = {name: later.payload[name] for name in shared if getattr(correction, name) and later.body}
        correction, replaced_by = correction.model_copy(update=screened), later.position
    entry = tx.append(author, correction, about=(wrong.position,), replacement=replaced_by)
    if entry.event.replacement != replaced_by:
        raise Conflict(f"key: {correction.key!r:.80} was used for {entry.id}, with other content")
    return entry


def alias(tx: Transaction, author: Author, content: Alias) -> Entry:
    return tx.append(author, content, same_as=tx.token("subject", content.same_as), self_reported=author.is_agent)


def _replace(
    tx: Transaction, author: Author, wrong: Entry, asked: Amendment, screen: Screen, first: Entry | None
) -> Entry:
    outdated = outdated_words(wrong, asked)
    if first and first.event.replacement:  # a retry keeps whatever words its first result kept
        kept = tx.entries.get(first.event.replacement).payload
        outdated = {name: new for name, new in outdated.items() if kept.get(name) != wrong.payload.get(name)}
    key = asked.correction.key and f"{asked.correction.key:.900}/replacement"
    later = _next_version(tx, author, wrong, {**outdated, **asked.changes, "key": key}, screen)
    if not first:  # only now, so that an unknown field is reported as one
        refuse_restating(wrong, asked)
    return later


def _links(tx: Transaction, content: Statement) -> dict[str, Any]:
    if isinstance(content, Interpretation):
        return {name: tx.positions(getattr(content, name)) for name in ("evidence", "supersedes", "contradicts")}
    if isinstance(content, Proposal | Intervention):
        return {"about": tx.positions(content.evidence)}
    if isinstance(content, Episode):
        return {"about": tx.positions(content.related)}
    if isinstance(content, Measurement) and content.record is not None:
        return attribute(tx, content, tx.find(content.record))
    return {}


def _retire_groups(tx: Transaction, author: Author, retired: Iterable[int]) -> None:
    """A group of duplicates only repeats its members, so it cannot be offered once the last of them is gone."""
    for position in retired:
        for group in tx.entries.linked(position, "evidence"):
            method = group.event.method or ""
            is_judged = group.state.verdict or group.state.ruled or group.state.pinned
            is_mere_group = method.startswith("duplicates/") and group.is_current and not is_judged
            if is_mere_group and not any(tx.entries.get(member).is_current for member in group.event.evidence):
                withdrawal = Withdrawal(reason="None of the records that it repeated still stands.")
                tx.append(author, withdrawal, about=(group.position,), method=method)


def _carry_harm(tx: Transaction, author: Author, later: Entry) -> None:
    """Reported harm shows in a later version's track record. What a trial found would leave no trace."""
    for earlier in map(tx.entries.get, later.event.supersedes):
        verdict = tx.entries.get(earlier.state.verdict_event).event if earlier.state.verdict_event else None
        is_same = all(earlier.payload.get(name) == later.payload.get(name) for name in ("text", "steps"))
        if verdict and is_same and (verdict.verdict, verdict.signal) == ("disputed", BY_TRIAL):
            doubt = Defeater(text="A trial found that an earlier version, in the same words, does harm.")
            tx.append(author, doubt, about=(later.position,), method=HARM)


def _next_version(
    tx: Transaction, author: Author, earlier: Entry, changes: Mapping[str, Any], screen: Screen, **options: Any
) -> Entry:
    first = tx.with_key(changes.get("key"), author.actor)
    if first and first.state.erased:
        return first
    retried = first if first and first.event.supersedes == (earlier.position,) else None
    # Once the earlier version is erased, only the first result still holds what was carried over from it.
    origin = retried if earlier.state.erased else earlier
    if origin is None:
        raise Conflict(f"the {earlier.kind} {earlier.id} is erased")
    if fixed := changes.keys() & {"kind", "supersedes"}:
        raise InvalidInput(f"{min(fixed)}: a version keeps it; use `interpret(..., supersedes=[...])`")
    if earlier.event.session_only and changes.get("session") is None:  # only `reach` opens it to other sessions
        changes = {name: value for name, value in changes.items() if name != "session"}
    carried = carried_over(tx, origin, retried)
    if "text" in changes:
        carried.pop("quote", None)  # it stood for the old words
    fields = screen(items.merged(carried, changes))
    if earlier.event.self_reported and not changes.keys() & {"signal", "treated"}:
        # Putting another field right does not vouch for a model's word.
        options["self_reported"] = True
    options |= {"revision": True, "supersedes": (earlier.position,)}
    if earlier.kind == "feedback":
        feedback = catalogue.parse({"feedback": Feedback}, "feedback", fields)
        return respond(tx, author, tx.entries.get(earlier.event.about[0]), feedback, **options)
    if earlier.kind not in catalogue.RECORDS:
        raise InvalidInput(f"the {earlier.kind} {earlier.id} takes no replacement")
    content = catalogue.parse(catalogue.RECORDS, earlier.kind, fields)
    return record(tx, author, content, cites_anew="evidence" in changes, **options)


def _ruling_that_holds(tx: Transaction, version: Entry) -> tuple[int, ...]:
    """The last ruling on it, or on a version that it has its evidence from, unless that was to dispute it."""
    responses = tx.entries.linked(version.position, "about") if version.state.ruled else []
    if rulings := [one.event for one in responses if one.event.ruling and one.event.verdict]:
        return () if rulings[-1].verdict == "disputed" else (rulings[-1].position,)
    return version.event.inputs if version.event.supersedes else ()


def prepare_version(earlier: Entry, changes: Mapping[str, Any], screen: Screen) -> None:
    """Loads what a next version will need, before the write lock is taken: a score and a mask each take a while."""
    screen({"speaker": changes.get("speaker", earlier.payload.get("speaker")), "text": "Load the patterns."})
    if earlier.kind == "measurement":
        import_module("scipy.stats")


def carried_over(tx: Transaction, earlier: Entry, retried: Entry | None = None) -> dict[str, Any]:
    """Links to erased records are dropped, except those that a retry must repeat."""
    repeated = (*retried.event.about, *retried.event.contradicts) if retried else ()

    def ids(positions: tuple[int, ...]) -> list[str]:
        linked = map(tx.entries.get, positions)
        return [one.id for one in linked if not one.state.erased or one.position in repeated]

    event = earlier.event
    fields = {name: value for name, value in earlier.payload.items() if name not in ("key", "reason")}
    if earlier.kind not in catalogue.INTERPRETATIONS:
        fields["at"] = from_micros((retried or earlier).event.at)  # the same happening, told again
    if earlier.kind in catalogue.INTERPRETATIONS:
        # Erased evidence too: the doubt that it casts must not end with a mere revision.
        fields["evidence"] = [tx.entries.get(position) for position in event.evidence]
        fields["contradicts"] = ids(event.contradicts)
    elif earlier.kind == "episode":
        fields["related"] = ids(event.about)
    elif earlier.kind == "measurement":
        fields["record"] = tx.entries.get(event.about[0]) if event.about else None
        if fields["text"] == Measurement.model_validate(fields | {"text": ""}).text:
            del fields["text"]  # it only spelt out the figures, which may now change
    elif basis(earlier):
        fields["evidence"] = ids(basis(earlier))
    return fields
