"""Reads the periods that a text speaks of: "on 3 May 2023", "in June", "two weeks ago"."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from afterword.retrieval.text.vocabulary import MONTH, NUMBER_WORDS, SHORT_MONTHS, WEEKDAYS


class Period(NamedTuple):
    start: datetime
    end: datetime
    yearly: bool = False  # no year was named, so the same days of earlier years may be meant


_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = {"a": 1, "an": 1, "couple": 2, "few": 3, "several": 4} | {
    word: count for count, word in enumerate(NUMBER_WORDS) if count
}
_DAYS_IN = {"day": 1, "night": 1, "weekend": 7, "week": 7, "fortnight": 14, "month": 30, "year": 365}
_LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)

_MONTH = rf"(?P<month>{MONTH})\b\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})(?: of)?"
_UNIT = rf"(?P<unit>{'|'.join(_DAYS_IN)})s?"
_DURING = r"(?:in|during|of|since|early|late|mid|last|this|by|before|after|until|throughout)[ -]"
_MEASURES = r"ms|(?:milli)?seconds|[kmg]i?b|b(?:yte|it)s|px|tokens|rows|lines|requests|steps|times"
_SIDE = re.compile(r"\b(before|prior to|until|after|since)(?: the)?\b", re.IGNORECASE)
_SIDE_AT_THE_END = re.compile(rf"{_SIDE.pattern} $", re.IGNORECASE)
# After these, "from March to May" gives an old and a new value.
_MOVES = re.compile(
    r"\b(?:mov|chang|shift|switch|push|put|bring|brought|postpon|delay|reschedul|slip|rais|lower|bump|up[gd]|migrat)\w*",
    re.I,
)
# A date joined to a word, as in INC-2031-03-04 or 2031-03-04.log.
_DATED_NAME = re.compile(
    r"(?<![\w./-])(?=[\w./-]*\d{4}-\d\d-\d\d)(?=[a-z]|[\w./-]*[-_./][a-z])([\w./-]+)", re.IGNORECASE | re.ASCII
)


def periods(text: str, now: datetime) -> tuple[list[Period], str]:
    """The periods named in `text`, and the rest of the text. Days begin at midnight in the zone of `now`."""
    found: list[Period] = []
    if not _ANY_CUE.search(text):
        return found, text
    pieces = _DATED_NAME.split(text)  # every second one is a name, and is left alone
    for place in range(0, len(pieces), 2):
        with suppress(ValueError, OverflowError):  # the calendar ends
            pieces[place] = _stretch().sub(partial(_take_stretch, found, now), pieces[place])
    for (pattern, read), place in product(_forms(), range(0, len(pieces), 2)):
        for match in pattern.finditer(pieces[place]):
            parts = {name: part.lower() for name, part in match.groupdict().items() if part}
            with suppress(ValueError, OverflowError):  # "31 February" is only words
                side = _SIDE.match(match[0]) or _SIDE_AT_THE_END.search(match.string[: match.start()][-20:])
                period = read(parts, now if read is _hours else _midnight(now))
                if period.yearly and match[0].lower().startswith("last") and period.end > now:
                    period = _a_year_before(period)  # "last June", said in June
                found.append(beside(period, side[1].lower(), now) if side else period)
        # What a precise form has read, a vaguer one must not read again.
        pieces[place] = pattern.sub(" ", pieces[place])
    return found, "".join(pieces)


def _take_stretch(found: list[Period], now: datetime, match: re.Match[str]) -> str:
    """From the start of one period to the end of another, as in "between 1 June and 10 June"."""
    first, last = (_one_period(match[name], now) for name in ("first", "last"))
    if not (first and last) or (match["to"] and _MOVES.search(match.string, 0, match.start())):
        return match[0]
    # One that names no year takes it from the other.
    if last.yearly:
        last = _one_period(match["last"], first.start + relativedelta(years=1, days=-1)) or last
    elif first.yearly:
        first = (
            _one_period(match["first"], last.start if match["before"] else last.end - timedelta(days=1)) or first
        )
    end = last.start if match["before"] else last.end
    if (start := first.end if match["after"] else first.start) >= end:
        return match[0]
    found.append(Period(start, end, first.yearly and last.yearly))
    return " "


def _one_period(date: str, now: datetime) -> Period | None:
    date = re.sub(r"(?i) (?:in|of)(?= \d{4})", "", date)
    return next((one for lead in ("on", "in") for one in periods(f"{lead} {date}", now)[0]), None)


def _a_year_before(period: Period) -> Period:
    return Period(period.start - relativedelta(years=1), period.end - relativedelta(years=1))


def beside(period: Period, side: str, now: datetime) -> Period:
    """The time before, until, after or since a period."""
    if side in ("after", "since"):
        start = period.end if side == "after" else period.start
        return Period(start, max(now, start + timedelta(days=1)))
    return Period(_LONG_AGO, period.end if side == "until" else period.start)


def _midnight(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0)


def _hours(parts: dict[str, str], now: datetime) -> Period:
    unit = timedelta(hours=1) if parts["unit"] == "hour" else timedelta(minutes=1)
    then = now - unit * _count(parts)
    return (
        Period(then - unit, min(then + unit, now)) if "ago" in parts else Period(then, now + timedelta(minutes=1))
    )


def _calendar(parts: dict[str, str], today: datetime) -> Period:
    day, season = parts.get("day"), parts.get("season")
    if season:
        month, length = _SEASONS[season], relativedelta(months=3)
    elif name := parts.get("month"):
        month = int(name) if name.isdigit() else SHORT_MONTHS.index(name[:3]) + 1
        length = relativedelta(days=1) if day else relativedelta(months=1)
    else:
        month, length = 1, relativedelta(years=1)
    start = datetime(int(parts.get("year") or today.year), month, int(day or 1), tzinfo=today.tzinfo)
    if start > today and not parts.get("year"):
        start -= relativedelta(years=1)
    return Period(start, start + length, yearly="year" not in parts)


def _ago(parts: dict[str, str], today: datetime) -> Period:
    unit = _DAYS_IN[parts["unit"]]
    then = today - timedelta(days=unit * _count(parts))
    slack = timedelta(days=unit // 2)
    return Period(then - slack, then + slack + timedelta(days=1))


def _lately(parts: dict[str, str], today: datetime) -> Period:
    return Period(today - timedelta(days=_DAYS_IN[parts["unit"]] * _count(parts)), today + timedelta(days=1))


def _last_or_this(parts: dict[str, str], today: datetime) -> Period:
    unit = parts["unit"]
    if unit == "year":
        start, length = today.replace(month=1, day=1), relativedelta(years=1)
    elif unit == "month":
        start, length = today.replace(day=1), relativedelta(months=1)
    elif unit in ("week", "weekend"):
        start, length = today - timedelta(days=today.weekday()), relativedelta(weeks=1)
    elif unit == "fortnight":
        return _lately(parts, today)
    else:
        start, length = today, relativedelta(days=1)
    if parts["which"] != "this":
        start -= length
    return Period(start + timedelta(days=5 if unit == "weekend" else 0), start + length)


def _named_day(parts: dict[str, str], today: datetime) -> Period:
    name = parts["name"]
    if name in WEEKDAYS:
        back = (today.weekday() - WEEKDAYS.index(name)) % 7 or 7
    else:
        back = ("yesterday" in name) + ("before" in name)
    return Period(today - timedelta(days=back), today - timedelta(days=back - 1))


def _count(parts: dict[str, str]) -> int:
    count = parts.get("count") or "1"
    return _COUNTS.get(count) or int(count)


_Read = Callable[[dict[str, str], datetime], Period]


@cache
def _forms() -> list[tuple[re.Pattern[str], _Read]]:
    """Compiled only when a text may name a period, as that takes longer than a recall."""
    forms: list[tuple[str, _Read]] = [
        (rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)(?:t[\d:]+z?)?", _calendar),
        (rf"{_DAY} (?:of )?{_MONTH},? ?{_YEAR}", _calendar),
        (rf"{_MONTH} {_DAY}(?:, ?| ){_YEAR}", _calendar),
        (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
        (rf"(?P<season>{'|'.join(_SEASONS)}),? (?:of )?{_YEAR}", _calendar),
        # "may" and "march" are verbs too, so a month with no year needs a word that makes it a date.
        (rf"(?:on|since|by|before|after|until|the) {_DAY} (?:of )?{_MONTH}", _calendar),
        (rf"{_MONTH} {_DAY}", _calendar),
        (rf"(?!this (?-i:may)){_DURING}{_MONTH}", _calendar),
        (rf"{_DURING}(?:the )?(?!(?-i:Spring [A-Z]\w))(?P<season>{'|'.join(_SEASONS)})", _calendar),
        (rf"{_DURING}{_YEAR}(?! ?(?:{_MEASURES})\b)(?<!2048)", _calendar),  # which is mostly a size
        (rf"(?<!\d[.,])(?<!ty-){_COUNT} {_UNIT} ago", _ago),
        (rf"(?:past|the last|last(?= {_COUNT.replace('P<count>', ':')} )) (?:{_COUNT} )?{_UNIT}(?! of)", _lately),
        (rf"(?:past|last) (?:{_COUNT} )?(?P<unit>hour|minute(?=s))s?(?! of)", _hours),
        (rf"(?<!\d[.,])(?<!ty-){_COUNT} (?P<unit>hour|minute)s? (?P<ago>ago)", _hours),
        (rf"(?P<which>last|this) {_UNIT}", _last_or_this),
        (rf"(?:last|on|past|since|before|after) (?P<name>{'|'.join(WEEKDAYS)})", _named_day),
        (
            r"(?P<name>(?:the )?day before yesterday|yesterday|today|this (?:morning|afternoon|evening)|tonight)",
            _named_day,
        ),
    ]
    return [(re.compile(rf"\b{pattern}\b", re.IGNORECASE | re.ASCII), read) for pattern, read in forms]


@cache
def _stretch() -> re.Pattern[str]:
    in_words = rf"(?:{_DAY} (?:of )?)?{_MONTH}(?: {_DAY}\b)?(?:,? (?:in |of )?{_YEAR})?"
    forms = [rf"{_YEAR}(?:-\d\d-\d\d(?:t[\d:]+z?)?)?", in_words, *WEEKDAYS, "yesterday", "today"]
    date = re.sub(r"P<\w+>", ":", "|".join(forms))
    opening = r"(?:(?P<between>between)|(?P<after>after)|from|since)"
    joint = r"(?(between)and|(?:(?P<to>to)|through|(?:and |but )?(?:until|(?P<before>before))))"
    whole = rf"\b{opening} (?P<first>{date}) {joint} (?P<last>{date})\b(?!-| ?(?:{_MEASURES}|last year)\b)"
    return re.compile(whole, re.IGNORECASE | re.ASCII)


_ANY_CUE = re.compile(
    rf"\d|hour|minute|day|night|morning|noon|evening|week|month|year|{'|'.join([*SHORT_MONTHS, *_SEASONS])}",
    re.IGNORECASE,
)
