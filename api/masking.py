"""Masking secrets in text, before it reaches a ledger that forgets nothing.

Only patterns are used. Nothing is checked against a service, and nothing is masked for looking random,
since commit hashes and ids look random too.
"""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from afterword.ledger.errors import InvalidInput
from afterword.ledger.private import MASK, Span, covered, private_spans
from afterword.retrieval.text.scripts import UNSPACED

# Of detect-secrets' plugins, those that know a token by its form. The rest match hashes or need a name.
_PLUGINS = (
    *("aws.AWSKeyDetector", "discord.DiscordBotTokenDetector", "github_token.GitHubTokenDetector"),
    *("mailchimp.MailchimpDetector", "sendgrid.SendGridDetector", "slack.SlackDetector"),
    *("square_oauth.SquareOAuthDetector", "stripe.StripeDetector", "twilio.TwilioKeyDetector"),
)
# What it lacks. Where a pattern has a group named `secret`, the rest of the match stays.
_FORMS = (
    r"sk-(?:(?:ant|proj|svcacct|or)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    r"(?:github_pat_|glpat-|pypi-AgE|xapp-\d-|whsec_|sk_test_)[\w-]{20,}",
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{34,}",
    r"AIza[\w-]{35}",
    r"eyJ(?<![A-Z\d_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # the library's takes quadratic time
    r"://[^\s:/@]{0,200}:(?P<secret>(?![$<{])[^\s/\"']{1,200})@",
    r"(?:[Bb]earer|[Aa](?i:uthorization\W{1,4}(?:basic|bearer|token))) +"
    r"(?P<secret>(?![a-z_/-]++(?![\w~+]))[\w.~+/-]{12,}=*)",
    r"--(?:password|token|api-key|secret) +[\"']?(?P<secret>(?![$<{-]|[A-Za-z_]+\b(?!-))[^\s\"']{4,})",
    r"curl (?:(?!&&)[^\n|;]){0,500}?(?<= )(?:-u ?|--user[ =])(?![\"']?\+%)"  # that is `date -u`
    r"[\"']?[^\s:\"']{0,200}:(?P<secret>(?![$<{])[^\s\"']+)",
    # The program, and not its folder or its library. A bare -p asks for the password.
    r"(?:mysql(?:(?<!\w/mysql)|(?<=bin/mysql))(?!client)\w{0,8} [^\n|;&]{0,500}?(?<= )-p(?![\d.]+:\d)|sshpass -p ?)"
    r"(?:\\?[\"'])?+(?![\s$<{}\]`);,\\]|\.(?!\S))"
    r"(?P<secret>(?<=[\"'])[^\n\"']{1,200}?(?=\\?[\"'])|[^\s\"']+)",
    r"<(?i:password|passphrase|secret|api_?key)>(?P<secret>(?![${])[^<\n]{3,500})</",
    r"[Cc]ookie\\?[\"']?: \\?[\"']?(?P<secret>[\w.-]+=(?![$<{])[^\s\"'\\]+(?: [\w.-]+=[^\s\"'\\]+)*)",
    # Output is often cut off, so the body is the run of long base64 lines, whether or not an END follows.
    r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-+"
    r"(?P<secret>(?:(?!-----|BEGIN )[\s\S]){1,20000}(?=-----END)|(?:[^\w+/]{1,20}+(?:\d{1,6}\W)?[\w+/=]{20,}+)+)",
)

_ASSIGNMENT = re.compile(
    r"""(?=[aepst])  # which spares most positions the alternatives
        (?P<name> pass(?:word|wd|phrase) | (?<![a-z])pass | (?<=_)pwd | (?<=;)pwd | token
                | secret(?:_?key(?:_base)?)? | (?:api|access|account|auth|encryption|private|signing)[_-]?key )
        (?:\\?["'`\]*]|\x1b\[[\d;]*[mK]){0,4} (?P<sign> [ \t]{0,40} (?::=|=>|=|:\**) [ \t]{0,40} )
        (?: (?P<quote>\\?["'`]) (?P<quoted>(?:(?!(?P=quote))(?:\\{3}["'`]|\\\\|\\["'`]|.)){1,4000}+) (?P=quote)
          | ["'`]? (?P<bare>(?!=)(?:(?!\\[n"])[^\s"'`]){1,200}+) )""",
    re.IGNORECASE | re.VERBOSE,
)
_STAND_IN = re.compile(
    r"\$[{(]|\$[A-Za-z_]+$|\{\{|\{\w*\}|<[A-Za-z_ .-]+(?:>|$)|%[s(]|\[masked"
    r"|(?:\*+|x+|\.+|true|false|null|none|nil|yes|no)$",
    re.IGNORECASE,
)
# These are compiled when first used, since most text is ASCII.
_PAUSE, _UNSPACED = "[。、，！？；]", f"[{UNSPACED}\u3000-\u303f]+"
_PROSE = f"{_PAUSE}(?![!-~])"
_IS = frozenset("是为為はが은는")
_REST_OF_TOKEN = re.compile(r"[\w-]*", re.ASCII)
_REST_OF_VALUE = re.compile(r"[^\s\"'`]*")
_CODE = re.compile(r"[\w.:&]*[(\[{<]|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$|[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+$")
_NO_VALUE = re.compile(r"(?i:str|string|bytes|text|any|int|bool|boolean|required|optional|undefined|secretstr)$")
_PASSWORD = re.compile(r"pass(?:word|wd)$", re.IGNORECASE)
_HEADER = re.compile(r"(?:authorization|cookie)$", re.IGNORECASE)
_PAGING = re.compile(r"(?:page|next|continuation|sync|cancellation)[_-]?$", re.IGNORECASE)


