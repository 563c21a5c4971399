"""What a record's page is filled with."""

import re
from difflib import SequenceMatcher
from typing import Any

from afterword.desk.graph import graph_around
from afterword.desk.listings import receipts_then
from afterword.desk.plot import plot_of
from afterword.desk.visits import Visit
from afterword.projections import lineage
from afterword.projections.records import record_of, records_of, text_of
from afterword.projections.state import Entry
from afterword.retrieval.exposure import found_wrong_at

_LATEST = 8  # of its responses, and of the recalls that showed it
_VERSIONS_EACH_WAY = 5
_LONGEST_COMPARED = 400  # words; comparing takes time by the square of it


def record(visit: Visit, record: str) -> dict[str, Any]:
    view = visit.view
    entry = view.find(record)
    versions = lineage.versions(view, entry)
    place = versions.index(entry)
    near = versions[max(place - _VERSIONS_EACH_WAY, 0) : place + _VERSIONS_EACH_WAY + 1]
    by_position = {one.position: one for one in versions}
    responses = view.linked([entry.position], "about")[entry.position]
    return {
        "record": record_of(view, entry),
        "entry": entry,
        "wrong_from": found_wrong_at(entry),
        "versions": [
            (shown, _differences(by_position.get(max(one.event.supersedes, default=0)), one))
            for one, shown in zip(near, records_of(view, near), strict=True)
        ],
        "version_count": len(versions),
        "graph": graph_around(view, entry),
        "plot": plot_of(view, entry),
        "responses": records_of(view, view.entries(reversed(responses[-_LATEST:])).values()),
        "response_count": len(responses),
        "receipts": receipts_then(visit, _LATEST, record=entry.id),
    }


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
