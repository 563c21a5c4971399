"""Writes an episode together with the lessons and the procedure drawn from it, or binds it to those on record."""

from datetime import datetime
from typing import Any, NamedTuple

from afterword.ledger import times
from afterword.ledger.errors import Conflict, InvalidInput
from afterword.ledger.kinds.conditions import Condition
from afterword.ledger.kinds.interpretations import Attempt, Lesson, Procedure
from afterword.ledger.kinds.observations import Episode
from afterword.ledger.kinds.responses import Defeater, Feedback
from afterword.projections.lineage import has_lapsed, in_reach, line_after
from afterword.projections.outcomes import LEARNT
from afterword.projections.records import text_of, wording
from afterword.projections.scope import Scope
from afterword.projections.state import Entry
from afterword.projections.view import View, subject_key
from afterword.projections.write import commands
from afterword.projections.write.episodes import BOUNDS, CIRCUMSTANCES, SIGNALS
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval.advice_cache import Summaries, born_after
from afterword.retrieval.text.equivalence import essential_words, same_procedure, step_words
from afterword.retrieval.text.specificity import has_placeholder, is_empty

_OF_THE_PROCEDURE = ("preconditions", "postconditions", "when_not_to_use", "defeaters")

_WORDINGS = Summaries(("lesson",), lambda entry: wording(text_of(entry)))
_STEP_WORDS = Summaries(("procedure",), lambda entry: step_words(entry.payload.get("steps", ())))


class Written(NamedTuple):
    episode: Entry
    lessons: list[Entry]
    procedure: Entry | None


class _Likely(NamedTuple):
    """Up to some position, the only records whose words could match. Words never change, though statuses do."""

    up_to: int
    positions: list[int]


def learn(scope: Scope, author: Author, attempt: Attempt) -> tuple[Written, View]:
    """The search comes first, so that no writer waits for it."""
    _refuse_empty_advice(attempt)
    likely = _search(scope, attempt)
    return scope.write(lambda tx: _write(tx, author, attempt, likely))


def _search(scope: Scope, attempt: Attempt) -> _Likely:
    view, found = scope.view(), []
    if wordings := set(map(wording, attempt.lessons)):
        found += [n for n, known in _WORDINGS.of(view).items() if known in wordings]
    if attempt.steps and attempt.procedure is None:
        essential = essential_words(attempt.task or "", attempt.steps)
        found += [n for n, known in _STEP_WORDS.of(view).items() if essential <= known]
    return _Likely(view.position, found)


def _write(tx: Transaction, author: Author, attempt: Attempt, likely: _Likely) -> Written:
    """Matching happens under the write lock, and takes in all since the search, so two at once make no twins."""
    view = tx.view()
    first = tx.with_key(attempt.key, author.actor)
    if first:
        if first.state.erased:
            return Written(first, [], None)
        view = view.at(first.position - 1)  # a retry matches what the first call did, and so repeats it

    known = _candidates(view, attempt, likely, times.from_micros(first.event.recorded_at if first else times.now()))
    procedure = _known_procedure(tx, author, attempt, known)
    by_wording = {wording(text_of(one)): one for one in reversed(known) if one.kind == "lesson"}
    lessons = {text: by_wording.get(wording(text)) for text in attempt.lessons}
    related = [*attempt.related, *filter(None, (procedure, *lessons.values()))]
    content = Episode(**_given(attempt, *Episode.model_fields) | {"related": related})
    followed = (procedure.position,) if procedure else ()
    drawing = _Drawing(tx, author, attempt, commands.record(tx, author, content, inputs=followed))

    drawn = [found or drawing.lesson(number, text) for number, (text, found) in enumerate(lessons.items())]
    if procedure:
        drawing.add_to(procedure)
    elif attempt.steps:
        procedure = drawing.procedure()
    if first and tx.position > view.head.position:
        raise Conflict(f"key: {attempt.key!r:.80} was used for {first.id}, with other content")
    latest = tx.entries.get
    return Written(
        latest(drawing.episode.position),
        [latest(one.position) for one in drawn],
        latest(procedure.position) if procedure else None,
    )


