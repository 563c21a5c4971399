"""What a query asks: its topic, and the people, times and sort of answer that it names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from afterword.retrieval.text.periods import Period, periods
from afterword.retrieval.text.scripts import QUESTION_MARKS
from afterword.retrieval.text.sentences import LONGEST, sentences
from afterword.retrieval.text.terms import STOP_WORDS, is_identifier, terms

_MOST_TERMS = 64
_NAME = re.compile(r"(\w[\w-]*)(?:['’]s\b)?")
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
# What the text around the question counts for, and what it does if the question cannot be read without it.
_ASIDE, _LEANT_ON = 0.3, 1.0


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_ABOUT_THE_USER = _any_of("i|me|my|the user")
_ABOUT_THE_ASSISTANT = _any_of(r"did you|you (?:\w+ed|said|told|gave|wrote|made)|the assistant")
# Someone wants help, and not a piece of general knowledge: they say so, or they give an order.
_WANTS_HELP = re.compile(
    r"\b(?:i|me|my|should|recommend\w*|suggest\w*|advice|best|good|some|ideas?|tips|please|you)\b"
    r"|^\w+ (?:an?|the|us|our|this|tonight|tomorrow)\b[^?]*$",
    re.IGNORECASE,
)
_OF_THE_PAST = _any_of(
    r"did|was|were|had(?! better)|used to|ago|originally|previous(?:ly)?|formerly|at first|back then|ever|happened"
)
_FORMERLY = _any_of("before|prior to|used? to|original(?:ly)?|previous(?:ly)?|former(?:ly)?|at first|old")
_OF_THE_PRESENT = _any_of("now(?:adays)?|current(?:ly)?|these days|still|latest|newest|at the moment|any ?more")
_RECENT = _any_of(
    r"recent(?:ly)?|lately|latest|newest|(?:leave|left) off|where (?:were|was) (?:we|i)|catch me up"
    r"|last (?:time|session|conversation|chat|thing)|(?:we|i|you) (?:last|just)|last(?=\W*$)"
)
_SIDE_OF_AN_EVENT = re.compile(r"\b(before|prior to|after|since) ([^,;?.]+)", re.IGNORECASE)
_WANTS_ALL = _any_of(
    r"how (?:many|often)|list|all|every(?:thing|one)?|each|total|count"
    r"|(?:what|which)(?: (?:kinds?|types?|sorts?) of)?(?: \w+)? (?:\w+[^\Wsiu]s|people"
    r"|children)(?<!\bdoes)(?<!\b[hw]as)"
    r" (?:do|does|did|have|has|are|were)"
)
_LEANS = re.compile(
    r"^\W*(?:and|but|also|then|(?:what|how) about)\b|\b(?:it|them|they|he|she|him|her|his|those|same|another)\b"
    r"|(?<!is )(?<!are )\bthere\b|\b(?:that|this|one)\W*$",
    re.IGNORECASE,
)
_WANTS_TIME = _any_of(
    "when (?:did|was|were|is|are|will|has|have)|how long|(?:what|which) (?:year|month|day|date|time)"
    "|how many (?:days|weeks|months|years)"
)
_WANTS_NAME = _any_of("where|which|who|name")
_WANTS_NUMBER = _any_of("how (?:many|much|long|old|often)")
_INTENTS = [
    (_any_of(r"decid\w+|decisions?|cho[os]+en?|choices?|agreed?|settled? on|go with"), ("decision",)),
    (_any_of("happened|went wrong|last time|tried"), ("episode", "capsule", "intervention", "measurement")),
    (_any_of("how (?:do|can|should|would) (?:we|i|you)|how to|steps|procedure"), ("procedure", "lesson")),
    (_any_of(r"(?:should|can|may) (?:we|i)|learn(?:ed|t)|lessons?|advice"), ("lesson", "pattern")),
    (_any_of(r"prefer\w*|favou?rite|likes?"), ("preference",)),
    (_any_of("why|caused?"), ("cause", "decision")),
]
# What is left of "what did Dana say yesterday?" once the name and the day are taken out.
_NO_TOPIC = frozenset(terms("say tell talk discuss mention happen know remember ask think up go get done remind"))
_WORKING_ON = _any_of(r"let['’]?s|work(?:ed|ing)? on|(?:pick|carry) (?:up|on)|continue|most")
_ASKS_FOR_AN_ACCOUNT = _any_of(
    r"^(?:(?:can|could) you |please )*(?:summari[sz]e|recap|list|show|give me an? (?:summary|recap|overview))"
    r"|(?:every|any)thing(?: new)?|we cover(?:ed)?"
)


class Parted(NamedTuple):
    """A query, with its names and dates set apart: they blur a vector, and are matched as fields instead."""

    asked: str
    rest: str
    names: list[str]  # the words that name a speaker, as terms
    speakers: list[list[int]]  # for each person named, in order, the speakers that it may be
    periods: list[Period]
    context: str  # a preamble, a paste or earlier turns
    context_weight: float

    @property
    def topic(self) -> str:
        """What is embedded."""
        return self.rest if self.rest == self.asked or terms(self.rest) else self.asked


class Event(NamedTuple):
    """As in "before the move"."""

    side: str
    terms: list[str]


@dataclass(frozen=True)
class Question:
    has_topic: bool
    terms: dict[str, float]  # each with what it counts for
    names: list[str]
    speakers: list[list[int]]
    about_user: bool
    periods: list[Period]
    event: Event | None
    of_the_past: bool
    looks_back: bool  # at how things were before they changed
    wants_help: bool
    wants_recent: bool
    wants_all: bool
    wants_time: bool
    wants_name: bool
    wants_number: bool
    kinds: frozenset[str]  # those that suit its intent

    @property
    def is_request(self) -> bool:
        """As against a question with one right answer."""
        return not (self.of_the_past or self.speakers or self.wants_number or self.wants_time)


def part(query: str, now: datetime, speakers_called: Callable[[str], list[int]]) -> Parted:
    names: list[str] = []
    speakers: list[list[int]] = []

    def take_name(match: re.Match[str]) -> str:
        word = match[1]
        # "Will" is a name only where a verb would have no capital.
        ordinary = word.lower() in STOP_WORDS and (word.islower() or match.start() == 0)
        called = [] if ordinary else speakers_called(word.casefold())
        if not called:
            return match[0]
        names.extend(terms(word))
        if called not in speakers:
            speakers.append(called)
        return ""

    asked, context = _focus(query.strip())
    named_periods, undated = periods(asked, now)
    rest = " ".join(_NAME.sub(take_name, undated).split())
    leans = context and (_LEANS.search(asked) or not terms(asked))
    return Parted(asked, rest, names, speakers, named_periods, context, _LEANT_ON if leans else _ASIDE)


def _focus(query: str) -> tuple[str, str]:
    """What is asked, and the text around it. People ask at the end, or else at the start."""
    blocks = _PARAGRAPH_BREAK.split(query)
    if len(blocks) == 1 and len(query) > LONGEST:
        blocks = [one.strip() for one in sentences(query) if one.strip()]
        asking = [place for place in (-1, 0) if blocks[place].endswith(tuple(QUESTION_MARKS))]
    else:
        asking = [place for place in (-1, 0) if len(blocks[place]) <= LONGEST]
    if len(blocks) == 1 or not asking:
        return query, ""
    asked = blocks.pop(asking[0])
    return asked, "\n".join(blocks)


def read_question(parted: Parted) -> Question:
    asked, rest = parted.asked, parted.rest
    own = dict.fromkeys(sorted(terms(rest) or terms(asked), key=is_identifier, reverse=True)[:_MOST_TERMS], 1.0)
    # The nearest words of the context come first. Together they never outweigh the question's own.
    around = [term for term in dict.fromkeys(reversed(terms(parted.context))) if term not in own]
    around = sorted(around, key=is_identifier, reverse=True)[: _MOST_TERMS // 2]
    weight = parted.context_weight * min(max(len(own), 2) / max(len(around), 1), 1)

    side = _SIDE_OF_AN_EVENT.search(rest)
    event = Event(side[1].lower(), terms(side[2])) if side and _OF_THE_PAST.search(asked) else None
    wants_recent = bool(_RECENT.search(asked))
    topic = rest
    if parted.periods or event or wants_recent:
        topic = rest.replace(side[0], "") if side else rest
        for cue in (_RECENT, _WORKING_ON, _ASKS_FOR_AN_ACCOUNT):
            topic = cue.sub("", topic)
    return Question(
        has_topic=not _NO_TOPIC.issuperset(terms(topic)),
        terms=own | dict.fromkeys(around, weight),
        names=parted.names,
        speakers=parted.speakers,
        about_user=bool(_ABOUT_THE_USER.search(asked)) and not _ABOUT_THE_ASSISTANT.search(asked),
        periods=parted.periods,
        event=event,
        of_the_past=bool(_OF_THE_PAST.search(asked)) and not _OF_THE_PRESENT.search(asked),
        looks_back=bool(_OF_THE_PAST.search(asked) and _FORMERLY.search(asked)),
        wants_help=bool(_WANTS_HELP.search(asked)),
        wants_recent=wants_recent,
        wants_all=bool(_WANTS_ALL.search(asked)),
        wants_time=bool(_WANTS_TIME.search(asked)),
        wants_name=bool(_WANTS_NAME.search(asked)),
        wants_number=bool(_WANTS_NUMBER.search(asked)),
        kinds=frozenset(kind for cue, kinds in _INTENTS if cue.search(asked) for kind in kinds),
    )
