"""Lining a caller's messages up with the stored turns of their session, so that each is stored once.

The caller may pass the whole conversation, a sliding window, a summary with the latest turns, or only the new ones.
A turn's key is made from its words and those before it, and so still tells a turn that has been erased. Where it is
not plain that a turn is old, it is stored.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from afterword.conversations import Fields, key_after
from afterword.ledger.times import now, parse_time, to_micros
from afterword.projections.lineage import confined_to
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write.intake import Step, take
from afterword.projections.write.transaction import Author, Transaction

SALT = [None, None, None]  # that of `observe_messages` with no key, subject or source

_READ_BACK = 4  # stored turns, beyond as many as were given
_SURELY_OLD = 3  # messages in a row that are all known
_TELLING = 3  # words of the user's. Fewer, such as "yes please", are often said again
_UNIQUE_ID = 12  # characters. Some endpoints number each reply's calls from "call_0"
_A_RETRY = 3_600 * 10**6  # an hour
_IN_PLACE_OF_A_REPLY = "(a reply to a turn that was erased)"


def latest_turns(view: View, session: str, given: int) -> list[Entry]:
    """Oldest first, with those that were erased. There are enough to line up with so many that are given."""
    found = view.select(kinds=["message"], session=session, limit=given + _READ_BACK, newest_first=True)
    others = (one for one in reversed(found) if not (confined_to(one.event) or one.event.supersedes))
    return [one for one in others if not one.body or one.payload.get("speaker") != "system"]


def _identity(turn: Mapping[str, Any]) -> tuple[str | None, str, str, str]:
    return turn.get("speaker"), str(turn.get("meta", {}).get("name")), turn["text"].strip(), _call_of(turn)


class Run(NamedTuple):
    """The places among the given turns of those that were stored last."""

    start: int = 0
    end: int = 0


def overlap(stored: Sequence[Entry], given: Sequence[Fields]) -> Run:
    """The longest run, and of two such the first. One that does not open the list may be a coincidence."""
    old, best = [one.payload for one in stored if one.body], Run()
    for end in range(len(given), 0, -1):
        if end < best.end - best.start:
            break
        count = 0
        while count < min(end, len(old)) and _is_same(old[-1 - count], given[end - 1 - count]):
            count += 1
        if count and (count == end or count >= best.end - best.start):
            best = Run(end - count, end)
    return best


def said_again(stored: Sequence[Entry], given: Sequence[Fields]) -> int:
    """How many of the last turns are new, though the stored ones end just as they do.

    A retry comes at once. Hours later it is another "I took my tablets", unless it ends a whole conversation.
    """
    theirs = [place for place, turn in enumerate(given) if turn["speaker"] == "user"]
    if len(given) - 1 not in theirs or overlap(stored, given).end < len(given) or not stored[-1].body:
        return 0
    at, last = given[-1].get("at"), stored[-1].event
    waited = to_micros(parse_time(at)) - last.at if at else now() - last.recorded_at
    start = theirs[-2] + 1 if len(theirs) > 1 else 0
    return len(given) - start if waited > _A_RETRY and overlap(stored, given[:start]) == Run(0, start) else 0


def _is_same(stored: Mapping[str, Any], given: Fields) -> bool:
    """A client may clear an old result's text, to save room."""
    call = _call_of(given)
    is_its_result = len(call) >= _UNIQUE_ID and given["speaker"] == stored.get("speaker") == "tool"
    return (is_its_result and _call_of(stored) == call) or _identity(stored) == _identity(given)


def _call_of(turn: Mapping[str, Any]) -> str:
    return str(turn.get("meta", {}).get("call_id", ""))


def _is_telling(turn: Fields) -> bool:
    """Whether it is unlikely to come twice."""
    is_said = turn["speaker"] == "user" and len(turn["text"].split(maxsplit=_TELLING)) >= _TELLING
    return is_said or len(_call_of(turn)) >= _UNIQUE_ID


def _is_gone(entry: Entry) -> bool:
    return bool(entry.state.erased) or entry.payload["text"] == _IN_PLACE_OF_A_REPLY


