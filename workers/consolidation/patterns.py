"""The two jobs that write patterns: of what recurs in episodes and tools' errors, and of what is said twice."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from afterword.ledger.kinds.catalogue import INTERPRETATIONS
from afterword.ledger.kinds.interpretations import Pattern
from afterword.projections.state import Entry
from afterword.projections.view import View, subject_key
from afterword.retrieval.text.equivalence import claim_words, same_claim
from afterword.retrieval.text.sentences import quotable_sentences
from afterword.retrieval.text.specificity import is_specific
from afterword.workers.consolidation.derived import name_for
from afterword.workers.consolidation.grouping import Claim, Group, keep_patterns
from afterword.workers.consolidation.transcript import Turn, is_quotable
from afterword.workers.night.context import Job, JobContext

LEAST_SOURCES = 3

_SENTENCES_A_FIELD = 20
_HEADINGS = {"failed": "Failed: ", "root_cause": "Root cause: ", "worked": "Worked: "}
_CONTINUES = re.compile(r"(?:However|But|Then|So)\b")
_HINDSIGHT = re.compile(
    r"\b(?:should (?:not )?have|did not|didn't|could not|couldn't|was not|forgot|failed|missed|stuck|timed out)\b"
)
# A step in a story, or a plan for one occasion, says nothing once it is taken out of it.
_NARRATION = re.compile(r"^(?:This|That)\b|\b(?:I|[Ww]e) \w+ed\b|\bplan was\b|\bI will\b.*\d")
# The digit of "shelf 3" tells one thing from another, and measures nothing.
_LABEL = re.compile(r"(?<=[a-z]{3})(?<!was) \d(?=[.,]?$|, | (?:from|to|in|on|with|and)\b)")
_VALUE = re.compile(r"[\w./-]*\d(?:[\w./-]*\w)?")
# An amount or an id changes from one failure to the next. An error's code or a limit is the failure.
_CODE_OR_LIMIT = re.compile(
    r"(?:code|status|http|errno|error|port|signal)\W*\w*\d|\d ?(?:m?s|sec|min|hour|[kmg]i?b)", re.IGNORECASE
)

# The same words are another claim if they are about something else, or hold at other times.
_MUST_MATCH = ("context", "conditions", "objective", "steps", "preconditions", "rejected")


def find_patterns(night: JobContext) -> None:
    keep_patterns(night, _claims, partial(_finding, night.view), why="It recurs across sessions.")


def _claims(entry: Entry) -> list[Claim]:
    if entry.kind == "episode":
        return [claim for claim in _episode_claims(entry) if is_specific(claim.text, 2 if claim.loose else 3)]
    if entry.kind == "message" and entry.event.source and entry.payload.get("meta", {}).get("error") is True:
        return _error_claims(Turn.of(entry))
    return []


def _episode_claims(entry: Entry) -> Iterator[Claim]:
    payload = entry.payload
    fields = {name: payload.get(name, ()) for name in ("failed", "worked", "lessons")}
    fields["root_cause"] = [payload.get("root_cause", "")]
    # The account of an episode that went well is routine, however often it recurs.
    if payload.get("outcome") in ("failure", "partial") and not any(map(any, fields.values())):
        fields["account"] = [
            text for text in quotable_sentences(payload["text"]) if text not in payload.get("task", "")
        ]
    for name, texts in fields.items():
        for sentence in quotable_sentences("\n".join(texts))[:_SENTENCES_A_FIELD]:
            if _CONTINUES.match(sentence):
                continue
            if name not in ("lessons", "account"):
                yield Claim(entry, sentence, name, loose=name != "worked")
            elif _HINDSIGHT.search(sentence):
                yield Claim(entry, _LABEL.sub("", sentence), name, loose=True, literal=sentence)
            elif not _NARRATION.search(sentence):
                yield Claim(entry, sentence, name)  # advice that names another thing is other advice


def _error_claims(result: Turn) -> list[Claim]:
    fault = result.fault
    # A wrong path or an edit that does not apply is a slip, whichever client words the refusal.
    is_slip = result.file or (result.command and result.only_reads)
    if is_slip or result.never_ran or result.is_finding or not is_specific(_VALUE.sub("", fault), 2):
        return []
    called = result.program or result.tool or "A tool"
    blanked = fault if _CODE_OR_LIMIT.search(fault) else _VALUE.sub("…", fault)
    literal, text = (f"`{called}` failed with “{quote}”" for quote in (fault, blanked))
    return [Claim(result.entry, text, f"error of {called}", literal=literal)]


def _finding(view: View, group: Group) -> Pattern | None:
    entries = group.entries
    sources = {entry.event.source or entry.position for entry in entries}
    if len(sources) < LEAST_SOURCES:
        return None
    typical = group.typical
    tasks = {entry.payload.get("task") or entry.position for entry in entries}
    # Advice that recurs within one task is a plan for the next try at it.
    if typical.sort == "lessons" and (len(tasks) < LEAST_SOURCES or _is_a_record(view, typical)):
        return None
    if typical.sort == "worked" and any(_followed_what_is_wrong(view, entry) for entry in entries):
        return None

    limits = [f"Seen in {len(sources)} sessions or sources. Where it did not occur was not counted."]
    if outcomes := Counter(entry.payload.get("outcome", "unknown") for entry in entries if entry.kind == "episode"):
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        limits.append(f"Its episodes ended: {counts}. They do not show a cause.")
    if len(tasks) == 1:
        limits.append("All were attempts at one task.")
    if typical.loose and len(group.wordings) > 1:
        limits.append("The text is one episode's. The others differ in their details.")
    values_vary = not typical.loose and len({claim.literal for claim in group.claims}) > 1
    text = typical.text if values_vary else typical.literal or typical.text
    return Pattern(text=_HEADINGS.get(typical.sort, "") + text, limits=tuple(limits))


def _is_a_record(view: View, claim: Claim) -> bool:
    """Whether a lesson that its episode drew, or drew once more, says just this, whatever has become of it."""
    drawn = _drawn_by(view, claim.entry)
    return any(one.kind == "lesson" and same_claim(one.payload.get("text", ""), claim.text) for one in drawn)


def _followed_what_is_wrong(view: View, episode: Entry) -> bool:
    return any(one.kind == "procedure" and one.state.wrong for one in _drawn_by(view, episode))


def _drawn_by(view: View, episode: Entry) -> Iterable[Entry]:
    return view.entries(
        [*view.linked([episode.position], "evidence")[episode.position], *episode.event.about]
    ).values()


def group_duplicates(night: JobContext) -> None:
    """It replaces none of the interpretations that it groups."""
    keep_patterns(
        night, _interpretation_claims, _repetition, why="Several records say the same.", usable=_may_be_repeated
    )


def _may_be_repeated(entry: Entry) -> bool:
    """A group would be recalled without a member's verdict or conflict beside it."""
    contested = entry.event.contradicts or entry.state.contested
    return is_quotable(entry) and entry.status != "limited" and not contested


def _interpretation_claims(entry: Entry) -> list[Claim]:
    if entry.kind not in INTERPRETATIONS or (entry.event.method and entry.kind in ("pattern", "capsule")):
        return []
    payload = entry.payload
    fields = (payload.get(name) for name in _MUST_MATCH)
    alike = (subject_key(entry), claim_words(payload.get("trigger", "")), *fields)
    return [Claim(entry, payload["text"], name_for(entry.kind, map(_canonical, alike)))]


def _canonical(value: object) -> str:
    return repr(sorted(value.items()) if isinstance(value, dict) else value)


def _repetition(group: Group) -> Pattern | None:
    if len(group.claims) < 2:
        return None
    typical = group.typical
    return Pattern(
        text=typical.text,
        conditions=typical.entry.payload.get("conditions", ()),
        limits=(
            f"{len(group.claims)} {typical.entry.kind}s say this. Being repeated is no evidence that it holds.",
        ),
    )


DUPLICATES = Job("duplicates", 1, group_duplicates)
PATTERNS = Job("patterns", 1, find_patterns)
