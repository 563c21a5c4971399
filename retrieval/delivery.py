"""The last stage of a recall or a briefing: the budget, and a receipt for what fits it."""

from typing import Any

from afterword.projections.scope import Scope
from afterword.projections.transaction import Author
from afterword.projections.view import View
from afterword.retrieval import receipts
from afterword.retrieval.prompts.packing import pack
from afterword.retrieval.request import Request
from afterword.retrieval.results import Hit, Recalled


def within_budget(hits: list[Hit], request: Request) -> list[Hit]:
    return hits if request.budget is None else pack(hits, request.budget).hits


def deliver(scope: Scope, author: Author, view: View, request: Request, hits: list[Hit], **facts: Any) -> Recalled:
    """`facts` are further fields of the receipt."""
    fitted = within_budget(hits, request)
    shown = [(hit.id, hit.score) for hit in fitted]
    left_out = len(hits) - len(fitted)
    receipt = receipts.issue(scope, author, request, shown, position=view.position, left_out=left_out, **facts)
    return Recalled(
        hits=tuple(fitted),
        receipt=receipt.id,
        query=request.query,
        at=request.at,
        position=view.position,
        budget=request.budget,
        left_out=left_out,
        pending=receipt.pending,
    )
