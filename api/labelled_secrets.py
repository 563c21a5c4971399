"""Secrets that are known by the label, flag or column that they stand under, and payment card numbers.

A label alone says little in prose and code, so its value must also look like something that was made up or
drawn at random. Every repeat here is bounded or cannot be entered twice, which keeps the search linear.
"""

import re
from collections.abc import Iterator
from functools import cache

from afterword.ledger.private import Span

_CHOSEN = (
    r"pass[ _-]?(?:word|wd|phrase|code)|(?<![a-z])(?:pwd?|(?-i:pass)(?= ?[=:]))"
    r"|(?:require|store|key)pass|masterauth"
)
_ISSUED = (
    r"secret(?! key)|token|credentials?|(?:recovery|backup)[ _-]?code|(?-i:AUTH)"
    r"|(?:(?<![a-z])auth|authorization|session[ _-]cookie)(?=\\?[\"']? ?[:=])"
    r"|(?:api|access|account|admin|app|application|auth|client|consumer|encryption|licen[cs]e|master|private"
    r"|role|secret|service|shared|signing|subscription)[ _-]?key(?:-data)?"
)
_LABEL = rf"(?=[abceklmprst])(?:(?P<chosen>{_CHOSEN})|{_ISSUED})"
_MARKS = r"(?:\\?[\"'`*]){0,4}+"
_OPENING = r"(?:\\?[\"'`*“‘]){0,4}+"
_VALUE = r"(?P<value>[^\s\"'`|<>\\“”‘’]{4,2000}+)"
_QUOTED = r"\\?(?P<quote>[\"'`])(?P<value>(?:(?!\\?(?P=quote)).){3,200}+)\\?(?P=quote)"
_WORD = r"(?:\\?(?P<quote>[\"']))?(?P<value>(?(quote)(?:(?!\\?(?P=quote)).){3,200}+|(?!-)[^\s\"'`;\\]{3,}+))"
_SAME_COMMAND = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?(?<=\s)"
_OWNER = r"(?: (?:for|of|on)(?: [\w.@'/-]{1,40}+){1,4}?(?= (?:is|was|to)\b| ?[:=])| \([^()\n]{1,40}\))?"
_LINK = (
    r"(?: (?:is|was|(?:(?:has been|is|was) )?(?:set|changed|reset) to|to)(?: now| still)?:? "
    r"| ?[:=：]\**(?:(?: [|>]-?)?\r?\n)?[ \t]{0,40}| {0,40}\| {0,40}| (?:[-–—→]|->) "
    r"|(?:, ?|\()(?=\\?[\"'])|>|[ \t]{1,40})"
)
# A name and its value as two fields, as in Kubernetes, .NET, Hadoop and HAR files.
_NEXT_FIELD = r"(?:</name>|\\?[\"'],?)?\s{0,40}+\\?[<\"']?value\\?[\"']?[:=>] ?"

# What follows these is a secret if it looks like one.
_SUSPECTED = (
    rf"(?i){_LABEL}(?:{_NEXT_FIELD}|['’]s |{_MARKS}{_OWNER}{_LINK}){_OPENING}{_VALUE}",
    rf"(?i){_LABEL}{_MARKS}{_OWNER}:\**\s{{1,8}}```\w{{0,12}}\r?\n{_VALUE}(?=\s{{1,8}}```)",
    r"_KEY(?<!PUBLIC_KEY)(?<!CACHE_KEY)(?<!GPG_KEY)(?<!IDEMPOTENCY_KEY)(?<!PARTITION_KEY)(?<!PRIMARY_KEY)"
    rf"[\"']? ?[:=] ?{_OPENING}{_VALUE}",
    r"(?i)[?&](?:amp;)?(?:key|sig|(?:x-\w{1,10}-)?signature|auth|jwt)=(?P<value>[\w%.~+/=-]++)",
    r"/(?:secrets?|token|api-?key|reset-password|webhooks/\d{1,20})/(?P<value>[\w-]++)(?!\.\w)",
    r"://(?P<value>[\w-]++):?@",
    r"/bot(?P<value>\d{6,12}:[\w-]++)",
)
# What follows these is a secret whatever it looks like.
_CERTAIN = (
    rf"(?:docker|podman|buildah|skopeo|nerdctl|registry|az|oc|cf) login {_SAME_COMMAND}-p[ =]{_WORD}",
    rf"(?:redis|valkey)-cli {_SAME_COMMAND}(?:-a|--pass) {_WORD}",
    rf"mongo(?:sh|dump|restore|export|import)? {_SAME_COMMAND}-p (?![\d.]+:\d){_WORD}",
    rf"(?:sqlcmd|bcp|mosquitto_[ps]ub|ipmitool) {_SAME_COMMAND}-P {_WORD}",
    rf"ldap(?:search|add|modify|delete|whoami) {_SAME_COMMAND}-w {_WORD}",
    rf"zip {_SAME_COMMAND}-P {_WORD}",
    rf"htpasswd -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}} [^\s-]\S{{0,200}} [\w.@-]{{1,80}} {_WORD}",
    rf"ssh-keygen {_SAME_COMMAND}-[NP] {_WORD}",
    rf"secret set {_SAME_COMMAND}(?:--body|--value|-b)[ =]{_WORD}",
    rf"(?:echo(?: -n)?|printf(?: ['\"]?%s\S{{0,4}})?) {_WORD}\\?[\"']? ?\| ?"
    rf"(?:sudo (?:-\w+ ){{0,3}}-k?S|{_SAME_COMMAND}--password-stdin)",
    rf"-pass(?:in|out)? pass:{_WORD}",
    rf"machine \S{{1,200}}\s{{1,20}}login \S{{1,200}}\s{{1,20}}password {_WORD}",
    rf"(?i)(?=[ip])(?:identified(?: with \w{{1,40}})? by|(?<=with |pted |ogin )password"
    rf"|pass(?:word|phrase) is:?) (?!`){_QUOTED}",
    r"(?i)(?=[cps])\b(?:cv[vc]2?|security code|(?-i:PIN)(?: code| number)?)[\"']?(?: is | ?[:=] ?| )[\"']?"
    r"(?P<value>\d{3,8})(?![\w-]|\.\d)",
)

