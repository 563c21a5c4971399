"""What a record's page is filled with: why it stands as it does, its evidence, its results and its versions."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from afterword.desk import wording
from afterword.desk.decisions import limit_on, open_to
from afterword.desk.recall_pages import receipts_then
from afterword.desk.visits import FEW, Values, Visit
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.conditions import holds
from afterword.projections import lineage
from afterword.projections.changes import standings_at
from afterword.projections.outcomes import source_of
from afterword.projections.records import record_of, text_of
from afterword.projections.state import Entry
from afterword.projections.trials import TRIED
from afterword.projections.view import View
from afterword.retrieval.exposures import found_wrong_at
from afterword.retrieval.policy import policy_in
from afterword.workers.review import betting
from afterword.workers.review.queue import concerns_of
from afterword.workers.review.sources import Source, evidence_of
from afterword.workers.review.trials import Trials

_BOXES = 6  # on each side of the diagram
_LONGEST_COMPARED = 400  # words; comparing takes time by the square of it
_SAID_OF_IT = (
    "correction",
    "withdrawal",
    "defeater",
    "verdict",
    "decay",
    "waking",
    "seen",
    "pin",
    "unpin",
    "acceptance",
)


def record(visit: Visit, record: str) -> Values:
    view, present = visit.view, visit.scope.view()
    entry = present.find(record)
    if entry.position > view.position:
        earlier = [one.position for one in lineage.earlier(present.entry, entry) if one.position <= view.position]
        return {"record": None, "later": entry, "stood": visit.records(earlier[-1:])}
    entry = view.entry(entry.position)
    found = record_of(view, entry)
    concerns = concerns_of(visit.scope, entry.position, visit.when) if entry.kind in RECORDS else []
    wordings = [one.position for one in lineage.wordings(view.entry, entry)]
    trial = Trials(view).of(entry) if entry.kind in TRIED and entry.body else None
    return {
        "record": found,
        "hash": entry.hash.hex(),
        "decisions": open_to(found, queued=bool(concerns)),
        "concerns": visit.slice("concerns", wording.gravest(concerns), size=FEW),
        "causes": visit.slice("causes", found.disputes[::-1] or list(filter(None, [found.cause])), size=FEW),
        "limit": limit_on(visit, entry),
        "trial": trial if trial and trial.shown + trial.withheld else None,
        "results": _results(visit, entry) if entry.state.last_outcome else None,
        "receipts": receipts_then(visit, FEW, record=entry.id) if entry.kind in RECORDS else None,
        "wrong_from": found_wrong_at(entry),
        **_links(visit, entry),
        **_versions(visit, entry),
        **_responses(visit, wordings),
    }


def _links(visit: Visit, entry: Entry) -> Values:
    """In each list, what has gone wrong comes first."""
    event = entry.event
    linked = {
        "evidence": lineage.basis(entry),
        "dependents": lineage.resting_on(visit.view, [entry]),
        "about": set(event.about) - set(lineage.basis(entry)),
        "conflicts": {*event.contradicts, *visit.view.linked([entry.position], "contradicts")[entry.position]},
        "replaces": [one.position for one in lineage.to_be_replaced(visit.view.entry, entry)]
        if entry.status == "suggested"
        else event.replaces,
    }

    def ordered(positions: Sequence[int]) -> list[int]:
        found = standings_at(visit.view, positions)
        doubted = ("withdrawn", "erased", "disputed", "superseded")
        return [one.position for one in sorted(found, key=lambda one: (one.status not in doubted, one.position))]

    return {name: visit.slice(name, ordered(list(each)), visit.records, _BOXES) for name, each in linked.items()}


def _responses(visit: Visit, wordings: list[int]) -> Values:
    """Challenges and rulings are listed apart from mere use, which would bury them."""

    def linked(*kinds: str) -> set[int]:
        return {n for each in visit.view.linked(wordings, "about", kinds).values() for n in each}

    weighty = linked(*_SAID_OF_IT)
    outcomes = visit.view.linked(wordings[-1:], "outcome")[wordings[-1]]
    rest = linked() - weighty - {*outcomes}
    lists = {"responses": weighty, "reactions": rest}
    return {name: visit.slice(name, sorted(each, reverse=True), visit.records, FEW) for name, each in lists.items()}


def _versions(visit: Visit, entry: Entry) -> Values:
    by_position = {one.position: one for one in lineage.versions(visit.view, entry)}

    def read(positions: Sequence[int]) -> list[Values]:
        new = [by_position[position] for position in positions]
        runs = [_differences(by_position.get(max(one.event.supersedes, default=0)), one) for one in new]
        return [{"record": one, "runs": its} for one, its in zip(visit.records(positions), runs, strict=True)]

    return {"versions": visit.slice("versions", list(by_position)[::-1], read, FEW)}


def _differences(old: Entry | None, new: Entry) -> list[tuple[str, str]]:
    """Its text in runs, each marked `same`, `del` or `ins`."""
    if not (old and old.body and new.body):
        return [("same", text_of(new))]
    before, after = (re.findall(r"\S+\s*|\s+", text_of(one)) for one in (old, new))
    if max(len(before), len(after)) > _LONGEST_COMPARED:
        before, after = (text_of(one).splitlines(keepends=True) for one in (old, new))
    runs = []
    for action, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        gone, come = "".join(before[a:b]), "".join(after[c:d])
        runs += [("same", come)] if action == "equal" else [("del", gone), ("ins", come)]
    return [run for run in runs if run[1]]


class Group(NamedTuple):
    """Independent sources, oldest first, with their mean score and its interval."""

    condition: str | None
    sources: Sequence[Source]
    helped: int
    harmed: int
    mean: float
    interval: tuple[float, float]


def _results(visit: Visit, entry: Entry) -> Values:
    view, state = visit.view, entry.state
    evidence, policy = evidence_of(view, entry), policy_in(view).review
    sources = [one for one in evidence.sources if one.deciding]
    verdict = view.entry(state.verdict_event) if state.verdict_event else None
    reports = _reports(view, entry)
    counted = {*evidence.inputs}
    by_source = Counter(source_of(one) for one, _ in reports if one.position in counted)

    def group(condition: str | None, some: Sequence[Source]) -> Group:
        scores = np.array([one.score for one in some])
        interval = betting.interval(scores, math.log(policy.threshold))
        return Group(condition, some, int(sum(scores > 0)), int(sum(scores < 0)), float(scores.mean()), interval)

    def read(some: Sequence[tuple[Entry, float]]) -> list[Values]:
        records = visit.records([one.position for one, _ in some])
        return [
            {"record": one, "score": score, "counts": one.position in counted}
            for one, (_, score) in zip(records, some, strict=True)
        ]

    return {
        "groups": [group(name, some) for name, some in _split(verdict, sources).items() if some],
        "set_aside": evidence.set_aside,
        "unnamed": by_source[""],
        "repeats": sum(times - 1 for name, times in by_source.items() if name),
        "since_verdict": [one.score for one in sources if verdict and one.first > verdict.position],
        "reports": visit.slice("reports", reports, read, FEW),
    }


def _reports(view: View, record: Entry) -> list[tuple[Entry, float]]:
    """Each with its score. Harm comes first, and then the latest."""
    wordings = {one.position for one in lineage.wordings(view.entry, record)}
    filed = view.entries(view.linked([record.claim], "outcome")[record.claim]).values()
    said = [(one, outcome.score) for one in filed for outcome in one.event.outcomes if outcome.record in wordings]
    return sorted(said, key=lambda one: (one[1] >= 0, one[0].event.self_reported, -one[0].position))


def _split(verdict: Entry | None, sources: list[Source]) -> Mapping[str | None, list[Source]]:
    """A limited record's sources, by whether they met its condition."""
    conditions = [one for one in verdict.payload.get("conditions", ()) if one.get("test")] if verdict else []
    if not conditions:
        return {None: sources}
    inside, outside = "Where " + " and ".join(one["text"] for one in conditions), "Elsewhere"
    groups: dict[str | None, list[Source]] = {inside: [], outside: []}
    for source in sources:
        groups[inside if all(holds(one["test"], source.context) for one in conditions) else outside].append(source)
    return groups
