"""How far the index and the night's jobs are behind the ledger."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import bindparam, func, select

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.statements import among
from afterword.ledger.times import from_micros
from afterword.projections.tables import as_of, in_scope, states
from afterword.retrieval import receipts
from afterword.retrieval.tables import vectors
from afterword.workers.doctor.examination import Examination
from afterword.workers.doctor.findings import Finding
from afterword.workers.night.bookkeeping import last_report

_LONG_WAIT = 1_000  # records to embed, which the next recall would notice
_LATEST_RECALLS = 100  # briefings and reminders name no model
_MOST_NAMED = 20
_MISSED_NIGHTS = timedelta(days=2)

_EMBEDDED = (
    select(vectors.c.model, func.max(vectors.c.last))
    .where(vectors.c.scope == bindparam("scope"))
    .group_by(vectors.c.model)
)
_BLOCKS = select(vectors.c.width, vectors.c.block).where(
    vectors.c.scope == bindparam("scope"),
    vectors.c.model == bindparam("model"),
    vectors.c.last.between(bindparam("a"), bindparam("z")),
)
_RECORDS_AFTER = select(func.count()).where(
    in_scope,
    as_of,
    states.c.position > bindparam("after"),
    among(states.c.kind + "", "kinds"),  # as an expression, because most rows match and the index would be slower
    states.c.erased.is_(None),
)
_RECORDS_BETWEEN = _RECORDS_AFTER.with_only_columns(states.c.position).where(states.c.position <= bindparam("z"))


def index_lag(exam: Examination) -> Iterator[Finding]:
    """For the model of the latest recall, or else the one that has come furthest."""
    reached: dict[str, int] = dict(exam.scope.store.vectors.run(_EMBEDDED, scope=exam.view.head.id))
    latest = receipts.listed(exam.scope, limit=_LATEST_RECALLS, newest_first=True)
    recall = next((receipt for receipt in latest if receipt.model), None)
    model = (
        recall.model if recall and recall.model in reached else max(reached, key=reached.__getitem__, default="")
    )
    after, refused = reached.get(model, 0), []
    if model.startswith(("http://", "https://")):  # only an endpoint refuses a text
        if recall and recall.model == model and not recall.pending:
            after = max(after, recall.position)
        refused = list(_without_vectors(exam, model, min(after, exam.view.position)))
    ((pending,),) = exam.view.run(_RECORDS_AFTER, after=after, kinds=list(RECORDS))
    if refused:
        yield Finding(
            check="index",
            level="warning",
            summary=f"Records that the model {model} refused, which only keywords find: {len(refused):,}.",
            advice="Reword them, or change the endpoint's limits. Each new process asks for them again.",
            records=tuple(entry.id for entry in exam.view.entries(refused[:_MOST_NAMED]).values()),
            numbers={"refused": len(refused)},
        )
    if refused and not pending:
        return
    yield Finding(
        check="index",
        level="warning" if pending >= _LONG_WAIT else "note" if pending else "ok",
        summary=f"Records not embedded yet: {pending:,}." if pending else "Every record is embedded.",
        advice="The next recall embeds them, or `afterword index` does it now." if pending else None,
        numbers={"pending": pending},
    )


def _without_vectors(exam: Examination, model: str, up_to: int) -> Iterator[int]:
    """It reads the vectors themselves, as nothing else remembers a refusal."""
    import numpy as np

    from afterword.retrieval.index import stored

    for first, last in stored.spans(1, up_to):
        span = {"scope": exam.view.head.id, "model": model, "a": first, "z": stored.end_of_span(last)}
        lacking = {
            position
            for (position,) in exam.view.run(_RECORDS_BETWEEN, after=first - 1, z=last, kinds=list(RECORDS))
        }
        for width, block in exam.scope.store.vectors.run(_BLOCKS, **span):
            row = stored.block_type(width)
            lacking -= set(np.frombuffer(block, row, len(block) // row.itemsize)["position"].tolist())
        yield from sorted(lacking)


def worker_lag(exam: Examination) -> Iterator[Finding]:
    view, night = exam.view, last_report(exam.view, described=0)
    read = min(night.position, view.position) if night else 0
    behind = view.position - read
    waited = exam.now - from_micros(view.entry(read + 1).event.recorded_at) if behind else timedelta(0)
    ran = f"The night last ran at {night.at:%Y-%m-%d %H:%M} UTC" if night else "The night has never run"
    overdue = waited > _MISSED_NIGHTS
    yield Finding(
        check="worker",
        level="warning" if overdue else "note" if behind else "ok",
        summary=f"{ran}. Events waiting for it: {behind:,}"
        + (f", for up to {waited.days} days." if overdue else "."),
        advice="Run `afterword consolidate`, or start a worker." if behind else None,
        numbers={"events_behind": behind, "hours_behind": round(waited / timedelta(hours=1), 2)},
    )
    for job in night.jobs if night else ():
        if job.error:
            yield Finding(check="worker", level="warning", summary=f"The {job.job} job failed: {job.error}")
