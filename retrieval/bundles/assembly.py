"""Puts bundles together. The number of queries does not grow with the number of hits."""

from collections.abc import Mapping, Sequence
from typing import Any

from afterword.projections.records import record_fields
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.bundles.caveats import Found, find_caveats
from afterword.retrieval.bundles.parts import Bundle, Caveats, Member
from afterword.retrieval.bundles.relatives import find_relatives
from afterword.retrieval.bundles.surroundings import Surroundings
from afterword.retrieval.bundles.track_record import track_records


def bundled_fields(
    view: View, entries: Sequence[Entry], session: str | None, context: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """For `Bundled`, or for a model that extends it: each entry as a query in that session and context sees it."""
    wanted = [entry for entry in entries if not _is_plain(entry)]
    bundles = _assemble(Surroundings(view, session, wanted), wanted, context) if wanted else {}
    empty = Bundle()
    return [fields | {"bundle": bundles.get(fields["position"], empty)} for fields in record_fields(view, entries)]


def _is_plain(entry: Entry) -> bool:
    """Most hits are messages that nobody has questioned, and they cost no query."""
    state = entry.state
    return bool(state.erased) or (
        entry.kind == "message"
        and not (state.contested or state.verdict or state.last_outcome or entry.event.supersedes)
    )


def _assemble(around: Surroundings, hits: list[Entry], context: Mapping[str, Any]) -> dict[int, Bundle]:
    relatives = find_relatives(around, hits)
    members = [one for found in relatives.values() for part in found.parts.values() for one in part]
    caveats = find_caveats(around, [*hits, *members], context)
    # The other side of a conflict is a claim too, and so is a replacement: each needs its own caveats.
    named = [one for found in caveats.values() for one in (*found.contradictions, *found.replacements)]
    caveats |= find_caveats(around, [one for one in named if one.position not in caveats], context)
    shown = {one.position: one for one in (*members, *named)}
    fields = dict(zip(shown, record_fields(around.view, shown.values()), strict=True))

    def member(entry: Entry, *, with_others: bool) -> Member:
        found = caveats[entry.position]
        own = (
            caveat_fields(found) if with_others else {"conditions": found.conditions, "defeaters": found.defeaters}
        )
        return Member(**fields[entry.position], caveats=Caveats(**own))

    def caveat_fields(found: Found) -> dict[str, Any]:
        return found._asdict() | {
            "contradictions": [member(one, with_others=False) for one in found.contradictions],
            "replacements": [member(one, with_others=False) for one in found.replacements],
        }

    bundles = {}
    for position, (own, earlier) in track_records(around, hits).items():
        bundle = caveat_fields(caveats[position]) | {"track_record": own, "earlier_track_record": earlier}
        if found := relatives.get(position):
            bundle |= {name: [member(one, with_others=True) for one in part] for name, part in found.parts.items()}
            bundle |= {"more": found.more, "noted": found.noted}
        bundles[position] = Bundle(**bundle)
    return bundles
