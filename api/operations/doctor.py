"""Checks on how a memory is being used. They write nothing, and load no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain, combinations

import numpy as np
from anyascii import anyascii
from pydantic_core import from_json
from sqlalchemy import bindparam, func, select

from afterword.ledger.kinds.catalogue import INTERPRETATIONS, RECORDS
from afterword.ledger.statements import among
from afterword.ledger.subjects import normalise_subject
from afterword.ledger.tables import payloads
from afterword.ledger.times import from_micros, to_micros
from afterword.operations.diagnosis import Diagnosis, Finding
from afterword.projections.changes import Standing, standings
from afterword.projections.lineage import OUT_OF_USE, REGISTER
from afterword.projections.scope import Scope
from afterword.projections.search import methods_of
from afterword.projections.tables import as_of, in_scope, states
from afterword.retrieval import receipts, tables
from afterword.retrieval.index import stored
from afterword.retrieval.policy import policy_in, rating, tally_of
from afterword.retrieval.tables import vectors
from afterword.retrieval.text.terms import tokens
from afterword.workers.night.bookkeeping import is_ahead, last_report
from afterword.workers.night.context import JobContext

RECENT_RECALLS = 5_000
_SAMPLED = 5  # of each actor's, to tell how it asks


class Examination:
    def __init__(self, scope: Scope, now: datetime) -> None:
        self.scope = scope
        self.now = now
        self.view = scope.view()

    @cached_property
    def recalls(self) -> list[receipts.Outline]:
        """The recent ones with hits, of actors whose prompts ask for citations. By default `prepare`'s do not."""
        recent, by_actor = receipts.outlines(self.scope, RECENT_RECALLS), defaultdict(list)
        for one in recent:
            by_actor[one.actor].append(one.id)
        latest = receipts.with_ids(self.scope, (one for ids in by_actor.values() for one in ids[:_SAMPLED]))
        untagged = {one.actor for one in latest if one.prepared and not one.prepared.citations}
        rules = {one.position for one in self.view.rules()}  # their lines have no tags
        return [one for one in recent if one.actor not in untagged and not rules.issuperset(one.shown)]

    @cached_property
    def showings(self) -> Counter[int]:
        """By position, in how many of the recent recalls."""
        counts = Counter(chain.from_iterable(recall.shown for recall in self.recalls))
        return Counter({position: times for position, times in counts.items() if position <= self.view.position})

    @cached_property
    def advice(self) -> list[Standing]:
        """The interpretations that still stand."""
        return sorted(one for one in standings(self.view, INTERPRETATIONS) if one.status not in OUT_OF_USE)


_MOST_NAMED = 20

_RECORDS = select(states.c.position).where(
    in_scope, as_of, states.c.position.between(bindparam("a"), bindparam("z")), among(states.c.kind + "", "kinds")
)
_BLOCKS = select(vectors.c.width, vectors.c.block).where(
    vectors.c.scope == bindparam("scope"),
    vectors.c.model == bindparam("model"),
    vectors.c.last.between(bindparam("a"), bindparam("z")),
)


def refusals(exam: Examination, model: str, asked_up_to: int) -> Iterator[Finding]:
    lacking = exam.view.entries(_without_vectors(exam, model, asked_up_to))
    if refused := [entry.id for entry in lacking.values() if entry.is_current]:
        yield Finding(
            check="refusals",
            level="warning",
            summary=f"Records that the model {model} refused, which only keywords find: {len(refused):,}.",
            advice="Revise them, or raise the endpoint's limits. Each new process asks for them again.",
            records=tuple(refused[:_MOST_NAMED]),
            numbers={"refused": len(refused)},
        )


