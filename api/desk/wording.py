"""The desk's plain words: for the ledger's terms, for dates and counts, and for why a record stands as it does."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from afterword.display import count, excerpt, plain
from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.ledger.kinds.measurements import Arm
from afterword.projections.records import Cause, Record
from afterword.projections.view import View
from afterword.retrieval.text.sentences import sentences
from afterword.workers.review.queue import Concern

_GISTS = ("signal", "verdict", "outcome")
_NO_REASON = re.compile(r"A person \w+ it\.")  # what is recorded when they give none
_KINDS = {
    "capsule": "session summary",
    "defeater": "challenge",
    "nomination": "call for review",
    "decay": "made dormant",
    "waking": "return to use",
    "closure": "end of session",
    "extraction": "reading by a model",
    "withdrawal": "retirement",
    "usage": "count of use",
    "seen": "marked as seen",
    "episode": "attempt",
    "binding": "enforcement",
    "breach": "broken rule",
    "restatement": "rule said again",
    "odds": "trial settings",
    "trial": "session on trial",
    "retention": "how long recalls are kept",
    "expiry": "removal of old recalls",
    "gold": "test queries",
    "offer": "proposed settings",
    "policy": "settings",
}
MEANINGS = {
    "provisional": "Nothing has proved or disproved it yet",
    "supported": "Independent results, or a person, back it",
    "limited": "It holds only under some conditions",
    "inconclusive": "Its results could be chance",
    "disputed": "There is reason to think it wrong",
    "superseded": "A later version has replaced it",
    "withdrawn": "It was retired, or found wrong",
    "erased": "Its words were deleted for good",
    "suggested": "No model sees it until a person accepts it",
    "dormant": "It went unused or was archived, and recall passes it over",
    "rule": "It always reaches the model",
    "past": "The date until which it held has gone by",
}
# In order of how much they matter.
GROUNDS = {
    "guardrail": "Made something worse",
    "correction": "Evidence corrected",
    "suggestion": "Suggested",
    "defeater": "Challenged",
    "surprise": "Surprising result",
    "erasure": "Evidence erased",
    "conditions": "Circumstances changed",
    "revision": "Evidence reworded",
    "overdue": "Measurement overdue",
    "due": "Due for review",
    "self_report": "A model’s own report",
}
STAGES = {
    "status": "it is not in use",
    "reach": "it belongs to another session",
    "filter": "a filter leaves it out",
    "pending": "it has not been indexed yet",
    "candidates": "many others are closer to the question",
    "floor": "it is not close enough to the question",
    "relevance": "others match the question better",
    "standing": "others have a better track record",
    "diversity": "it repeats another result",
    "budget": "the prompt has no room for it",
    "trial": "a trial withholds it from this session",
}
FACTORS = {
    "outcomes": "its results so far",
    "citations": "it has been cited",
    "status": "its status",
    "kind": "its kind",
    "age": "its age",
    "intent": "the kind that was asked for",
    "episodes": "how its attempts went",
    "context": "how it fits the circumstances",
}
TOPICS = {
    "access": "Access needs",
    "address": "How to address them",
    "others": "Other people",
    "doings": "What they did",
    "request": "Requests",
    "chatter": "Small talk",
}
CHECKS = {
    "index": "Search index",
    "refusals": "Search index",
    "worker": "Nightly review",
    "write_only": "Never reads",
    "read_only": "Never reports",
    "never_cited": "Never cited",
    "rated_and_used": "Useful and used",
    "extractors": "Written automatically",
    "subjects": "Look-alike names",
}
# The names of arguments and fields, as forms label them.
FIELDS = {
    "as_of": "As of",
    "start": "From",
    "since": "From",
    "until": "To",
    "end": "To",
    "k": "Most results",
    "at": "Happened",
    "recorded_at": "Recorded",
    "budget": "Budget in tokens",
    "where": "Filter",
    "query": "Question",
    "position": "Read up to event",
    "defeaters": "Reasons to doubt it",
    "guardrails": "Must not worsen",
    "objective": "Aims to improve",
    "trigger": "Applies when",
    "quote": "Their own words",
    "rejected": "Turned down",
    "treated": "With it",
    "baseline": "Without it",
    "policy": "Settings",
    "meta": "Extra fields",
    "left_out": "Left out for the budget",
    "interval": "Likely range, from −1 to 1",
    "effect": "Effect",
}


def kind(name: str) -> str:
    return _KINDS.get(name, name)


def label(name: str) -> str:
    return FIELDS.get(name) or name.replace("_", " ").capitalize()


def actor(name: str) -> str:
    return "the nightly review" if name == "night" else name


def day(value: date) -> str:
    return f"{value.day} {value:%B}" + ("" if value.year == datetime.now(UTC).year else f" {value.year}")


def moment(value: datetime) -> str:
    return f"{value.day} {value:%b %Y, %H:%M:%S}"


def ended(text: str) -> str:
    return text + ("" if text.endswith((".", "!", "?", "…")) else ".")


def sentence(text: str) -> str:
    return ended(text[:1].upper() + text[1:])


def in_words(value: Any) -> str:
    """A field's value, with conditions, aims and figures as a person would say them."""
    if isinstance(value, list | tuple):
        return "\n".join(map(in_words, value))
    if isinstance(value, Mapping):
        if "text" in value and value.keys() <= {"text", "test"}:
            return str(value["text"])
        if "option" in value and value.keys() <= {"option", "reason"}:
            return ": ".join(filter(None, (value["option"], value.get("reason"))))
        if "metric" in value and value.keys() <= {"metric", "direction"}:
            return f"{value['metric']} ({'lower' if value.get('direction') == 'down' else 'higher'} is better)"
    return "yes" if value is True else plain(value)


