"""What sort of utterance a text is: whether it asks, tells of the speaker, or tells of a change."""

import re
from functools import cache
from typing import NamedTuple
from zlib import crc32

from afterword.retrieval.text.notes import TIMES, name_in
from afterword.retrieval.text.scripts import QUESTION_MARKS
from afterword.retrieval.text.sentences import LONGEST, sentences
from afterword.retrieval.text.terms import terms, tokens
from afterword.retrieval.text.vocabulary import NUMBER_WORDS, role_of

OPENING = 2_000  # characters that show a text's manner
SHORT = 240  # characters that one vector can stand for
MOST_STATEMENTS = 31  # with `WHOLE`, each has a bit of 32
WHOLE = 1 << MOST_STATEMENTS

_CLAIMS = ("message", "fact", "preference", "decision")
_SECOND_PERSON = frozenset({"you", "your"})
_NUMBERS = frozenset((*NUMBER_WORDS[2:11], "twice"))
_NAME = re.compile(r" (?<=[a-z] )[\"“]?[A-Z][A-Za-z]")
_CALLED, _CALLED_FIRST = re.compile(r", [A-Z][a-z]+[.!?,]"), re.compile(r"(?:\w+ )?[A-Z][a-z]+[,!]")
# Japanese and Korean ask, or ask for something, with an ending.
_ASKING_ENDS = "[すん]か|ください|下さい|[えしっ]て|니까|세요|줘"
_QUESTION_MARK = re.compile(rf"(?:[{QUESTION_MARKS}]|{_ASKING_ENDS})\W*$")

