"""The records that an embedding endpoint would not take. Nothing remembers that, but for the gap it leaves."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import bindparam, select

from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.statements import among
from afterword.projections.tables import as_of, in_scope, states
from afterword.retrieval.index import stored
from afterword.retrieval.tables import vectors
from afterword.workers.doctor.examination import Examination
from afterword.workers.doctor.findings import Finding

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