def mask(text: str) -> tuple[str, int]:
    """`text` with each secret replaced, and how many there were."""
    masker = Masker()
    return masker(text), masker.count


class Masker:
    """Masks every string in nested data, and keeps count. Private text is masked even if it is not enabled.

    An entry with no id is known again by its masked words, and stores hold keys that were made when only
    tokens and assignments were masked. `narrow` masks just those, so that such keys can still be looked up.
    To catch more, add to `labelled_secrets`: a change to the patterns here would change those keys.
    """

    def __init__(self, enabled: bool = True, *, narrow: bool = False) -> None:
        self.enabled, self.narrow = enabled, narrow
        self.count = 0
        self.went_further = False  # than a narrow one would have

    def __call__(self, value: Any, name: object = "") -> Any:
        try:
            if isinstance(value, Mapping):
                return {field: self(item, field) for field, item in value.items()}
            if isinstance(value, list | tuple):
                return [self(item, name) for item in value]
        except RecursionError:
            raise InvalidInput("it is nested too deeply") from None
        if type(value) is int and self.enabled and _PASSWORD.search(str(name)):
            return self(str(value), name) if abs(value) > 999 else value
        if not isinstance(value, str):
            return value
        named = _ASSIGNMENT.search(f'{name}="{value[:200]}"') if name and self.enabled else None
        if named and named.end("name") == len(str(name)) and _is_secret(named, value):
            self.count += 1
            return MASK
        header = f"{found_header[0].title()}: " if (found_header := _HEADER.search(str(name))) else ""
        text = header + value
        spans = [*_tokens(text, text), *_assigned(text)] if self.enabled else []
        paused, spaced = (text, text) if self.narrow or not self.enabled else _with_gaps(text)
        if spaced != text:
            narrow, spans = spans, [*_tokens(paused, spaced), *_assigned(paused)]
            spans += [(start, _before_prose(text, start, end)) for start, end in narrow]
            self.went_further |= set(spans) != set(narrow)
        further = [] if self.narrow else list(self._further(text, spaced, str(name)))
        self.went_further |= bool(further)
        masked, found = covered(text, spans + further)
        self.count += found
        return masked.removeprefix(header)

    def after(self, before: str, text: str, *, is_heading: bool = False) -> str:
        """For a text that is masked already, and has its label in a heading or a question `before` it."""
        if self.narrow or not (self.enabled and before) or len(text.split(maxsplit=1)) != 1:
            return text
        from afterword.labelled_secrets import is_called_for

        if not is_called_for(before, text, is_heading=is_heading):
            return text
        self.count, self.went_further = self.count + 1, True
        return MASK

    def narrowed(self) -> "Masker":
        return Masker(self.enabled, narrow=True)

    def _further(self, text: str, spaced: str, name: str) -> Iterator[Span]:
        yield from private_spans(text)
        if self.enabled:
            from afterword.labelled_secrets import cards, is_labelled, labelled  # a plain append never needs it

            for reading in {text, spaced}:
                yield from labelled(reading)
            yield from cards(spaced, text, name)
            if name and is_labelled(name, text):
                yield 0, len(text)


