"""Gold sets that are kept in the ledger, where every worker can hold a candidate policy to them."""

from collections.abc import Sequence

from afterword.ledger.kinds.tuning import GoldSet
from afterword.projections.state import Entry
from afterword.projections.transaction import Author, Transaction
from afterword.projections.view import View
from afterword.workers.gold.expectations import Expected
from afterword.workers.gold.queries import GoldQuery


def keep(tx: Transaction, author: Author, name: str, queries: Sequence[GoldQuery], expected: Expected) -> Entry:
    """It links to the records that it expects, for it may quote them, and erasure follows links."""
    content = GoldSet(source=name, queries=[one.model_dump(mode="json", exclude_defaults=True) for one in queries])
    quoted = sorted({entry.position for entries in expected.values() for entry in entries if entry.body})
    return tx.append(author, content, inputs=tuple(quoted), method="gold/1")


def kept(view: View) -> list[Entry]:
    """The latest of each name. One that expected records and was erased stays until it is replaced or dropped."""
    latest = {entry.event.source: entry for entry in view.select(kinds=["gold"])}
    return [entry for entry in latest.values() if entry.event.inputs or entry.payload.get("queries")]