def _without_vectors(exam: Examination, model: str, up_to: int) -> Iterator[int]:
    view, database = exam.view, exam.scope.store.vectors
    for first, last in stored.spans(1, up_to):
        lacking = {position for (position,) in view.run(_RECORDS, a=first, z=last, kinds=list(RECORDS))}
        for width, block in database.run(
            _BLOCKS, scope=view.head.id, model=model, a=first, z=stored.end_of_span(last)
        ):
            row = stored.block_type(width)
            lacking -= set(np.frombuffer(block, row, len(block) // row.itemsize)["position"].tolist())
        yield from sorted(lacking)


_LONG_WAIT = 1_000  # records to embed, which the next recall would notice
_LATEST_RECALLS = 100  # briefings and reminders name no model
_MISSED_NIGHTS = timedelta(days=2)

_EMBEDDED = (
    select(vectors.c.model, func.max(vectors.c.last))
    .where(vectors.c.scope == bindparam("scope"))
    .group_by(vectors.c.model)
)
_RECORDS_AFTER = select(func.count()).where(
    in_scope,
    as_of,
    states.c.position > bindparam("after"),
    among(states.c.kind + "", "kinds"),  # as an expression, because most rows match and the index would be slower
    states.c.erased.is_(None),
)


def index_lag(exam: Examination) -> Iterator[Finding]:
    """For the model of the latest recall, or else the one that has come furthest."""
    reached: dict[str, int] = dict(exam.scope.store.vectors.run(_EMBEDDED, scope=exam.view.head.id))
    latest = receipts.listed(exam.scope, limit=_LATEST_RECALLS, newest_first=True)
    recall = next((receipt for receipt in latest if receipt.model), None)
    furthest = max(reached, key=reached.__getitem__, default="")
    model = recall.model if recall and recall.model in reached else furthest
    after = reached.get(model, 0)
    if model.startswith(("http://", "https://")):  # only an endpoint refuses a text
        if recall and recall.model == model and not recall.pending:
            after = max(after, recall.position)  # the last records may be among the refused
        yield from refusals(exam, model, after)
    ((pending,),) = exam.view.run(_RECORDS_AFTER, after=after, kinds=list(RECORDS))
    yield Finding(
        check="index",
        level="warning" if pending >= _LONG_WAIT else "note" if pending else "ok",
        summary=f"Records that are not indexed yet: {pending:,}." if pending else "Every record is indexed.",
        advice="The next recall indexes them, or `afterword index` does it now." if pending else None,
        numbers={"pending": pending},
    )


def clock(exam: Examination) -> Iterator[Finding]:
    night, latest = last_report(exam.view, described=0), exam.view.head.recorded_at
    if night and is_ahead(to_micros(night.at), exam.now):
        yield Finding(
            check="clock",
            level="warning",
            summary=f"The last night is dated {night.at:%Y-%m-%d %H:%M} UTC, which is in the future.",
            advice="If this machine's clock is right, the next night undoes what that one did too early.",
        )
    elif is_ahead(latest, exam.now):
        yield Finding(
            check="clock",
            level="note",
            summary=f"A clock once ran ahead, so `recorded_at` stays at {from_micros(latest):%Y-%m-%d %H:%M} UTC.",
            advice="It moves again when that time comes. `at` is not affected.",
        )


def worker_lag(exam: Examination) -> Iterator[Finding]:
    view, night = exam.view, last_report(exam.view, described=0)
    read = min(night.position, view.position) if night else 0
    behind = view.position - read
    waited = timedelta(0)
    if behind:
        first = view.entry(read + 1).event
        # The ledger's own clock never goes back, so after a jump only `at` tells the time.
        since = first.at if is_ahead(first.recorded_at, exam.now) else first.recorded_at
        waited = max(exam.now - from_micros(since), waited)
    ran = f"The night last ran at {night.at:%Y-%m-%d %H:%M} UTC" if night else "The night has never run"
    overdue = waited > _MISSED_NIGHTS
    yield Finding(
        check="worker",
        level="warning" if overdue else "note" if behind else "ok",
        summary=f"{ran}. Events that it has yet to read: {behind:,}"
        + (f", for up to {waited.days} days." if overdue else "."),
        advice="Run `afterword consolidate`, or start a worker." if behind else None,
        numbers={"events_behind": behind, "hours_behind": round(waited / timedelta(hours=1), 2)},
    )
    for job in night.jobs if night else ():
        if job.error:
            yield Finding(check="worker", level="warning", summary=f"The {job.job} job failed: {job.error}")


_OFTEN = 10  # recalls, showings or writes: fewer say nothing about a habit
_SELDOM = 0.1  # of recalls with a citation
_TOP = 10
_RECENT_EVENTS = 10_000  # an actor with none of these is not told to start reading

# Counting every actor's events would sort the whole scope. As an expression, the kind uses no index.
_kind = states.c.kind + ""
_in_range = in_scope & (states.c.position > bindparam("after", 0))  # so that the table is read in its own order
_WRITERS = select(states.c.actor, _kind).where(_in_range).distinct()
_WRITERS_AMONG = _WRITERS.where(among(states.c.actor, "actors"))
_WRITES = (
    select(states.c.actor, func.count())
    .where(_in_range, states.c.since == states.c.position, among(states.c.actor, "actors"), among(_kind, "kinds"))
    .group_by(states.c.actor)
)
_FEEDBACK = (
    select(payloads.c.payload)
    .join_from(states, payloads, (payloads.c.scope == states.c.scope) & (payloads.c.position == states.c.position))
    .where(in_scope, as_of, states.c.kind == "feedback", states.c.position > bindparam("after"))
    .where(states.c.status != "withdrawn", states.c.status != "superseded")
)
_READS = (
    select(tables.receipts.c.actor, func.count())
    .where(tables.receipts.c.scope == bindparam("scope"), tables.receipts.c.audit == 0)
    .group_by(tables.receipts.c.actor)
)


def one_sided_actors(exam: Examination) -> Iterator[Finding]:
    reads: dict[str, int] = dict(exam.scope.store.receipts.run(_READS, scope=exam.scope.name))
    written = exam.view.run(_WRITERS, after=exam.view.position - _RECENT_EVENTS)
    if quiet := reads.keys() - {actor for actor, kind in written if kind in RECORDS or kind == "feedback"}:
        written += exam.view.run(_WRITERS_AMONG, actors=list(quiet))
    writers = {actor for actor, kind in written if kind in RECORDS and actor != JobContext.author.actor}
    reporters = {actor for actor, kind in written if kind == "feedback"}
    write_only = sorted(writers - reads.keys())
    writes = dict(exam.view.run(_WRITES, actors=write_only, kinds=list(RECORDS))) if write_only else {}

    # Whoever only lays down rules is a person or a file of theirs, and no agent.
    ever_rules = exam.view.linked([REGISTER], "pinned")[REGISTER] if write_only else ()
    rules = Counter(one.event.actor for one in exam.view.entries(ever_rules).values() if one.kind in RECORDS)

    was_ever_read = bool(reads or exam.view.select(kinds=["usage"], limit=1))  # receipts may have expired
    for actor in (one for one in write_only if writes[one] > rules[one]):
        yield Finding(
            check="write_only",
            level="warning" if writes[actor] >= _OFTEN and not was_ever_read else "note",
            summary=f"{actor} writes but never reads. Records written: {writes[actor]:,}.",
            advice="If it is an agent, have it call `recall` or `briefing` before it acts.",
            numbers={"records": writes[actor]},
        )
    for actor in sorted(reads.keys() - writers - reporters):
        yield Finding(
            check="read_only",
            level="note",
            summary=f"{actor} reads but never writes. Recalls: {reads[actor]:,}.",
            advice="Without its `feedback` or `learn`, nothing that it tries is learnt from.",
            numbers={"recalls": reads[actor]},
        )


def citation_rates(exam: Examination) -> Iterator[Finding]:
    """For each actor, the share of its recalls with hits in which something was then used."""
    if not (answered := exam.recalls):
        return
    rows = exam.view.run(_FEEDBACK, after=receipts.get(exam.scope, answered[-1].id).position)
    feedback = (from_json(body) for (body,) in rows if b'"receipt"' in body)
    cited = {one.get("receipt") for one in feedback if one["signal"] == "used"}
    recalls = Counter(receipt.actor for receipt in answered)
    citing = Counter(receipt.actor for receipt in answered if receipt.id in cited)
    for actor, count in sorted(recalls.items()):
        rate = citing[actor] / count
        seldom = rate < _SELDOM
        yield Finding(
            check="citations",
            level="ok" if not seldom else "warning" if count >= _OFTEN else "note",
            summary=f"{actor} cited something after {citing[actor]:,} of {count:,} recalls ({rate:.0%}).",
            advice="Pass each answer to `cite`. If that is done, the hits are going unused." if seldom else None,
            numbers={"recalls": count, "cited": citing[actor], "rate": rate},
        )


def never_cited(exam: Examination) -> Iterator[Finding]:
    constant = exam.view.entries(position for position, times in exam.showings.most_common() if times >= _OFTEN)
    unproved = (entry for entry in constant.values() if entry.is_current and entry.status != "supported")
    unused = [entry for entry in unproved if not (entry.state.used or entry.is_rule or entry.state.dormant)]
    if unused:
        yield Finding(
            check="never_cited",
            level="warning",
            summary=f"Records shown {_OFTEN} times or more and never cited: {len(unused):,}.",
            advice="They take room in prompts. Sharpen them with `revise`, or `withdraw` them.",
            records=tuple(entry.id for entry in unused[:_TOP]),
            numbers={"records": len(unused), "most_showings": exam.showings[unused[0].position]},
        )


def rated_against_used(exam: Examination) -> Iterator[Finding]:
    """Advice that works should be the advice that gets used."""
    policy = policy_in(exam.view)
    now = {one.position: one.state for one in exam.advice}
    rated = {n: float(rating(tally_of(state), policy)) if state.last_outcome else 0 for n, state in now.items()}
    use = {position: (state.used, exam.showings[position]) for position, state in now.items()}
    best = sorted((n for n in now if rated[n] > 0), key=rated.__getitem__, reverse=True)[:_TOP]
    most_used = sorted((n for n in now if any(use[n])), key=use.__getitem__, reverse=True)[:_TOP]
    entries = exam.view.entries([*best, *most_used])
    if best and most_used:
        overlooked = [entries[n] for n in best if n not in most_used]
        both = len(best) - len(overlooked)
        yield Finding(
            check="rated_and_used",
            level="note" if overlooked else "ok",
            summary=f"Records with the best results that are also among the most used: {both} of {len(best)}.",
            advice="`why-not` tells why a query misses one of the rest." if overlooked else None,
            records=tuple(entry.id for entry in overlooked),
            numbers={"best_rated": len(best), "most_used": len(most_used), "both": both},
        )
    if harmful := [entries[n] for n in most_used if rated[n] < 0 and not now[n].dormant]:
        yield Finding(
            check="rated_and_used",
            level="warning",
            summary=f"Much-used records that have harmed more than helped: {len(harmful)}.",
            advice="`revise`, `challenge` or `withdraw` them.",
            records=tuple(entry.id for entry in harmful),
        )


_MOST_PAIRS = 20
_LONG_ENOUGH = range(7, 60)  # letters, for one slip to be likelier than another name

# The subjects come from the index alone, and only each one's first rows from the table.
_named = states.alias()
_SUBJECTS = select(_named.c.subject).where(_named.c.scope == bindparam("scope"), _named.c.subject.is_not(None))
_subjects = _SUBJECTS.distinct().subquery()
_FIRST_OF_EACH_SUBJECT = select(
    select(states.c.position)
    .where(in_scope, as_of, states.c.subject == _subjects.c.subject)
    .where(states.c.erased.is_(None), states.c.kind != "alias")
    .order_by(states.c.position)
    .limit(1)
    .scalar_subquery()
).select_from(_subjects)


_WRITTEN_BY = {
    "capsules": "sum up a session",
    "duplicates": "gather others that say the same",
    "extraction": "a model drew from sessions",
    "learn": "an agent drew from its attempts",
    "patterns": "tell of something that keeps happening",
    "quoted-lessons": "quote how something was fixed",
    "quoted-rules": "quote what a person asked for",
}


def extractor_versions(exam: Examination) -> Iterator[Finding]:
    """The methods that wrote the standing interpretations."""
    by_name: dict[str, Counter[str]] = defaultdict(Counter)
    for method in methods_of(exam.view, (one.position for one in exam.advice)):
        by_name[method.partition("/")[0]][method] += 1
    for name, versions in sorted(by_name.items()):
        counts = ", ".join(f"{method} ({count:,})" for method, count in sorted(versions.items()))
        yield Finding(
            check="extractors",
            level="note" if len(versions) > 1 else "ok",
            summary=f"Records in use that {_WRITTEN_BY.get(name, f'came from {name}')}: {versions.total():,}.",
            advice=f"More than one version wrote them: {counts}." if len(versions) > 1 else None,
            numbers=dict(versions),
        )


def duplicate_subjects(exam: Examination) -> Iterator[Finding]:
    view = exam.view
    firsts = view.entries(sorted(position for (position,) in view.run(_FIRST_OF_EACH_SUBJECT) if position))
    names = [entry.payload["subject"] for entry in firsts.values() if "subject" in entry.payload]
    pairs = [
        pair for pair in look_alikes(names) if view.token("subject", pair[1]) not in view.subject_tokens(pair[0])
    ]
    for first, second in pairs[:_MOST_PAIRS]:
        yield Finding(
            check="subjects",
            level="note",
            summary=f"The subjects {first!r} and {second!r} look alike.",
            advice="If they are one, say so with `alias`.",
        )
    if len(pairs) > _MOST_PAIRS:
        yield Finding(check="subjects", level="note", summary=f"And {len(pairs) - _MOST_PAIRS:,} more such pairs.")


def look_alikes(names: list[str]) -> list[tuple[str, str]]:
    """Names that differ in accents, spacing, word order or one letter, or by one added word. Never in a number."""
    words = {name: tokens(anyascii(normalise_subject(name)).lower(), "plain") for name in names}
    by_key: dict[tuple[str, str], list[str]] = defaultdict(list)
    longer: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, parts in words.items():
        numbers = " ".join(re.findall(r"\d+", " ".join(parts)))
        for spelling in _spellings(parts):
            by_key[numbers, spelling].append(name)
        if len(parts) > 1 and parts[-1].isalpha():
            longer[tuple(parts[:-1])].append(name)

    pairs = [pair for group in by_key.values() for pair in combinations(group[:_MOST_PAIRS], 2)]
    # "Dana" may be "Dana Okoro", unless there is a "Dana Lind" as well.
    pairs += [(name, found[0]) for name, parts in words.items() if len(found := longer.get(tuple(parts), [])) == 1]
    return sorted(set(pairs))


def _spellings(words: list[str]) -> set[str]:
    joined = "".join(words)
    slips = {joined[:n] + joined[n + 1 :] for n in range(len(joined))} if len(joined) in _LONG_ENOUGH else set()
    return {joined, "".join(sorted(words)), joined.removesuffix("s"), *slips} - {""}


Check = Callable[[Examination], Iterable[Finding]]
BREAKDOWNS: list[Check] = [index_lag, worker_lag, clock]  # the rest tell of habits
CHECKS: list[Check] = [
    *BREAKDOWNS,
    one_sided_actors,
    citation_rates,
    never_cited,
    rated_against_used,
    extractor_versions,
    duplicate_subjects,
]


def diagnose(scope: Scope, now: datetime, checks: Iterable[Check] = CHECKS) -> Diagnosis:
    exam = Examination(scope, now)
    blank = Diagnosis(scope=scope.name, position=exam.view.position, ok=True, findings=())
    return blank.plus(*(finding for check in checks for finding in check(exam)))