_STAND_IN = re.compile(
    r"[$%{<\[(]|\*+$|\.+$|x+$|[A-Z]+(?:_[A-Z]+)+$|(?i:(?:your|my)[_-]|(?:password|token|secret|required)$)"
)
_CODE = re.compile(
    r"[\w.:&*-]*[(\[{\]]|[a-z-]+:\d+$|[a-z_]\w*(?:(?:\.|::|->)[a-z_$][\w$]{0,30})+(?::\d+)?$|[~.]{0,2}/|--?[a-z]|\w+://|\w+=[^=]"
    r"|[\w.-]+(?:/[\w.-]+)*/[a-z_.-]+$|[\w.-]+@[\w-]+\.[a-z.]+$|[\w/-]+\.[a-z]{1,5}(?::\d+)?$",
    re.IGNORECASE,
)
# Algorithms, encodings, versions, dates, tickets and sizes, which all mix letters with digits.
_TERM = re.compile(
    r"(?i:sha|md|aes|rsa|utf|base|pbkdf|argon|pkcs|rfc|iso|oauth|tls|varchar|x)-?\d|v?\d+(?:[.:-]\d+)+|[A-Z]+-\d+$"
    r"|\d+-?[a-z]+$"
)
_LAST_OF_LATIN = "\u024f"
_SWITCH = re.compile(r"[a-z]\d|\d[a-z]", re.IGNORECASE)
_NOT_A_CREDENTIAL = re.compile(r"(?:page|next|continuation|sync|cancellation|idempotency)[ _-]?$", re.IGNORECASE)
_HEADING = re.compile(rf"(?i)[\s*`]*(?:\w+[ _-])?{_LABEL}s?[\s*`]*")
_NAMED = rf"{_LABEL}s?(?: (?:for|of|on)(?: [\w.@-]+){{1,3}})?"
_HEADS = rf"(?i)^(?:[\w-]+ ){{0,3}}{_NAMED}\W*$"
# After one of these, the secret is only spoken of: "Tell me which user forgot their password."
_NO_MODIFIER = r"(?:wh(?:ich|en|at|o|y)|how|if|to|so|for|of|with|without|instead|not|the|this|that|their|your|an?) "
_ASKS_FOR = (
    r"(?im)(?:\b(?:what(?: is|['’]s)|enter|provide|send|share|give|tell|type|paste|confirm|need)"
    r"(?: (?:me|us|with|in|over|back|along)){0,3} (?:(?:[\w-]+ ){1,3}and )?(?:an? copy of )?"
    rf"(?:(?:your|the|an?|that|this) )?(?:(?!{_NO_MODIFIER})[\w'’-]+ ){{0,4}}"
    r"|(?:^\W*|, (?=and |now ))(?:and |now )?(?:your |the )?(?:new )?)"
    rf"{_NAMED}(?:,? please|,? so [^.?!]{{1,60}})?\W*\Z"
)
# In the same clause, or before an aside: "Do not, under any circumstances, send ..."
_DENIAL = r"(?i)(?:\b(?:not|never|no)|n['’]t)(?![\w-])[^,\n]*\Z|^\W*(?:please )?(?:do not|don['’]t|never),"
_TABLE = re.compile(r"^(\|.*)\n\|[-:| ]+\r?\n((?:\|.*\n?)+)", re.MULTILINE)