class Window:
    """One call's turns, within the transaction that stores them. `stored` are the session's `latest_turns`."""

    def __init__(self, tx: Transaction, author: Author, stored: list[Entry], given: list[Step]) -> None:
        self._tx, self._author, self._stored, self._steps = tx, author, stored, given
        self._given = [step.fields for step in given]
        self._live = [one for one in stored if one.body]
        self._after_a_gap = {after.position for one, after in pairwise(stored) if _is_gone(one)}
        self._has_gaps = any(map(_is_gone, stored))
        self._known = cache(self._find)
        latest = tx.view().select(kinds=["message"], session=self._given[0]["session"], limit=1, newest_first=True)
        self._erased = latest[0].position if any(map(_is_gone, latest)) else 0  # where that exchange ends
        self._run = self._checked(overlap(stored, self._given))

    def store_conversation(self) -> Iterator[Entry | None]:
        """Gives each turn's record, if that can be told. Keys stay as given, so that any list can come again."""
        places = range(len(self._given))
        if self._is_the_reply():
            return map(self._take, self._continuing(list(places), self._tx.position).values())
        known = list(map(self._known, places))
        old = {} if all(known) else self._old(is_a_fork=self._is_a_fork())
        if not (old or any(known) or self._awaits_a_reply()):
            self._erased = 0
        return (known[n] or (old[n] if n in old else self._take(step)) for n, step in enumerate(self._steps))

    def store_turns(self, since: int) -> list[Entry]:
        """As they come, call by call. A turn that was known at the position `since` may be said again."""
        if again := said_again(self._stored, self._given):
            steps = self._continuing(list(range(len(self._given)))[-again:], since)
            return list(filter(None, map(self._take, steps.values())))
        start, end = self._run
        is_a_fork = not end and (self._is_a_fork() or self._is_asked_again() or self._opens_with_erased())
        old = self._old(is_a_fork=is_a_fork)
        seen = [self._known(place) or entry for place, entry in old.items() if not start <= place < end]
        steps = {place: step for place, step in enumerate(self._steps) if place not in old}
        if self._live and not is_a_fork:
            steps |= self._continuing([place for place in steps if place >= end], since)
        return list(filter(None, (*seen, *map(self._take, steps.values()))))

    def _find(self, place: int) -> Entry | None:
        step = self._steps[place] if place < len(self._steps) else None
        keys = (step.fields["key"], *step.former_keys) if step else ()
        return next(filter(None, map(self._with_key, keys)), None)

    def _with_key(self, key: str) -> Entry | None:
        return self._tx.imported(self._author, key, None)

    def _key_after_the_last(self, turn: Fields) -> str:
        return key_after(turn["session"], SALT, self._live[-1].payload, turn)

    def _checked(self, run: Run) -> Run:
        """A new exchange may end as the last one did, with "Sure?" and "Yes"."""
        if not run.start or self._is_sure(run):
            return run
        if (first := self._known(run.start)) and first.position == self._live[run.start - run.end].position:
            return run
        return run if self._known(0) else Run()

    def _is_sure(self, run: Run) -> bool:
        """It holds a telling turn, and is either followed by what is new or is the whole of a retry."""
        is_a_retry = run.end - run.start >= _SURELY_OLD and self._given[-1]["speaker"] != "assistant"
        return (run.end < len(self._given) or is_a_retry) and any(map(_is_telling, self._given[slice(*run)]))

    def _old(self, *, is_a_fork: bool) -> dict[int, Entry | None]:
        """The places of the turns that need no storing, whatever their keys. Some have their records."""
        start, end = self._run
        old: dict[int, Entry | None] = dict(zip(range(start, end), self._live[start - end :], strict=False))
        said = {_identity(one.payload): one for one in self._live}
        before = [one for one in self._stored if start and one.position < self._live[start - end].position]
        gaps = takewhile(_is_gone, reversed(before))  # each stands for one of the turns that lead up to the run
        old |= {place: None for place, _ in zip(reversed(range(start)), gaps, strict=False)}
        lead = [n for n in range(start) if n not in old and _identity(self._given[n]) not in said]
        summary = self._summary([place for place in lead if not self._known(place)], before)
        for place, turn in enumerate(self._given):
            if place in old:
                continue
            # A window that has slid, and then had a turn edited or erased, begins with one that is stored already.
            if (place < start and _identity(turn) in said) or (place == 0 and is_a_fork):
                old[place] = said.get(_identity(turn))
            elif place in summary or self._is_erased(place):
                old[place] = None
        return old

    def _summary(self, lead: list[int], before: list[Entry]) -> list[int]:
        """The one new place before the run, if it is the application's stand-in for stored turns."""
        lead = [place for place in lead if not self._is_erased(place)]
        if len(lead) != 1:
            return []
        is_sure = self._is_sure(self._run) or any(map(_is_gone, before[-1:]))
        given = set(map(_identity, self._given))
        is_left_out = any(
            _is_gone(one) or _identity(one.payload) not in given for one in before[-len(self._given) :]
        )
        return lead if is_sure and is_left_out else []

    def _is_erased(self, place: int) -> bool:
        """Though the turn before it is not the one that it had. The next turn's key vouches for it too."""
        if not self._has_gaps or self._known(place):
            return False
        if (following := self._known(place + 1)) and following.position in self._after_a_gap:
            return True
        after_the_last = self._live and self._with_key(self._key_after_the_last(self._given[place]))
        return any(one and _is_gone(one) for one in (following, after_the_last))

    def _is_a_fork(self) -> bool:
        """Whether it begins with turns that are stored, though not with the last of them."""
        if self._run.end or len(self._given) < 2:
            return False
        if self._has_gaps and any(map(_is_gone, filter(None, map(self._known, range(len(self._given)))))):
            return True
        # "Cancel it?" and "Yes" are said again, if that is all and a reply was due.
        is_said_again = len(self._given) < _SURELY_OLD and self._opens_with_the_reply()
        return bool(self._known(0) or (self._known(1) and not is_said_again))

    def _opens_with_the_reply(self) -> bool:
        is_due = any(one.body and one.payload.get("speaker") != "assistant" for one in self._stored[-1:])
        return is_due and self._given[0]["speaker"] == "assistant"

    def _is_the_reply(self) -> bool:
        """And nothing else. It may be in the words of an earlier one."""
        return (
            not self._run.end
            and self._opens_with_the_reply()
            and all(one["speaker"] != "user" for one in self._given)
        )

    def _awaits_a_reply(self) -> bool:
        """Whether the erased turn at the end was the user's, to judge by the one before it."""
        *before, last = self._stored[-2:]
        return not last.body and all(one.payload.get("speaker") == "assistant" for one in before)

    def _opens_with_erased(self) -> bool:
        """With the last turn that was stored, which now has its reply. It is a guess, for where no key can tell."""
        gone = len(list(takewhile(_is_gone, reversed(self._stored))))
        is_answered = not gone % 2 and any(one.payload.get("speaker") == "assistant" for one in self._live[-1:])
        if is_answered or (gone == 1 and self._stored[-1].event.key):
            return False
        speakers = [turn["speaker"] for turn in self._given[:2]]
        return bool(self._erased) and speakers[0] == "user" != speakers[-1]

    def _is_asked_again(self) -> bool:
        """The reply to it was regenerated."""
        asked = [_identity(one.payload) for one in self._live if one.payload.get("speaker") == "user"]
        return len(self._given) > 1 and _identity(self._given[0]) in asked[-1:]

    def _continuing(self, places: list[int], since: int) -> dict[int, Step]:
        """The new turns, keyed as following on from the last that was stored."""
        turns = {place: self._given[place] for place in places}
        if 0 in turns and not ((earlier := self._known(0)) and earlier.state.erased):
            turns[0] = turns[0] | {"key": self._key_after_the_last(turns[0])}
        taken = [self._with_key(turn["key"]) for turn in turns.values()]
        is_old = len(taken) >= _SURELY_OLD and all(taken[:_SURELY_OLD])
        for (place, turn), entry in zip(turns.items(), taken, strict=True):
            # "Continue?" and "Yes" can come twice, and the second time is new.
            if not is_old and entry and entry.position <= since and not _is_gone(entry):
                turns[place] = turn | {"key": f"{turn['key']}@{self._live[-1].position}"}
        return {place: Step(fields=turn) for place, turn in turns.items()}

    def _take(self, step: Step) -> Entry | None:
        """A reply arrives one call after its turn. If that was erased in between, the reply would give it away.

        Its place is kept, since the next window is recognised by it.
        """
        is_reply = step.fields["speaker"] != "user"
        if self._erased and is_reply:
            step = step.model_copy(update={"fields": step.fields | {"text": _IN_PLACE_OF_A_REPLY, "meta": {}}})
        entry = take(self._tx, self._author, step)
        if entry and not is_reply and entry.position > self._erased:
            self._erased = 0
        return entry
