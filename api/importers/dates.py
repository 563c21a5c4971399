"""Dates within the prose of a Markdown file."""

import re

UNCLEAR_DATES = "dates that are ambiguous or unreadable (write 2031-03-04)"

_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
# Finds them for `parse_time` to read. 2024.3.1 is left out, as it is more often a version.
DATE = re.compile(
    r"(?<!\d)(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d"
    rf"|{_DAY}\.?[ -]{_MONTH},?[ -]\d{{4}}|\b{_MONTH} {_DAY},? \d{{4}})(?!\d)",
    re.IGNORECASE,
)