def mask_tool_output(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """An observation's fields, masked if a tool spoke them. `meta["masked"]` then says how many there were."""
    if not _is_tool_output(fields):
        return fields
    masker = Masker()
    masked = {**fields, **{name: masker(fields[name]) for name in fields.keys() - {"key", "session", "source"}}}
    meta = masked.get("meta") or {}
    if not masker.count or not isinstance(meta, dict):
        return fields
    return masked | {"meta": meta | {"masked": masker.count}}


def mask_version(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """As `mask_tool_output`, for a record's next version, which has carried over the count of the last."""
    masked = mask_tool_output(fields)
    meta = masked.get("meta")
    if not (_is_tool_output(fields) and isinstance(meta, dict) and "masked" in meta):
        return masked
    count = json.dumps(masked, skipkeys=True, default=lambda _link: None).count(MASK)
    rest = {name: value for name, value in meta.items() if name != "masked"}
    return {**masked, "meta": rest | {"masked": count} if count else rest}


def _is_tool_output(fields: Mapping[str, Any]) -> bool:
    return str(fields.get("speaker")).strip().lower() == "tool"


@cache
def _patterns() -> list[re.Pattern[str]]:
    patterns = [re.compile(form) for form in _FORMS]
    for plugin in _PLUGINS:
        module, _, name = plugin.partition(".")
        patterns += getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
    return patterns


def _with_gaps(text: str) -> tuple[str, str]:
    """Two readings of the same length, since the patterns look for spaces, and Chinese or Japanese has none.

    The first has a line break for each pause. The second has one for each such character too, but a space for a
    word that means "is", and its digits are ASCII.
    """
    if text.isascii():
        return text, text
    paused = re.sub(_PAUSE, "\n", text)
    spaced = re.sub(_UNSPACED, lambda run: (" " if run[0] in _IS else "\n") * len(run[0]), paused)
    return paused, re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), spaced)


def _before_prose(text: str, start: int, end: int) -> int:
    """Where a secret ends that was read on to the next space. One in quotes, or itself such prose, stays whole."""
    is_whole = text[end : end + 1] in tuple("\"'`@<\\") or not text[start].isascii()
    is_issued = re.match(r"(?a)[\w.-]{20}", text[start:end])
    found = None if is_whole else re.compile(_UNSPACED if is_issued else _PROSE).search(text, start + 1, end)
    return found.start() if found else end


def _tokens(paused: str, spaced: str) -> Iterator[Span]:
    for pattern in _patterns():
        text = paused if "secret" in pattern.groupindex else spaced  # what a person chose may be in any script
        for found in pattern.finditer(text):
            if "secret" in pattern.groupindex:
                if found["secret"] != MASK:
                    yield found.span("secret")
            elif found.lastindex and found.start(1) > found.start():  # a name, and then the token
                yield found.span(1)
            elif not text[found.start() - 1 : found.start()].isalnum() or text.endswith("\\n", 0, found.start()):
                # A pattern may match only the start of a token.
                yield found.start(), _end_of(_REST_OF_TOKEN, text, found.end())


def _end_of(run: re.Pattern[str], text: str, start: int) -> int:
    found = run.match(text, start)
    return found.end() if found else start


def _assigned(text: str) -> Iterator[Span]:
    position = 0
    while found := _ASSIGNMENT.search(text, position):
        group = "quoted" if found["quote"] else "bare"
        value = found[group]
        if group == "bare" and not _is_variable(found):
            value = re.split(r"[,;&](?=[\w-]+[=:])", value, maxsplit=1)[0].rstrip(",;.)}")
        position = found.end("sign")
        if _is_secret(found, value):
            position = found.start(group) + len(value)
            if group == "bare" and len(found[group]) == 200:  # as much as is looked at
                position = _end_of(_REST_OF_VALUE, text, position)
            yield found.start(group), position


def _is_variable(found: re.Match[str]) -> bool:
    """As in an environment, where whatever follows is the value."""
    return found["name"].isupper() and found["sign"] == "="


def _is_secret(found: re.Match[str], value: str) -> bool:
    """Whether what is assigned to a secret's name is a value, and not code, prose or a stand-in."""
    name, text = found["name"].lower(), found.string
    if len(value) < 3 or _STAND_IN.match(value):
        return False
    if name == "token":
        paging = _PAGING.search(text[max(0, found.start() - 20) : found.start()])
        if paging or len(value) < 8 or " " in value or (value.isalpha() and len(value) < 16):
            return False
    if name == "pass" and "=" not in found["sign"] and not text.endswith(("_", "-"), 0, found.start()):
        return False  # a test report's
    if _is_variable(found):
        return not re.match(r"[a-z_][\w.]*[(\[]([\"']|\)|$)", value)
    if (value.isalpha() and value.lower().startswith(name)) or _NO_VALUE.match(value):
        return False
    if found["quote"]:
        return True
    if _CODE.match(value):
        return False
    ends_line = text[found.end() : found.end() + 1] in ("", "\r", "\n") and value == found["bare"]
    return (
        not value.replace("_", "").isalpha() or ends_line or text.endswith((";", "?", "&", "-"), 0, found.start())
    )