class _Drawing:
    """Appends what follows from one episode. All of it rests on the episode, and falls if that is corrected."""

    def __init__(self, tx: Transaction, author: Author, attempt: Attempt, episode: Entry) -> None:
        self.tx = tx
        self.author = author
        self.attempt = attempt
        self.episode = episode
        self.stamp: dict[str, Any] = {"method": LEARNT, "evidence": (episode.position,)}

    def lesson(self, number: int, text: str) -> Entry:
        lesson = Lesson(text=text, trigger=self.attempt.task, **self._fields(f"lesson/{number}", *BOUNDS))
        return commands.record(self.tx, self.author, lesson, **self.stamp)

    def procedure(self) -> Entry:
        """It gets no outcome from this episode: nothing is confirmed by the case that it was drawn from."""
        fields = self._fields("procedure", *BOUNDS, "steps", *_OF_THE_PROCEDURE)
        return commands.record(self.tx, self.author, Procedure(text=self.attempt.task, **fields), **self.stamp)

    def add_to(self, procedure: Entry) -> None:
        """The episode is an outcome of the procedure, and any new warning in it is a defeater."""
        attempt, known = self.attempt, procedure.payload
        warnings = [
            *(text for text in attempt.defeaters if text not in known.get("defeaters", ())),
            *(f"Not to be used: {t}" for t in attempt.when_not_to_use if t not in known.get("when_not_to_use", ())),
        ]
        responses: list[Feedback | Defeater] = [
            Defeater(text=text, **self._fields(f"defeater/{number}")) for number, text in enumerate(warnings)
        ]
        if signal := SIGNALS.get(attempt.outcome):
            responses.append(Feedback.model_validate({"signal": signal, **self._fields("outcome")}))
        for response in responses:
            private = isinstance(response, Defeater) and self.episode.event.session_only
            commands.respond(self.tx, self.author, procedure, response, session_only=private, **self.stamp)

    def _fields(self, part: str, *names: str) -> dict[str, Any]:
        key = f"{self.episode.id}/{part}" if self.attempt.key else None
        return _given(self.attempt, "at", *CIRCUMSTANCES, *names) | {"key": key}


def _given(attempt: Attempt, *names: str) -> dict[str, Any]:
    return {name: getattr(attempt, name) for name in names if name in attempt.model_fields_set}


def _refuse_empty_advice(attempt: Attempt) -> None:
    task, steps = attempt.task or "", attempt.steps
    if not (steps or attempt.procedure) and (given := _given(attempt, *_OF_THE_PROCEDURE)):
        raise InvalidInput(f"{min(given)}: it describes a procedure, so give `steps` too")
    empty = [("lessons", text) for text in attempt.lessons if is_empty(text)]
    if has_placeholder(task) and is_empty(task):
        empty.append(("task", task))
    if steps and all(map(is_empty, steps)):
        empty.append(("steps", steps[0]))
    if empty:
        field, text = empty[0]
        raise InvalidInput(f"{field}: {text!r:.80} would fit anything; say what was done, and to what")


def _known_procedure(tx: Transaction, author: Author, attempt: Attempt, known: list[Entry]) -> Entry | None:
    if attempt.procedure is not None:
        named = tx.find(attempt.procedure)
        if named.kind != "procedure":
            raise InvalidInput(f"procedure: {named.id} is a {named.kind}")
        if given := _given(attempt, "preconditions", "postconditions"):
            raise InvalidInput(f"{min(given)}: revise the procedure to change them")
        return named
    candidates = [one for one in known if one.kind == "procedure"] if attempt.steps else []
    return next(
        (one for one in candidates if _is_procedure(one, attempt) and _may_vouch(author, one, attempt)), None
    )


def _may_vouch(author: Author, procedure: Entry, attempt: Attempt) -> bool:
    """A trusted outcome goes to another's procedure only if its title says nothing that the attempt did not."""
    if not author.trusted_with_outcomes or procedure.event.actor == author.actor:
        return True
    return step_words([text_of(procedure)]) <= step_words([attempt.task or "", *attempt.steps])


def _candidates(view: View, attempt: Attempt, likely: _Likely, now: datetime) -> list[Entry]:
    """Those of no other subject that the attempt's readers could see: current ones first, oldest first."""
    subjects = {None} if attempt.subject is None else {None, *view.subject_tokens(attempt.subject)}
    session = view.token("session", attempt.session) if attempt.reach == "session" and attempt.session else None
    positions = [*likely.positions, *born_after(view, likely.up_to, ("lesson", "procedure"))]
    found = [
        entry
        for entry in view.entries(sorted(n for n in positions if n <= view.position)).values()
        if _is_matchable(view, entry) and subject_key(entry) in subjects and in_reach(entry.event, session)
        if not _is_outlasted(view, entry, attempt, now)
    ]
    return sorted(found, key=lambda entry: not entry.is_current)


def _is_matchable(view: View, entry: Entry) -> bool:
    """What was superseded or found wrong can still be followed, and must not come back as a new record for that.

    What was only retired, or fell with its evidence, may be learnt afresh.
    """
    state = entry.state
    if entry.status == "withdrawn" and state.withdrawn and state.wrong:
        return view.entry(view.entry(state.withdrawn).event.about[0]).claim == entry.claim
    return entry.is_current or entry.status == "superseded"


def _is_outlasted(view: View, entry: Entry, attempt: Attempt, now: datetime) -> bool:
    """Whether advice with an end is now learnt for good, or after that end. A finding against it is never shed."""
    last = line_after(view.entry, entry)[-1]
    if last.state.wrong or last.state.ruled or last.status == "disputed" or "valid_until" not in last.payload:
        return False
    return attempt.valid_until is None or (has_lapsed(last.payload, now) and attempt.valid_until > now)


def _is_procedure(entry: Entry, attempt: Attempt) -> bool:
    known = entry.payload
    if not same_procedure(attempt.task or "", attempt.steps, known["text"], known.get("steps", ())):
        return False
    preconditions = [Condition.model_validate(one) for one in known.get("preconditions", ())]
    return all(one in preconditions for one in attempt.preconditions) and all(
        one in known.get("postconditions", ()) for one in attempt.postconditions
    )
