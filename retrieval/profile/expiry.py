"""When a sentence about the present or the near future stops holding: "I'm in Rome this week"."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from afterword.retrieval.memo import by_digest
from afterword.retrieval.profile import other_languages
from afterword.retrieval.text.sentences import sentences
from afterword.retrieval.text.vocabulary import MONTH, NUMBER_WORDS, SHORT_MONTHS, WEEKDAYS

_COUNTS = {"a": 1, "an": 1, "another": 1, "a couple of": 2, "couple of": 2, "a few": 4, "few": 4} | {
    word: count for count, word in enumerate(NUMBER_WORDS)
}
_DAYS_IN = {"hour": 0, "day": 1, "night": 1, "week": 7, "fortnight": 14, "month": 31}
_SEASONS = "spring|summer|autumn|fall|winter|term|semester"
_WHEN = re.compile(
    r"\b(?:(?P<near>(?:the )?day after tomorrow|tomorrow|today|tonight|this (?:morning|afternoon|evening))"
    rf"|(?P<which>this|next|all|for the|the rest of the) (?P<unit>weekend|week|month|year|{_SEASONS})(?! of)"
    rf"|(?P<lead>on|this|next|until|till|by|is|it['’]s) (?P<weekday>{'|'.join(WEEKDAYS)})"
    r"(?! (?:morning|afternoon|evening|night|lunchtime)s)"
    rf"|(?:in|for the next|for(?= another)|for(?=[^.]*\bmore\b)|(?<=here )for) (?P<count>\d{{1,3}}|"
    rf"{'|'.join(_COUNTS)})"
    rf" (?:more )?(?P<span>{'|'.join(_DAYS_IN)})s?"
    rf"|(?:until|till|through) (?:the )?(?:end of |(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month>{MONTH})"
    r"(?: (?P<later_day>\d\d?)(?:st|nd|rd|th)?)?(?:,? (?P<year>20\d\d))?)\b",
    re.IGNORECASE | re.ASCII,
)
_CUES = ("day", "morrow", "night", "this", "week", "month", "year", "hour", "til", "through", *_SEASONS.split("|"))
_A_TIME = rf"to(?:day|night|morrow)|this|next|(?:the )?\d\w*|{'|'.join(WEEKDAYS)}|{MONTH}"
# What has happened stays true, and what recurs or begins has no end.
_LASTING = re.compile(
    r"\b(?:was|were|did|had|been|went|took|made|came|saw|met|found|bought|sold|lost|left|ran|put|told|began|won"
    r"|(?<!['’]ve )(?<!have )(?<!['’]s )(?<!\bhas )got|got \w+ed"
    r"|quit|gave|ate|broke|became|every|each|always|usually|never|since|starting|as of"
    # "From Monday" is a beginning, unlike "from home", and unless its end is named too.
    rf"|born|from (?:early |mid.?|late |the \w+ of )?(?:now|{_A_TIME})(?!.*\b(?:until|till|through)\b)"
    r"|(?:i|we|he|she|they|just|ve|have|has)(?: \w+ly)? \w{2,}[^e]ed)\b|^\w{2,}[^e]ed\b",
    re.IGNORECASE,
)
_OUTLASTS = re.compile(
    r"[,;:—，；、]|\b(?:und|aber|et|mais|y|pero|e|ma|mas|maar|и|но|and|but|so|because|as|mov\w+|start\w*|begin\w*|join\w*|retir\w+|marr\w+|quit\w*|switch\w*)\b",
    re.IGNORECASE,
)
_THIS_ONCE = re.compile(
    r"(?:['’](?:m|re|ll)|\b(?:am|are|will))\b", re.IGNORECASE
)  # a habit is in the simple present
_ANY_DAY = datetime(2000, 1, 1, tzinfo=UTC)


class Expiry(NamedTuple):
    phrase: str  # as it was written
    last_day: date
    may_recur: bool  # as "on Saturday" may

    def end(self, zone: tzinfo | None) -> datetime:
        return datetime.combine(self.last_day, time.max, zone)


@by_digest
def names_a_time(text: str) -> bool:
    """A quick test, which most texts fail."""
    lower = text.lower()
    return any(map(lower.__contains__, _CUES)) or other_languages.names_a_time(lower)


def expiry_of(sentence: str, said: datetime) -> Expiry | None:
    """None if it names no time that could pass. Of several, the latest counts."""
    if not names_a_time(sentence):
        return None
    found = [(one[0], one) for one in _WHEN.finditer(sentence)]
    if found and _LASTING.search(sentence):
        return None
    found = found or [
        (phrase, one) for phrase, english in other_languages.times_in(sentence) for one in _WHEN.finditer(english)
    ]
    habitual = () if _THIS_ONCE.search(sentence) else ("on", "is")
    try:
        ends = (
            Expiry(phrase, _last_day(one, said.date()), (one["lead"] or "").lower() in habitual)
            for phrase, one in found
        )
        return max(ends, key=lambda one: one.last_day, default=None)
    except (ValueError, OverflowError):  # the calendar ends
        return None


@by_digest
def may_end(sentence: str) -> bool:
    """Whenever it was said."""
    return expiry_of(sentence, _ANY_DAY) is not None


def has_passed(sentence: str, said: datetime, now: datetime) -> Expiry | None:
    """Days are counted in each one's own time zone."""
    expiry = expiry_of(sentence, said)
    return expiry if expiry and expiry.last_day < now.date() else None


def is_only_about_then(sentence: str) -> bool:
    """Unlike "I live in Leeds and need a plumber tomorrow", or "I move to Leeds tomorrow"."""
    # A short message is one statement, though it may be "I live in Leeds. Need a plumber tomorrow."
    return not _OUTLASTS.search(sentence) and all(may_end(one) for one in sentences(sentence) if one.count(" ") > 1)


def _last_day(match: re.Match[str], today: date) -> date:
    parts = {name: part.lower() for name, part in match.groupdict().items() if part}
    if near := parts.get("near"):
        return today + timedelta(days=("tomorrow" in near) + ("day after" in near))
    if weekday := parts.get("weekday"):
        ahead = (WEEKDAYS.index(weekday) - today.weekday()) % 7 or 7
        return today + timedelta(days=ahead + 7 * (parts["lead"] == "next"))
    if count := parts.get("count"):
        return today + timedelta(
            days=(_COUNTS[count] if count in _COUNTS else int(count)) * _DAYS_IN[parts["span"]]
        )
    if month := parts.get("month"):
        day = int(parts.get("day") or parts.get("later_day") or 31)
        year = int(parts.get("year") or today.year)
        end = date(year, SHORT_MONTHS.index(month[:3]) + 1, 1) + relativedelta(day=day)
        return end if end >= today or "year" in parts else end + relativedelta(years=1)
    unit, further = parts["unit"], int(parts["which"] == "next")
    if unit.startswith("week"):
        # Said on a Sunday, "this week" may be the one that is about to begin.
        return today + timedelta(days=(6 - today.weekday() or 7 * (unit == "week")) + 7 * further)
    if unit == "month":
        return today + relativedelta(months=further, day=31)
    if unit == "year":
        return date(today.year + further, 12, 31)
    return today + relativedelta(months=6 + 9 * further)  # a season, in either hemisphere
