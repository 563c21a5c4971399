"""How one record reads in a prompt. Every line that stored text begins is marked, so it cannot pose as ours."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.speakers import is_person
from afterword.projections.records import Cause, Record, Tally
from afterword.retrieval.index.manner import tells_of_an_end
from afterword.retrieval.profile.expiry import has_passed, may_end, names_a_time
from afterword.retrieval.prompts.markers import quote
from afterword.retrieval.prompts.tags import tag_of
from afterword.retrieval.reminders.rules import line_of
from afterword.retrieval.results import Bundle, Bundled, Caveats, CheckedCondition, DomainRecord, Member
from afterword.retrieval.text.sentences import excerpt, sentences

_LATER_WORDS = 400  # characters
_MOST_DOMAINS = 6
_MOST_DISPUTES = 3

# The fields of every kind, in the order that they are shown. Each qualifies the text, so none is optional.
_LABELS = {
    "trigger": "Applies when",
    "task": "Task",
    "target": "Target",
    "effect": "Effect",
    "because": "Because",
    "reasoning": "Reasoning",
    "rationale": "Rationale",
    "worked": "Worked",
    "failed": "Failed",
    "root_cause": "Root cause",
    "postconditions": "Afterwards",
    "when_not_to_use": "Do not use when",
    "domains": "Seen in",
    "limits": "Limit",
    "alternatives": "Could also be explained by",
    "concurrent_changes": "Changed at the same time",
}
_HAPPENINGS = {
    "proposal": "proposed, which is not to say done",
    "intervention": "changed",
    "measurement": "measured",
}
_CONDITIONS = {"condition": "Only if", "precondition": "Needs", "verdict": "Found to hold only if"}
_CAVEATS = attrgetter(*Caveats.model_fields)
_OF_A_TIME = ("message", "fact", "preference")
_FITS = {"met": " (met here)", "unmet": " (NOT MET here)", "unknown": ""}


class Moment(NamedTuple):
    """When a prompt is made, in the caller's time zone, and for which session."""

    at: datetime
    session: str | None

    def local(self, time: datetime) -> datetime:
        try:
            return time.astimezone(self.at.tzinfo)
        except OverflowError:  # the calendar's first or last day
            return time


def describe(
    record: Record, caveats: Caveats, *, clip: int | None = None, moment: Moment | None = None
) -> list[str]:
    """A record with all that must be said with it. `clip` shortens the text of an observation, never of a claim."""
    if record.status == "erased":
        return [erased(record)]
    body = [*_fields(record), *_validity(record, moment), *_standing(record), *_caveats(caveats, moment)]
    opening = _opening(record, clip, moment) + (passed(record, [record.text[:clip]], moment) if moment else "")
    return [f"{tag_of(record)} {opening}", *indented(body)]


def qualifications(record: Record, caveats: Caveats, moment: Moment) -> list[str]:
    """All that must go with a line that gives only a record's date and words."""
    is_plain = record.status in ("recorded", "provisional") and not record.cause
    if is_plain and not record.valid_until and not any(_CAVEATS(caveats)):
        return []
    standing = () if is_plain else _standing(record)
    return indented([*_validity(record, moment), *standing, *_caveats(caveats, moment)])


def passed(record: Record, parts: Iterable[str], moment: Moment) -> str:
    """A note on each "tomorrow" or "this week" that is over, in these parts of what a person said."""
    parts = list(filter(names_a_time, parts))
    if not parts or record.valid_until or record.kind not in _OF_A_TIME:
        return ""
    if not is_person(record.details.get("speaker") or "user"):
        return ""
    said = moment.local(record.at)
    ended = (has_passed(one, said, moment.at) for part in parts for one in sentences(part) if may_end(one))
    notes = (f' ("{one.phrase}" is now past{", unless it recurs" * one.may_recur})' for one in ended if one)
    return "".join(dict.fromkeys(notes))