def figures(measurement: Record) -> str:
    """What it measured, and by how much that moved."""
    if not measurement.baseline:
        return f"{measurement.metric}: {Arm.model_validate(measurement.treated).in_words}, with nothing to compare"
    treated, baseline = Arm.model_validate(measurement.treated), Arm.model_validate(measurement.baseline)
    change = f" ({treated.value / baseline.value - 1:+.0%})" if baseline.value > 0 else ""
    return f"{measurement.metric}: {treated.in_words} with it, against {baseline.in_words} without{change}"


FILTERS = (kind, label, actor, day, moment, count, ended, sentence, in_words, figures)


def of_error(error: Exception) -> str:
    name, colon, rest = str(error).partition(": ")
    return sentence(f"{label(name)}: {rest}" if colon and name.isidentifier() else str(error))


def rank(ground: str) -> int:
    return list(GROUNDS).index(ground) if ground in GROUNDS else len(GROUNDS)


def gravest(concerns: Iterable[Concern]) -> list[list[Concern]]:
    """The gravest first, and those that say the same together."""
    alike: dict[str, list[Concern]] = {}
    for concern in sorted(concerns, key=lambda one: rank(one.ground)):
        alike.setdefault(concern.text, []).append(concern)
    return list(alike.values())


def tallied(*counts: tuple[int, *tuple[str, ...]]) -> str:
    """Each is a number with its words for one and for many. Those that are zero go unsaid."""
    *first, last = [count(number, words[0], words[-1]) for number, *words in counts if number] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def is_rule(record: Record) -> bool:
    return record.pinned and record.status not in ("withdrawn", "superseded", "erased")


def is_past(record: Record, until: datetime | None) -> bool:
    return record.valid_until is not None and record.valid_until <= (until or datetime.now(UTC))