_CARD = re.compile(
    r"\d(?<![\w/+-]\d)(?<!\d[.:]\d)"
    r"(?:\d{13,18}|\d{3}(?P<gap>[ .\xa0–-])(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}|\d{6}(?P=gap)\d{4,5}))"
    r"(?!\w|[.-]\d)"
)
_ISSUERS = re.compile(
    r"4\d{15}(?:\d{3})?"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?"  # Diners Club
    r"|(?:6011|64[4-9]\d|6[25]\d\d|352[89]|35[3-8]\d|220[0-4])\d{12}(?:\d{3})?"  # Discover, UnionPay, JCB, Mir
)
_CARD_WORD = re.compile(r"card|visa|amex|\b(?:cc|pan)\b", re.IGNORECASE)
_OTHER_NUMBER = re.compile(
    r"(?:(?:order|invoice|tracking|ticket|booking|serial|imei|ref(?:erence)?|transaction|shipment|parcel|seed"
    r"|(?<![a-z])id|(?-i:Id))s?(?:[ _-]?(?:number|no|id|is|was)){0,2}\W{0,5}|#"
    r"|(?:订单|訂單|注文|주문 ?)\w{0,4}\W{0,5})$",
    re.IGNORECASE,
)


def labelled(text: str) -> Iterator[Span]:
    suspected, certain = _patterns()
    for pattern in suspected:
        position = 0
        while found := pattern.search(text, position):
            value = _trimmed(found["value"])
            is_chosen = bool(found.groupdict().get("chosen"))
            before = text[max(0, found.start() - 20) : found.start()]
            if _looks_secret(value, is_chosen=is_chosen) and not _NOT_A_CREDENTIAL.search(before):
                yield found.start("value"), found.start("value") + len(value)
            # The value may itself be the label, as in "secret password hunter22".
            position = max(found.start("value"), found.end() - 20)
    for pattern in certain:
        yield from (found.span("value") for found in pattern.finditer(text) if not _STAND_IN.match(found["value"]))
    yield from _columns(text)


def is_labelled(name: str, value: str) -> bool:
    """Whether a field's name marks the whole of its value as a secret."""
    return " " not in value and any(start == len(name) + 2 for start, _ in labelled(f"{name}: {value[:200]}"))


def is_called_for(before: str, value: str, *, is_heading: bool) -> bool:
    """Whether a word that stands alone is the secret that a heading names, or that a question asks for."""
    sentence = re.split(r"(?<=[.!?])\s+(?=\w)", before[-200:])[-1]
    found = re.search(_HEADS if is_heading else _ASKS_FOR, sentence)
    if not found or _NOT_A_CREDENTIAL.search(found[0].rpartition(" ")[0]):
        return False
    if re.search(_DENIAL, sentence[: found.start()]):
        return False
    return _looks_secret(value.strip("`*\"'."), is_chosen=bool(found["chosen"]))


def cards(text: str, written: str, name: str) -> Iterator[Span]:
    """One number in ten passes the check digit by chance, so one that is called something else is left.

    `text` is a plainer reading of what was `written`, and as long.
    """
    for found in _CARD.finditer(text):
        digits, before = re.sub(r"\D", "", found[0]), written[max(0, found.start() - 40) : found.start()]
        before, end = before or name, found.end()
        if found["gap"] and (tail := re.match(r" (\d{3})\b", text[end : end + 5])) and _is_card(digits + tail[1]):
            digits, end = digits + tail[1], end + 4
        if not _is_card(digits) or (_OTHER_NUMBER.search(before) and not _CARD_WORD.search(before[-15:])):
            continue
        # A bare run of 14 or 19 digits is far more often a time or a 64-bit id.
        if found["gap"] or len(digits) in (15, 16) or _CARD_WORD.search(before):
            yield found.start(), end


@cache
def _patterns() -> tuple[list[re.Pattern[str]], list[re.Pattern[str]]]:
    return list(map(re.compile, _SUSPECTED)), list(map(re.compile, _CERTAIN))


def _trimmed(value: str) -> str:
    return re.split(r"[,;&](?=[\w-]+[=:])", value, maxsplit=1)[0].rstrip(".,;:?)]}*")


def _looks_secret(value: str, *, is_chosen: bool) -> bool:
    """A password is chosen by a person, and may be short. A key or a token is issued, and is long."""
    if len(value) < (6 if is_chosen else 12) or _STAND_IN.match(value) or _TERM.match(value):
        return False
    if max(value) > (_LAST_OF_LATIN if is_chosen else "~") or _CODE.match(value[:200]):
        return False
    if is_chosen:
        return bool(re.search(r"\d|[a-zA-Z][!@#$%^&*]+[a-zA-Z]", value))
    return len(_SWITCH.findall(value)) >= 2


def _columns(text: str) -> Iterator[Span]:
    """The cells of a Markdown table that are under such a heading as Password."""
    for table in _TABLE.finditer(text):
        headings = [_HEADING.fullmatch(cell[:80]) for cell in table[1].split("|")]
        position = table.start(2)
        for row in table[2].split("\n"):
            start = position
            for heading, cell in zip(headings, row.split("|"), strict=False):
                value = cell.strip(" `*")
                if heading and " " not in value and _looks_secret(value, is_chosen=bool(heading["chosen"])):
                    yield start + cell.index(value), start + cell.index(value) + len(value)
                start += len(cell) + 1
            position += len(row) + 1


def _is_card(digits: str) -> bool:
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return bool(_ISSUERS.fullmatch(digits)) and (doubled + sum(map(int, digits[::-2]))) % 10 == 0
