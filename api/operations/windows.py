"""Lining a caller's messages up with the stored turns of their session, so that each is stored once.

The caller may pass the whole conversation, a sliding window, a summary with the latest turns, or only the new ones.
A turn's key is made from its words and those before it, and so still tells a turn that has been erased.
"""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from afterword.conversations import Fields, key_after
from afterword.projections.lineage import confined_to
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write.intake import Step, is_derived, take
from afterword.projections.write.transaction import Author, Transaction

SALT = [None, None, None]  # that of `observe_messages` with no key, subject or source

_READ_BACK = 4  # stored turns, beyond as many as were given
_SURELY_OLD = 3  # messages in a row that are all known
_IN_PLACE_OF_A_REPLY = "(a reply to a turn that was erased)"
_EDITED = "It was edited away."
_ALIKE, _WORDS_COMPARED = 0.5, 200  # the share of its words that an edit leaves in place


def latest_turns(view: View, session: str, given: int) -> list[Entry]:
    """Oldest first, with those that were erased. There are enough to line up with so many that are given."""
    found = view.select(kinds=["message"], session=session, limit=given + _READ_BACK, newest_first=True)
    others = (one for one in reversed(found) if not (confined_to(one.event) or one.event.supersedes))
    return [one for one in others if not one.body or one.payload.get("speaker") != "system"]


def words_of(turn: Mapping[str, Any]) -> tuple[str | None, str]:
    return turn.get("speaker"), turn["text"].strip()


class Run(NamedTuple):
    """The places among the given turns of those that were stored last."""

    start: int = 0
    end: int = 0


def overlap(stored: Sequence[Entry], given: Sequence[Fields]) -> Run:
    """The longest run, and of two such the first."""
    old, new = [one.payload for one in stored if one.body], list(given)

    def length_before(end: int) -> int:
        count, most = 0, min(end, len(old))
        while count < most and _is_same(old[-1 - count], new[end - 1 - count], is_last=end - count == len(new)):
            count += 1
        return count

    # The longest is mostly near the end, and then none before it needs a look.
    best = Run()
    for end in range(len(new), 0, -1):
        if end < best.end - best.start:
            break
        count = length_before(end)
        if count and count >= best.end - best.start and (count == end or _may_follow_a_lead(old, new, count, end)):
            best = Run(end - count, end)
    return best


def _is_same(stored: Mapping[str, Any], given: Fields, *, is_last: bool) -> bool:
    """A client may clear an old result's text, to save room."""
    is_cleared = not is_last and given["speaker"] == stored.get("speaker") == "tool" and _call_of(given)
    return words_of(stored) == words_of(given) or bool(is_cleared and _call_of(stored) == _call_of(given))


def _call_of(turn: Mapping[str, Any]) -> object:
    return turn.get("meta", {}).get("call_id")


def _may_follow_a_lead(old: list[dict[str, Any]], new: list[Fields], count: int, end: int) -> bool:
    """As against a new exchange that happens to end as the last one did."""
    if list(map(_call_of, old[-count:])) != list(map(_call_of, new[end - count : end])):
        return False
    lead, first, last = (new[place]["speaker"] for place in (end - count - 1, end - count, -1))
    return end < len(new) or (count >= _SURELY_OLD and not (lead == "user" != first and last == "assistant"))