def _validity(record: Record, moment: Moment | None) -> Iterator[str]:
    if record.valid_until:
        is_past = moment is not None and record.valid_until < moment.at
        yield f"{'PAST: it held' if is_past else 'Holds'} until {record.valid_until:%Y-%m-%d %H:%M} UTC"


def rule_line(rule: Bundled) -> str:
    if rule.status == "erased":
        return "- (erased)"
    fields = {"text": rule.text, "subject": rule.subject, "meta": rule.meta, "key": rule.key, **rule.details}
    doubted = rule.status == "disputed" and rule.cause is not None and rule.cause.ruling
    return line_of(fields, (condition.text for condition in rule.bundle.conditions), doubted=doubted)


def erased(record: Record) -> str:
    return f"{tag_of(record)} (erased)"


def describe_hit(
    record: Record, bundle: Bundle, *, clip: int | None = None, moment: Moment | None = None
) -> list[str]:
    lines = [
        *noted_lessons(record, bundle),
        *_track_record("Track record", bundle.track_record),
        *_track_record("Track record of earlier versions", bundle.earlier_track_record),
    ]
    outcomes = {episode.details["outcome"] for episode in bundle.episodes}
    if record.kind == "procedure" and outcomes == {"failure"} and not record.tally.helped:
        lines.append("Caution: its episodes are failures; it has not been seen to work.")
    return [*describe(record, bundle, clip=clip, moment=moment), *indented(lines)]


def describe_member(
    label: str, member: Member, *, clip: int | None = None, moment: Moment | None = None
) -> list[str]:
    first, *rest = describe(member, member.caveats, clip=clip, moment=moment)
    lines = [f"{label}: {first}", *rest]
    if outcomes := _tallied(member.tally):
        lines.append(f"  Outcomes reported: {outcomes}")
    return lines


def noted_lessons(episode: Record, bundle: Bundle) -> list[str]:
    return [f"Lesson drawn then: {quote(text)}" for text in bundle.noted.get(episode.id, ())]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _opening(record: Record, clip: int | None, moment: Moment | None) -> str:
    if record.kind in INTERPRETATIONS:
        return quote(record.text)
    text = f'"{quote(record.text[:clip])}"'
    if clip is not None and len(record.text) > clip:
        text += f" (cut: {len(record.text) - clip} more characters)"
    at = moment.local(record.at) if moment else record.at
    if record.kind == "episode":
        return f"{at:%Y-%m-%d}, outcome {record.details['outcome']}{_in_domain(record)}: {text}"
    speaker = record.details.get("speaker")
    verb = record.details.get("signal") or _HAPPENINGS.get(record.kind, "said" if speaker else "observed")
    if moment and moment.session is not None and record.session not in (None, moment.session):
        verb += " in another conversation"
    return f"{at:%Y-%m-%d %H:%M}, {f'{quote(speaker)} ' if speaker else ''}{verb}: {text}"


def _in_domain(record: Record) -> str:
    return f" in {quote(record.context['domain'])}" if "domain" in record.context else ""


def _fields(record: Record) -> Iterator[str]:
    if record.subject:
        yield f"About: {quote(record.subject)}"
    if record.kind == "procedure":
        yield from (f"Step {n}: {quote(step)}" for n, step in enumerate(record.details["steps"], 1))
    for name, label in _LABELS.items():
        value = record.details.get(name) or []
        texts = [value] if isinstance(value, str) else value
        yield from (f"{label}: {quote(text)}" for text in texts if text != record.text)
    for rejected in record.details.get("rejected", ()):
        why = f" (why: {quote(rejected['reason'])})" if rejected.get("reason") else ""
        yield f"REJECTED alternative: {quote(rejected['option'])}{why}"