# The rest are compiled when a record is first indexed, which most commands never do. Most are for `_has`.
_compiled = cache(re.compile)
_WHICH = ("last", "next", "this", "past")
_TIME = (
    rf"(?:{'|'.join(_WHICH)}) (?:week|month|year|night|morning|spring|summer|autumn|fall|winter)\w*|(?:19|20)\d\d"
)
_OF_ONESELF = (
    r"i|im|ive|my|we|our|ich|mir|mich|meine?[mnr]?|wir|unsere?[mnrs]?|je|j(?=['’])|mes|nous|notre|yo"
    r"|mis?|soy|tengo|estoy|vivo|somos|hemos|nuestr[oa]s?|sono|mio|abbiamo|meu|minha|sou|estou|tenho"
    r"|ik|mijn|wij|onze|я|мо[йяи]|(?:call|address|for|to|gives?|makes?) me"
)
# As a word of its own, and not as a piece of `I/O`, `i.e.`, `my.cnf` or `items[i]`.
_PRONOUN = rf"(?:{_OF_ONESELF})(?![-/.]\w|[`=(\[\]])"
# The letters of Turkish, Hebrew, Arabic, the Indic scripts, Thai, Japanese and Korean, which need no word for "I".
_WITH_NO_I = re.compile("[ğışİŞ\u05d0-\u06ff\u0900-\u0eff\u3040-\u309f\uac00-\ud7af]")
_ENGLISH = "the|is|are|was|and|to|of|for|with|you|i"
# People who chat leave out the question mark.
_ASKS = (
    r"\W*(?:(?:what|where|when|who|which|why|how(?: \w+)?)(?:['’]s| (?:is|are|was"
    r"|were|do|does|did|can|should))"
    r"|(?:can|could|would|do|did) (?:you|i|we)|(?:please )?(?:remind|tell) me (?:wh|how|if|again)"
    r"|(?:wo|wie|wann|warum|wer|welche\w*|kannst du|où|quand|pourquoi|est-ce|dónde|cómo|cuándo|qué|cuál|waar|hoe"
    r"|wanneer) |¿)"
)
_BEFORE_THE_QUESTION = (
    r"((?:I|My|We|Our)\b.{8,}?)(?:[,;:]| [-–—]) (?:so |and |but )?(?:can|could|do|what|which"
    r"|where|how|any|is|are)\b"
)
# A lasting like, dislike, habit or limit, which bears on requests that never mention it.
_STANCE = (
    r"prefer\w*|dislikes?|hates?|detest|loathe|despise|avoids?|avers\w+|refuses?|favou?r(?:ite)?s?|fan of"
    r"|(?:i|we)(?: \w+ly| do)? (?:love|like|enjoy|adore|value|need|require|follow|find|insist|believe)(?! to know)"
    r"|(?:i|we)(?:['’]m| am| are|['’]re)?(?: \w+)? (?:never|always|only|cannot|can['’]?t"
    r"|won['’]?t|don['’]?t|do not|not)"
    r"(?! (?:know|sure|think|wait|believe|remember|understand))"
    r"|allerg\w+|intoleran\w+|sensitiv\w+|phobi\w+|afraid|fear|vegan|vegetarian|diet|budget|rather|strict\w*"
)
# These say that something has ended or been replaced.
_ENDS = (
    r"any ?more|no (?:longer|more)|nowadays|these days|instead|correction|after all|from (?:now|today)|as of"
    r"|moved|relocated|switched|changed|swapped|replaced|renamed|migrated|(?:up|down)graded|traded|sold|quit"
    r"|left|stopped|ended(?! up)|dropped|cancell?ed|(?:gave|given|broke|broken|split|took|taken) up|promoted"
    r"|resigned|retired|graduated|divorced|separated|married|died|passed away|postponed|rescheduled|raised|lowered"
    r"|(?:in|de)creased|reduced|doubled|halved|(?:up|down|back) to \W?\d+|got rid|(?:paid|laid"
    r"|called) off|recovered"
    r"|healed|i meant|my mistake|was wrong|scratch that|turns out|new (?:job|address"
    r"|number|home|place|role)"
    r"|(?:um)?gezogen|gewechselt|gekündigt|aufgehört|verkauft|getrennt|gestorben|nicht mehr|ab (?:jetzt|sofort)"
    r"|déménagé|quitté|arrêté|vendu|désormais|mudad[oa]s?|mudé|mudamos|dejado|dejé|cambiado|ya no|trasferit[oaie]"
    r"|smesso|mudei|não mais|verhuisd|gestopt|niet meer"
    r"|now(?<!for now)(?<!right now)(?<!years now)(?<!while now)(?=\W*$)"
)
_TAKES_BACK = r"(?i)\W*(?:actually|sorry|update|no)[,:]"
# These often say only that something happened.
_HINTS = (
    r"now|new|again|actually|updated?|moving|switching|changing|starting|started|began|joined|became|turned"
    r"|finished|lost|pushed|(?:went|gone) (?:up|down|back)|(?:took|taken|came|come) (?:\w+ )?off"
    r"|just (?:got|bought|signed|had)"
)
_ONLY_A_THOUGHT = (
    r"thinking (?:of|about)|considering|wondering|looking for|might|maybe|if i|(?:love|like|want) to try"
    r"|(?:not|never|\w+n['’]t)(?: \w+)? (?:quit|changed|moved|switched|stopped|left|sold)"
)
# What people change most is told in unlike words: "I am a nurse" has little in common with "I was promoted".
_SPHERES = (
    r"(?:live|living|based|settled) (?:in|at|near|on|just)|mov(?:ed|ing) (?:back )?(?:to|into|house|out)"
    r"|relocat\w+|(?:my|our|a|new) (?:flat|apartment|house|home|address)",
    r"work(?:ing)? (?:as|at|for|in)|job|employer|promoted|hired|resigned|laid off|retired|career"
    r"|i(?:['’]m| am) an? (?:\w+ )?\w+(?:er|or|ist|ant|ian)",
    r"single|married|engaged|divorced|dating|(?:broke|broken|split) up|wife|husband|(?:boy"
    r"|girl)friend|fianc\w+",
)
_WHOSE = (
    r"(?i)\W*(?:(i|we)\b|(?:my|our) (?:\w+ )?(sister|brother|son|daughter|mother|mum|mom|father|dad|parents"
    r"|aunt|uncle|cousin|grand\w+|friend|colleague|boss|neighbou?r)\b)"
)
_OPENS_WITH_ANOTHER = r"(?i)\W*+(?![^,.;]*\b(?:i|we|me|us)\b)(?:my|our|the)(?: new)? \w+"
_MOST_SUBJECTS = 2**16 - 1
_DOTTED_I = "İ"  # whose small form is two characters, and so would end a word
_SAME_KIN = {"mum": "mother", "mom": "mother", "dad": "father"}
_KNOWING = frozenset(
    ("know", "information", "record", "records", "memory", "access", "idea", "recall", "remember", "find", "sure")
) | {"aware", "details", "told", "mentioned", "shared"}
_SHRUG = (
    r"(?:(?:i|we)(?: \w+)? (?:do not|don['’]t|can['’]?t|cannot|could(?: not|n['’]t)|have no|haven['’]t)"
    r"|i(?:['’]m| am) (?:not|unable)|you(?: have not| haven['’]t| never| didn['’]t)|there(?:['’]s| is) no"
    r"|no(?<=^ no))"
    rf"(?: \w+){{0,4}}? (?:{'|'.join(sorted(_KNOWING))})"
)
_BUT = r"(?:but|however|though)(?!,? (?:if|you can|i can|feel))"


class Manner(NamedTuple):
    brevity: float  # near 1 for a word or two, near 0 for a paragraph
    asking: float  # the share of it that is questions
    addresses: bool  # it speaks to someone, so a name in it is not what it is about
    has_time: bool
    has_name: bool
    has_number: bool
    shrugs: bool  # it says only that the speaker does not know


class Change(NamedTuple):
    changes: int = 0  # which of its vectors tell of one: a bit for each statement from the last, and `WHOLE`
    ends: bool = False  # it says so outright
    spheres: int = 0  # a bit each for the speaker's home, work and partner
    aside: bool = False  # it tells of someone or something else: "My tenant moved out"
    subject: int = 0  # a checksum of whom it is about, or 0 if that is not plain
    # The rest are for what is said of the world.
    name: int = 0  # a checksum of what it is said of
    thing: int = 0  # the same, with a bit for each word
    things: int = 0  # a bit for each word that it has, if it tells of a change