class Window:
    """One call's turns, within the transaction that stores them. `stored` are the session's `latest_turns`."""

    def __init__(self, tx: Transaction, author: Author, stored: list[Entry], given: list[Step]) -> None:
        self._tx, self._author, self._stored, self._steps = tx, author, stored, given
        self._given = [step.fields for step in given]
        self._live = [one for one in stored if one.body]
        latest = tx.view().select(kinds=["message"], session=self._given[0]["session"], limit=1, newest_first=True)
        self._erased = latest[0].position if any(map(_is_gone, latest)) else 0  # where that exchange ends
        self._run = self._checked(overlap(stored, self._given))

    def store_conversation(self) -> Iterator[Entry | None]:
        """Gives each turn's record, if that can be told. Keys stay as given, so any list can come again."""
        known = [self._known(place) for place in range(len(self._given))]
        old = {} if all(known) else self._old(is_a_fork=self._is_a_fork())
        return (known[n] or (old[n] if n in old else self._take(step)) for n, step in enumerate(self._steps))

    def store_turns(self, since: int) -> list[Entry]:
        """As they come, call by call. A turn that was known at the position `since` may be said again."""
        is_a_fork = not self._run.end and (self._is_a_fork() or self._is_asked_again() or self._opens_with_erased())
        old = self._old(is_a_fork=is_a_fork)
        if is_a_fork:
            self._take_back_edited()
        places = [place for place in range(len(self._given)) if place not in old]
        steps = {place: self._returned(self._steps[place]) for place in places}
        if self._live and not is_a_fork:
            steps |= self._continuing([place for place in places if place >= self._run.end], since)
        seen = (
            self._known(place) or entry
            for place, entry in old.items()
            if not self._run.start <= place < self._run.end
        )
        return list(filter(None, (*seen, *map(self._take, steps.values()))))

    def _known(self, place: int) -> Entry | None:
        step = self._steps[place] if place < len(self._steps) else None
        keys = (step.fields["key"], *step.former_keys) if step else ()
        return next(filter(None, map(self._with_key, keys)), None)

    def _with_key(self, key: str) -> Entry | None:
        return self._tx.imported(self._author, key, None)

    def _key_after_the_last(self, turn: Fields) -> str:
        return key_after(turn["session"], SALT, self._live[-1].payload, turn)

    def _checked(self, run: Run) -> Run:
        """One turn in the middle may be another "Yes". It is not if the list breaks or is known before it."""
        count = len(self._given)
        if (
            not run.end
            and self._live
            and (last := self._known(count - 1))
            and last.position == self._live[-1].position
        ):
            return Run(count - 1, count)  # a retry
        if not run.start or run.end - run.start > 1:
            return run
        breaks = self._given[run.start - 1]["speaker"] == self._given[run.start]["speaker"] == "user"
        return run if breaks or any(map(self._known, range(run.end))) else Run()

    def _old(self, *, is_a_fork: bool) -> dict[int, Entry | None]:
        """The places of the turns that need no storing, whatever their keys. Some have their records."""
        start, end = self._run
        old: dict[int, Entry | None] = dict(zip(range(start, end), self._live[start - end :], strict=False))
        said = {words_of(one.payload): one for one in self._live}
        is_summary = start > 0 and self._is_summed_up()
        for place, turn in enumerate(self._given):
            if place in old:
                continue
            # A window that has slid, and then had a turn edited or erased, begins with one that is stored already.
            if (place < start and (is_summary or words_of(turn) in said)) or (place == 0 and is_a_fork):
                old[place] = said.get(words_of(turn))
            elif self._is_erased(place):
                old[place] = None
        return old

    def _is_summed_up(self) -> bool:
        """Whether what comes before the run stands in for stored turns, and so is the application's own text."""
        start, end = self._run
        before = [one for one in self._stored if one.position < self._live[start - end].position][-1:]
        return any(not one.body or words_of(one.payload) not in map(words_of, self._given) for one in before)

    def _is_erased(self, place: int) -> bool:
        """Though the turn before it is not the one that it had. The next turn's key vouches for it too."""
        if all(one.body for one in self._stored) or self._known(place):
            return False
        following = self._known(place + 1)
        asked = self._known(place - 1) if place and following else None
        after_the_last = self._live and self._with_key(self._key_after_the_last(self._given[place]))
        return any(one and _is_gone(one) for one in (following, asked, after_the_last))

    def _is_a_fork(self) -> bool:
        """Whether it begins with turns that are stored, though not with the last of them."""
        if self._run.end or len(self._given) < 2:
            return False
        if any(map(_is_gone, self._stored)) and any(
            map(_is_gone, filter(None, map(self._known, range(len(self._given)))))
        ):
            return True
        last = self._stored[-1] if self._stored else None
        # "Cancel it?" and "Yes" are said again, if that is all and a reply was due.
        is_due = last and last.body and last.payload.get("speaker") != self._given[0]["speaker"] == "assistant"
        return bool(self._known(0) or (self._known(1) and not (is_due and len(self._given) < _SURELY_OLD)))

    def _opens_with_erased(self) -> bool:
        """With the last turn that was stored, which now has its reply."""
        speakers = [turn["speaker"] for turn in self._given[:2]]
        return bool(self._erased) and speakers[0] == "user" != speakers[-1]

    def _is_asked_again(self) -> bool:
        """The reply to it was regenerated."""
        asked = [words_of(one.payload) for one in self._live if one.payload.get("speaker") == "user"]
        return len(self._given) > 1 and words_of(self._given[0]) in asked[-1:]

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

    def _take_back_edited(self) -> None:
        """Only where the user's latest turn has given way to one like it, after the same exchange."""
        *before, new = self._given
        current = [one for one in self._live if one.is_current]
        theirs = [place for place, one in enumerate(current) if one.payload.get("speaker") == "user"]
        if len(before) < 2 or new["speaker"] != "user" or len(theirs) < 2 or self._known(len(before)):
            return
        earlier, abandoned = current[: theirs[-1]], current[theirs[-1] :]
        if [words_of(one.payload) for one in earlier[-2:]] != list(map(words_of, before[-2:])):
            return
        was, now = (
            text.casefold().split()[:_WORDS_COMPARED] for text in (abandoned[0].payload["text"], new["text"])
        )
        if SequenceMatcher(None, was, now, autojunk=False).ratio() >= _ALIKE:
            for key in filter(is_derived, (one.payload.get("key") for one in abandoned)):
                correction = {"kind": "correction", "reason": _EDITED, "key": f"{key}/rewound"}
                take(self._tx, self._author, Step(fields=correction, follows=(key,)))

    def _returned(self, step: Step) -> Step:
        """The user has gone back to a turn that they had edited away."""
        key = step.fields["key"]
        has_gone = any(not one.is_current for one in self._live) and self._tx.with_key(f"{key}/rewound")
        is_back = has_gone and (entry := self._with_key(key)) and not entry.state.erased
        return Step(fields=step.fields | {"key": f"{key}/returned"}) if is_back else step

    def _take(self, step: Step) -> Entry | None:
        """A reply arrives one call after its turn. If that was erased in between, the reply would give it away.

        Its place is kept, since the next window is recognised by it.
        """
        is_reply = step.fields["speaker"] != "user" and not step.fields["meta"].get("pasted")
        if self._erased and is_reply:
            step = step.model_copy(update={"fields": step.fields | {"text": _IN_PLACE_OF_A_REPLY, "meta": {}}})
        entry = take(self._tx, self._author, step)
        if entry and not is_reply and entry.position > self._erased:
            self._erased = 0
        return entry


def _is_gone(entry: Entry) -> bool:
    return bool(entry.state.erased) or entry.payload["text"] == _IN_PLACE_OF_A_REPLY
