"""What a model should know before a reply: the rules, the profile and what bears on the turn, within a budget."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from afterword.ledger import limits
from afterword.projections.scope import Scope
from afterword.projections.view import View
from afterword.projections.write.intake import is_derived
from afterword.projections.write.transaction import Author
from afterword.retrieval import receipts
from afterword.retrieval.briefing import rule_hits
from afterword.retrieval.candidates import Candidates, Unit
from afterword.retrieval.embedding.selection import notice_of
from afterword.retrieval.erasure import names_any
from afterword.retrieval.index import recent
from afterword.retrieval.index.column import Scores
from afterword.retrieval.index.index import Index
from afterword.retrieval.policy import Policy
from afterword.retrieval.profile.listing import with_profile
from afterword.retrieval.profile.person import PROMPTED, Person
from afterword.retrieval.profile.topics import HARMFUL, LASTING
from afterword.retrieval.prompts.layout import Item, Layout
from afterword.retrieval.prompts.lines import Moment
from afterword.retrieval.ranking.changes import later_statements
from afterword.retrieval.ranking.hits import hits_of
from afterword.retrieval.ranking.pipeline import Ranking, meanwhile, parted_query, rank, vector_of
from afterword.retrieval.ranking.question import Question, read_question
from afterword.retrieval.receipt_model import Arrangement, Receipt, runs_of
from afterword.retrieval.results import Hit, Prepared, Request
from afterword.retrieval.withholding import NoTrial, Withholding

# Of the room that the rules leave, the profile takes this much before anything is asked of it.
_FOR_THE_HARMFUL, _FOR_THE_LASTING = 0.4, 0.17
_SMALL = 400  # tokens. A prompt that is still smaller takes their slightest statements too
_A_LINE = 32  # tokens, for a statement of middling length
_FOR_EACH_HIT, _FOR_AN_EXCERPT = 150, 36  # tokens of the budget
_FEWEST_HITS, _MOST_HITS = 8, 60
_OF_A_TOKEN = 2  # characters of a quote, once its markup is paid for
_MISSES = 3  # in a row, after which the room is taken to be full


class Turn(NamedTuple):
    """The latest turn, which another core may be embedding."""

    request: Request
    embedded: Callable[[], object]  # waits for that
    member: str | None  # the name of whoever typed it


class Arranged(NamedTuple):
    request: Request
    held: list[int]  # those of the caller's own messages that the view has
    ranking: Ranking
    layout: Layout
    shown: list[Hit]
    offer: Candidates
    left_out: set[str]  # for want of room
    rules_left_out: int


def begin(index: Index, view: View, request: Request, name: object) -> Turn:
    """Only the model runs on another thread, as two that both run Python take longer than one.

    The index need not have caught up: the vectors are only kept, for when the ranking asks for them.
    """
    embed, member = _embedder(index, view, request), name if isinstance(name, str) else None
    if not (embed and request.query.strip()):
        return Turn(request, lambda: None, member)
    return Turn(request, meanwhile(partial(vector_of, embed, parted_query(index, view, request))), member)


def _embedder(index: Index, view: View, request: Request) -> Callable[[list[str]], Scores] | None:
    session = view.position and request.session and view.token("session", request.session)
    return partial(recent.embed_turn, index.model, session) if session else None


def _hits_wanted(question: Question, budget: int) -> int:
    """A question on the past takes many short excerpts to answer. A request leaves room for the profile."""
    each = _FOR_EACH_HIT if question.is_request and not question.wants_all else _FOR_AN_EXCERPT
    return min(max(budget // each, _FEWEST_HITS), _MOST_HITS)


def keep_up(index: Index, request: Request, held: Sequence[int]) -> None:
    """Does beforehand what the next call would: embeds what has been stored, and takes it into the profile."""
    person = Person(index, index.catch_up(), request, without=held)
    person.later(_standing(person, request), among=PROMPTED)


def _standing(person: Person, request: Request) -> list[int]:
    return person.weightiest(PROMPTED)[: max(request.budget or limits.COUNT, _SMALL * 2) // _A_LINE]


def prepare(
    scope: Scope, author: Author, index: Index, view: View, turn: Turn, held: Sequence[int], citations: bool
) -> Prepared:
    """`held` are the caller's own messages, of which the latest may be newer than the view."""
    # Nothing but those has come since the view, so this is no look into the past.
    trial = Withholding(scope, author, view.at(view.head.position), turn.request.session, turn.request.context)
    made = _arrange(index, view, turn, held, citations, trial)
    request, ranking, layout, shown = made.request, made.ranking, made.layout, made.shown
    items, erased = layout.items.values(), index.snapshot.contents.subjects_erased_lately()
    facts: dict[str, Any] = {
        "position": view.position,
        "left_out": len(made.left_out),
        "rules_left_out": made.rules_left_out,
        "more": ranking.more,
        "pending": ranking.pending,
    }
    receipt = receipts.issue(
        scope,
        author,
        request,
        [(hit.id, hit.score) for hit in shown],
        wordless=bool(erased) and names_any(view, request, erased),
        later={item.record.id: item.later for item in items},
        prepared={
            "parts": [item.part for item in items],
            "spans": [item.spans for item in items],
            "links": [item.links for item in items],
            "held": runs_of(held),
            "citations": citations,
            "compact": True,
        },
        policy=ranking.policy_version,
        model=index.model.name,
        withheld=trial.withheld,
        bundled=[one.position for hit in shown for one in (*hit.bundle.replacements, *hit.bundle.contradictions)],
        **facts,
    )
    return Prepared(
        hits=tuple(shown),
        text=layout.text(made.rules_left_out, len(made.left_out) + ranking.more),
        notice=notice_of(scope, index.model),
        receipt=receipt.id,
        **{name: getattr(request, name) for name in ("query", "at", "session", "budget")},
        **facts,
    )