def _standing(record: Record) -> Iterator[str]:
    cause = record.cause
    if cause and cause.kind == "verdict":
        by = f"a ruling by {quote(cause.actor)}, a decision and not proof" if cause.ruling else "review"
        yield f"Status: {record.status}, from {by} ({cause.at:%Y-%m-%d}): {quote(cause.text)}"
    elif record.pinned and record.status == "provisional":
        yield f"Status: the user's standing rule, from {record.at:%Y-%m-%d}"
    elif record.status == "provisional":
        yield f"Status: provisional, from {record.at:%Y-%m-%d}"
    elif record.status != "recorded":
        yield f"Status: {record.status}"
    yield from map(_dispute, record.disputes[-_MOST_DISPUTES:])
    if len(record.disputes) > _MOST_DISPUTES:
        yield f"And {len(record.disputes) - _MOST_DISPUTES} earlier disputes."


def _dispute(cause: Cause) -> str:
    if cause.kind == "erasure":
        return "DISPUTED: some of its evidence was erased."
    what = "corrected" if cause.kind == "correction" else "found unsound"
    return f"DISPUTED: its evidence was {what} on {cause.at:%Y-%m-%d}: {quote(cause.text or '(erased)')}"


def _caveats(caveats: Caveats, moment: Moment | None) -> Iterator[str]:
    for replacement in caveats.replacements:
        yield from describe_member("The evidence now reads", replacement, moment=moment)
    yield from map(_condition, caveats.conditions)
    yield from (f"Reason to doubt it: {quote(defeater)}" for defeater in caveats.defeaters)
    for opponent in caveats.contradictions:
        yield from describe_member("IN CONFLICT with", opponent, moment=moment)
    for later in caveats.later:
        yield from describe_member(_label_of_later(later), later, clip=_LATER_WORDS, moment=moment)
        yield from _told_late(later)


def _told_late(later: Member) -> Iterator[str]:
    """The sentence that tells of a change, if the quote of a long message stops short of it."""
    end = 0
    for sentence in sentences(later.text) if later.kind == "message" and len(later.text) > _LATER_WORDS else ():
        if (end := end + len(sentence)) > _LATER_WORDS and tells_of_an_end(sentence):
            yield f'  Further on: "{quote(excerpt(sentence))}"'
            return


def _label_of_later(later: Member) -> str:
    if later.kind == "correction":
        return "It answers or says what was found wrong"
    if later.kind != "withdrawal":  # a corrected message keeps the time of the wrong one
        return f"{'Corrected' if later.kind == 'message' and later.supersedes else 'Said'} later, and may change it"
    if (retired := later.details.get("sentences")) is None:
        return "Retired since"
    words = quote(" ".join(retired)[:_LATER_WORDS])
    return f'Only "{words}" is retired since' if retired else "Something drawn from it is retired since"


def _condition(condition: CheckedCondition) -> str:
    return f"{_CONDITIONS[condition.origin]}: {quote(condition.text)}{_FITS[condition.fit]}"


def _track_record(label: str, rows: tuple[DomainRecord, ...]) -> Iterator[str]:
    # Where it did harm comes first, so that those domains are the last to lose their names.
    ordered = sorted(rows, key=lambda row: not (row.harmed or row.self_harmed or row.succeeded < row.followed))
    said = [row.in_words() + _where(row, len(rows)) for row in ordered[:_MOST_DOMAINS]]
    if rest := ordered[_MOST_DOMAINS:]:
        counts = DomainRecord.model_fields.keys() - {"domain"}
        total = DomainRecord(domain=None, **{name: sum(getattr(row, name) for row in rest) for name in counts})
        said.append(f"{total.in_words()} in {len(rest)} other domains")
    if said:
        yield f"{label}: {'; '.join(said)}"


def _tallied(tally: Tally) -> str:
    """A tally does not tell judgments from tasks' results, so it claims no help."""
    counts = {"good": tally.helped, "bad": tally.harmed}
    counts |= {"self-reported good": tally.self_helped, "self-reported bad": tally.self_harmed}
    return ", ".join(f"{count} {words}" for words, count in counts.items() if count)


def _where(row: DomainRecord, domains: int) -> str:
    if row.domain is None:
        return " elsewhere" if domains > 1 else ""
    return f" in {quote(row.domain)}"