def standing(view: View, record: Record, until: datetime | None) -> str:
    """The record's status, and the reason for it. `until` is the moment that the page tells of, if not now."""
    if record.status == "erased":
        return sentence(
            f"Erased{f' on {day(record.cause.at)}' if record.cause else ''}: its words are gone for good"
        )
    if record.kind not in RECORDS and not record.cause:
        told = next((record.details[name] for name in _GISTS if record.details.get(name) is not None), None)
        what = kind(record.kind).capitalize() + ("" if told is None else f" ({told})")
        return f"{what}, recorded by {actor(record.actor)} on {day(record.recorded_at)}."
    said = _status(view, record)
    if record.status in ("withdrawn", "superseded"):
        return said
    if record.valid_until and is_past(record, until):
        return f"Past: it held until {day(record.valid_until)}, and a model is shown it as past or not at all."
    if record.pinned:
        in_force = "It is a rule, so it always reaches the model."
        return f"{said} {in_force}" if record.cause else f"In force. {in_force}"
    return f"{said} It is dormant, so recall passes it over." if record.dormant else said


def _status(view: View, record: Record) -> str:
    if record.status == "suggested":
        suggested = f"Suggested{' as a rule' * (record.suggested_as == 'rule')} by {actor(record.actor)}"
        return f"{suggested} on {day(record.recorded_at)}. No model sees it until a person accepts it."
    if record.cause:
        others = len(record.disputes) - 1 if record.status == "disputed" else 0
        more = (
            f" There {'is' if others == 1 else 'are'} {count(others, 'earlier reason')} too." if others > 0 else ""
        )
        return sentence(f"{record.status}, because {clause(view, record, record.cause)}") + more
    if record.kind not in INTERPRETATIONS:
        return f"Recorded by {actor(record.actor)} on {day(record.recorded_at)}, and not corrected since."
    if record.tally.helped or record.tally.harmed:
        return "Provisional: results have been reported, and no review has given a verdict on them."
    return "Provisional: no independent result has proved or disproved it."


def clause(view: View, record: Record, cause: Cause, *, whole: bool = False) -> str:
    """What an event did to a record, to follow "because"."""
    on, who = f"on {day(cause.at)}", actor(cause.actor)
    target = view.find(cause.about) if cause.about and cause.about != record.id else None
    is_own = target is None or target.claim == view.entry(record.position).claim
    what = "it"
    if target and not is_own:
        name = "test" if target.kind == "measurement" else kind(target.kind)
        what = f"the {name} it rests on" if record.evidence == (target.id,) else f"{_a(name)} behind it"
    if cause.kind in RECORDS:
        is_version = cause.id in record.successors
        said = (
            f"{who} revised it {on}"
            if is_version
            else f"{who} recorded {_a(kind(cause.kind))} that bears on it {on}"
        )
    elif cause.kind == "verdict" and is_own:
        if not cause.ruling:
            found = cause.text if whole else _briefly(record, cause)
            return (
                f"the review {on} found that {found[:1].lower()}{found[1:]}" if cause.text else f"of a review {on}"
            )
        said = f"{who} ruled on it {on} (a person’s decision, not a finding)"
    else:
        said = {
            "correction": f"{what} was corrected {on}",
            "erasure": f"{'it' if record.status == 'erased' else 'something it rests on'} was erased {on}",
            "verdict": f"{what} was disputed {on}",
            "withdrawal": f"{who} {'dismissed' if record.suggested_as else 'retired'} it {on}",
            "defeater": f"{who} challenged it {on}",
            "decay": f"{who} archived it {on}" if cause.ruling else f"it went dormant {on}",
            "pin": f"{who} made it a rule {on}",
            "unpin": f"{who} unpinned it {on}",
            "acceptance": f"{who} accepted it {on}",
        }.get(cause.kind, f"of {kind(cause.kind)} from {who} {on}")
    if not cause.text or _NO_REASON.fullmatch(cause.text):
        return said
    return f"{said}: {cause.text if whole else _briefly(record, cause)}"


def _briefly(record: Record, cause: Cause) -> str:
    if cause.kind != "verdict" or cause.ruling or not cause.text:
        return excerpt(cause.text)
    ground = sentences(cause.text)[0].strip()  # a review's figures follow it
    guarded = " or ".join(one["metric"] for one in record.details.get("guardrails", ()))
    return excerpt(
        ground.replace("A guardrail", f"Something that must not get worse ({guarded})") if guarded else ground
    )


def _a(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