def prepare_again(
    index: Index, view: View, receipt: Receipt, arranged: Arrangement, policy: Policy | None = None
) -> Arranged:
    """What that call would have shown under the policy, with no trial. It writes nothing."""
    held = [position for position in arranged.held_positions if position <= view.position]
    turns = (one.payload for one in view.streamed(reversed(held)))
    name = next((one.get("meta", {}).get("name") for one in turns if one.get("speaker") == "user"), None)
    turn = begin(index, then := view.at(receipt.position), receipt, name)
    return _arrange(index, then, turn, held, arranged.citations, NoTrial(), policy)


def _arrange(
    index: Index,
    view: View,
    turn: Turn,
    held: Sequence[int],
    citations: bool,
    trial: Withholding,
    policy: Policy | None = None,
) -> Arranged:
    """The rules and the profile are laid out while the turn is embedded."""
    held = [position for position in held if position <= view.position]
    question = read_question(parted := parted_query(index, view, turn.request))
    request = turn.request.model_copy(update={"k": _hits_wanted(question, turn.request.budget or 0)})
    budget, layout = (
        request.budget or limits.COUNT,
        Layout(Moment(request.at, request.session), citations, request.budget),
    )
    rules = sorted(rule_hits(view, request), key=lambda rule: is_derived(rule.key))  # imported ones give way first
    rules_left_out = sum(not layout.take([Item(rule, "rule")]) for rule in rules)
    if not rules_left_out:
        layout.keep_no_room_for_rules()

    person = Person(index, view, request, without=held, member=turn.member)
    in_force = [rule for rule in rules if rule.id in layout.items]
    offer = Candidates(person, request, held, trial, in_force)
    for unit in filter(None, map(offer.rule, in_force)):
        layout.take(unit.items)
    standing, weights, room = _standing(person, request), person.table["weight"], 1 - layout.used / budget
    offer.read_standing(standing)
    harmful = [row for row in standing if weights[row] >= HARMFUL]
    lasting = [row for row in standing if weights[row] >= LASTING]
    _fill(layout, map(offer.statement, harmful), layout.used / budget + room * _FOR_THE_HARMFUL, at_least=1)
    _fill(layout, map(offer.statement, lasting), layout.used / budget + room * _FOR_THE_LASTING)

    turn.embedded()
    embed = _embedder(index, view, request)
    ranking = rank(index, view, request, policy, without=held, embed=embed, read=(parted, question))
    hits = with_profile(index, view, request, hits_of(view, request, ranking), held)
    if (event := ranking.event) and person.current[event] and all(hit.position != event for hit in hits):
        later = later_statements(index, view, [event], request.session)
        hits[:0] = offer.reader.hits([offer.reader.entry(event)], "the event that the turn names", later)
    hits = trial.filter(hits)
    bearing = []
    if ranking.vector is not None:
        bearing = person.bearing_on(ranking.vector, ranking.candidates.positions, question.wants_all)
    if (named := person.latest_naming(request.query, 0)) is not None:
        bearing.insert(1, named)
    offer.read_bearing(bearing, hits, ranking.vector)
    found = (offer.hit(hit, n, layout.room * _OF_A_TOKEN // (len(hits) - n)) for n, hit in enumerate(hits))
    both = chain.from_iterable(zip_longest(found, map(offer.statement, bearing)))
    if _fill(layout, both) and _fill(layout, map(offer.statement, lasting)):
        _fill(layout, map(offer.statement, standing), _SMALL / budget)

    wanted = ({hit.id for hit in hits} - offer.passed_over.keys()) | {rule.id for rule in rules}
    wanted |= {unit.items[-1].record.id for unit in filter(None, map(offer.statement, harmful))}
    left_out = wanted - layout.items.keys()
    by_id = {hit.id: hit for hit in (*hits, *rules)}
    shown = [by_id.get(one.record.id) or offer.reader.known[one.record.position] for one in layout.items.values()]
    return Arranged(request, held, ranking, layout, shown, offer, left_out, rules_left_out)


def _fill(layout: Layout, units: Iterable[Unit | None], share: float = 1, at_least: int = 0) -> bool:
    """Whether there was room to go through them all. The last few tokens are not worth the search."""
    budget, misses = layout.budget or limits.COUNT, 0
    full = budget * min(share, 1) - min(max(budget // 50, _A_LINE // 2), _A_LINE)
    if layout.used > full and not at_least:
        return False
    for number, unit in enumerate(filter(None, units)):
        if layout.take(unit.items, 1 if number < at_least else min(share, 1)):
            misses = 0
            for extra in unit.extras:
                layout.take(extra)
        else:
            misses += 1
        if misses == _MISSES or layout.used > full:
            return False
    return True