def manner_of(text: str) -> Manner:
    text = text[:OPENING]
    distinct = set(tokens(text.lower(), "letters"))
    has_mark = any(map(text.__contains__, QUESTION_MARKS))
    parts = sentences(text, "mark") if has_mark else [text] * (len(text) < SHORT // 2)
    asked = sum(map(len, filter(asks, parts)))
    spoken = _CALLED.sub("", text[called.end() :] if (called := _CALLED_FIRST.match(text)) else text)
    has_digits = any(map(str.isdigit, distinct))
    may_have_time = has_digits or not distinct.isdisjoint(_WHICH)
    may_shrug = len(text) < LONGEST and not distinct.isdisjoint(_KNOWING)
    return Manner(
        brevity=0.5 ** (len(text.encode()) / 55),  # a Chinese character says about as much as three letters
        asking=asked / max(len(text), 1),
        addresses=not distinct.isdisjoint(_SECOND_PERSON) or spoken != text,
        has_time=not distinct.isdisjoint(TIMES) or (may_have_time and _has(_TIME, text)),
        has_name=bool(_NAME.search(spoken)),
        has_number=not distinct.isdisjoint(_NUMBERS) or has_digits,
        shrugs=may_shrug and _has(_SHRUG, text[: SHORT // 2]) and not _has(_BUT, text),
    )


def may_be_changed(kind: str, text: str, *, is_of_its_speaker: bool = False) -> bool:
    """Whether a later statement can be seen to change it. A longer text says too many things."""
    return kind in _CLAIMS and (is_of_its_speaker or (len(text) < SHORT and "\n" not in text.strip()))


def may_leave_out_the_i(text: str) -> bool:
    """Whether it is in such a language, and does not just name somebody in it."""
    return not text.isascii() and len(_WITH_NO_I.findall(text)) > 1 and not _has(_ENGLISH, text)


def statement_in(sentence: str) -> str | None:
    """The sentence, or its part before a question, if the speaker tells of themselves in it."""
    if asks(sentence):
        return told[1] if (told := _compiled(_BEFORE_THE_QUESTION).match(sentence)) else None
    return sentence if is_of_oneself(sentence) else None


def is_of_oneself(text: str) -> bool:
    return _has(_PRONOUN, text) or "我" in text or "私" in text


def tells_of_an_end(sentence: str) -> bool:
    return (_has(_ENDS, sentence) or bool(_compiled(_TAKES_BACK).match(sentence))) and _is_meant(sentence)


def _is_meant(sentence: str) -> bool:
    """As against asked or only thought of. A question may follow a statement, though."""
    return not _has(_ONLY_A_THOUGHT, sentence) and not (asks(sentence) and len(sentences(sentence)) == 1)


def is_stance(statement: str) -> bool:
    return _has(_STANCE, statement)


def asks(sentence: str) -> bool:
    return bool(_QUESTION_MARK.search(sentence) or _compiled(_ASKS).match(sentence.lower()))


def _has(phrases: str, text: str) -> bool:
    """As whole words, in any case. With `\\b` or IGNORECASE, `re` would try every phrase at every letter."""
    return _after_a_gap(phrases).search(f" {text.replace(_DOTTED_I, 'I').lower()}") is not None


@cache
def _after_a_gap(phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\W(?:{phrases})\b")


def change_in(text: str, statements: list[str], speaker: str, subject: str) -> Change:
    parts = {1 << place: one for place, one in enumerate(reversed(statements))}
    if len(text) < SHORT and len(sentences(text.strip(" \n.!"))) <= 2:
        parts[WHOLE] = text
    ending = sum([bit for bit, one in parts.items() if tells_of_an_end(one)])
    changes = ending or sum([bit for bit, one in parts.items() if _has(_HINTS, one) and _is_meant(one)])
    said = " ".join(statements)
    opening = _compiled(_OPENS_WITH_ANOTHER).match(said or text)
    aside = bool(opening and len(statements) < 2 and not _spheres_in(opening[0]))
    spheres = _spheres_in(said) if said and not aside else 0
    if not subject and len(statements) == 1 and (whose := _compiled(_WHOSE).match(said)):
        subject = speaker if whose[1] else _SAME_KIN.get(whose[2].lower(), whose[2])
    whom = crc32((role_of(subject) or subject).casefold().encode())
    thing = [] if statements else sorted(name_in(text))
    named = crc32(" ".join(thing).encode()), _bits(thing), _bits(terms(text)) if changes and not statements else 0
    return Change(changes, bool(ending), spheres, aside, whom and 1 + whom % _MOST_SUBJECTS, *named)


def _spheres_in(text: str) -> int:
    return sum(1 << place for place, sphere in enumerate(_SPHERES) if _has(sphere, text))


def _bits(words: list[str]) -> int:
    return sum({1 << crc32(word.encode()) % 64 for word in words})
