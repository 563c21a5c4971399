"""What sort of utterance a text is: whether it asks, tells of the speaker, or tells of a change."""

import re
from typing import NamedTuple
from zlib import crc32

from afterword.retrieval.text.sentences import LONGEST, sentences
from afterword.retrieval.text.terms import terms, tokens
from afterword.retrieval.text.vocabulary import MONTHS, NUMBER_WORDS, WEEKDAYS, role_of

OPENING = 2_000  # characters that show a text's manner
SHORT = 240  # characters that one vector can stand for
MOST_STATEMENTS = 8
WHOLE = 1 << MOST_STATEMENTS

_SECOND_PERSON = frozenset({"you", "your"})
_TIMES = frozenset(
    ("yesterday", "today", "tonight", "tomorrow", "ago", "recently", "days", "weeks", "months", "years")
).union(WEEKDAYS, MONTHS) - {"may"}
_TERMS_OF_TIME = frozenset(terms(" ".join(_TIMES)))
_NUMBERS = frozenset((*NUMBER_WORDS[2:11], "twice"))
_TIME = re.compile(
    r"(?:last|next|this|past) (?:week|month|year|night|morning|spring|summer|autumn|fall|winter)"
    r"|\b(?:19|20)\d\d\b"
)
_NAME = re.compile(r"[a-z] [\"“]?[A-Z][A-Za-z]")
_CALLED = re.compile(r", [A-Z][a-z]+[.!?,]|^(?:\w+ )?[A-Z][a-z]+[,!]")

_OF_ONESELF = re.compile(
    r"\b(?:i|im|ive|my|we|our|ich|mir|mich|meine?[mnr]?|wir|unsere?[mnrs]?|je|j(?=['’])|mes|nous|notre|yo"
    r"|mis?(?!-)|soy|tengo|estoy|vivo|somos|hemos|nuestr[oa]s?|sono|mio|abbiamo|meu|minha|sou|estou|tenho"
    r"|ik|mijn|wij|onze|я|мо[йяи])\b|[我私]"
    r"|\b(?:call|address|for|to|gives?|makes?) me\b",
    re.IGNORECASE,
)
# People who chat leave out the question mark.
_ASKS = re.compile(
    r"[?？]\W*$|^\W*(?:(?:what|where|when|who|which|why|how(?: \w+)?)(?:['’]s| (?:is|are|was"
    r"|were|do|does|did|can|should))"
    r"|(?:can|could|would|do|did) (?:you|i|we)|(?:please )?(?:remind|tell) me (?:wh|how|if|again)"
    r"|(?:wo|wie|wann|warum|wer|welche\w*|kannst du|où|quand|pourquoi|est-ce|dónde|cómo|cuándo|qué|cuál|waar|hoe"
    r"|wanneer) )|^\W*¿",
    re.IGNORECASE,
)
_BEFORE_THE_QUESTION = re.compile(
    r"((?:I|My|We|Our)\b.{8,}?)(?:[,;:]| [-–—]) (?:so |and |but )?(?:can|could|do|what|which"
    r"|where|how|any|is|are)\b"
)
# A lasting like, dislike, habit or limit, which bears on requests that never mention it.
_STANCE = re.compile(
    r"\b(?:prefer\w*|dislikes?|hates?|detest|loathe|despise|avoids?|avers\w+|refuses?|favou?r(?:ite)?s?|fan of"
    r"|(?:i|we)(?: \w+ly| do)? (?:love|like|enjoy|adore|value|need|require|follow|find|insist|believe)(?! to know)"
    r"|(?:i|we)(?:['’]m| am| are|['’]re)?(?: \w+)? (?:never|always|only|cannot|can['’]?t"
    r"|won['’]?t|don['’]?t|do not|not)"
    r"(?! (?:know|sure|think|wait|believe|remember|understand))"
    r"|allerg\w+|intoleran\w+|sensitiv\w+|phobi\w+|afraid|fear|vegan|vegetarian|diet|budget|rather|strict\w*)\b",
    re.IGNORECASE,
)
# These say that something has ended or been replaced.
_ENDS = re.compile(
    r"\b(?:any ?more|no (?:longer|more)|nowadays|these days|instead|correction|after all|from (?:now|today)|as of"
    r"|moved|relocated|switched|changed|swapped|replaced|renamed|migrated|(?:up|down)graded|traded|sold|quit"
    r"|left|stopped|ended(?! up)|dropped|cancell?ed|(?:gave|given|broke|broken|split|took|taken) up|promoted"
    r"|resigned|retired|graduated|divorced|separated|married|died|passed away|postponed|rescheduled|raised|lowered"
    r"|(?:in|de)creased|reduced|doubled|halved|(?:up|down|back) to \W?\d+|got rid|(?:paid|laid"
    r"|called) off|recovered"
    r"|healed|i meant|my mistake|was wrong|scratch that|turns out|new (?:job|address"
    r"|number|home|place|role)"
    r"|(?:um)?gezogen|gewechselt|gekündigt|aufgehört|verkauft|getrennt|gestorben|nicht mehr|ab (?:jetzt|sofort)"
    r"|déménagé|quitté|arrêté|vendu|désormais|mudad[oa]s?|mudé|mudamos|dejado|dejé|cambiado|ya no|trasferit[oaie]"
    r"|smesso|mudei|não mais|verhuisd|gestopt|niet meer)\b"
    r"|^\W*(?:actually|sorry|update|no)[,:]|(?<!for )(?<!right )(?<!years )(?<!while )\bnow\W*$",
    re.IGNORECASE,
)
# These often say only that something happened.
_HINTS = re.compile(
    r"\b(?:now|new|again|actually|updated?|moving|switching|changing|starting|started|began|joined|became|turned"
    r"|finished|lost|pushed|(?:went|gone) (?:up|down|back)|(?:took|taken|came|come) (?:\w+ )?off"
    r"|just (?:got|bought|signed|had))\b",
    re.IGNORECASE,
)
_ONLY_A_THOUGHT = re.compile(
    r"\b(?:thinking (?:of|about)|considering|wondering|looking for|might|maybe|if i|(?:love|like|want) to try"
    r"|(?:not|never|\w+n['’]t)(?: \w+)? (?:quit|changed|moved|switched|stopped|left|sold))\b",
    re.IGNORECASE,
)
# What people change most is told in unlike words: "I am a nurse" has little in common with "I was promoted".
_SPHERES = [
    re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for words in (
        r"(?:live|living|based|settled) (?:in|at|near|on|just)|mov(?:ed|ing) (?:back )?(?:to|into|house|out)"
        r"|relocat\w+|(?:my|our|a|new) (?:flat|apartment|house|home|address)",
        r"work(?:ing)? (?:as|at|for|in)|job|employer|promoted|hired|resigned|laid off|retired|career"
        r"|i(?:['’]m| am) an? (?:\w+ )?\w+(?:er|or|ist|ant|ian)",
        r"single|married|engaged|divorced|dating|(?:broke|broken|split) up|wife|husband|(?:boy"
        r"|girl)friend|fianc\w+",
    )
]
_WHOSE = re.compile(
    r"\W*(?:(i|we)\b|(?:my|our) (?:\w+ )?(sister|brother|son|daughter|mother|mum|mom|father|dad|parents|aunt|uncle"
    r"|cousin|grand\w+|friend|colleague|boss|neighbou?r)\b)",
    re.IGNORECASE,
)
_MOST_SUBJECTS = 2**16 - 1
_NAMING = 60  # characters
_BEFORE_THE_VERB = re.compile(
    rf".{{1,{_NAMING}}}?(?=[:=.] | (?:is|are|was|were|ha[sd]|have|will|must|should|can)\b)", re.IGNORECASE
)
_SAME_KIN = {"mum": "mother", "mom": "mother", "dad": "father"}
_SHRUG = re.compile(
    r"\b(?:(?:i|we)(?: \w+)? (?:do not|don['’]t|can['’]?t|cannot|could(?: not|n['’]t)|have no|haven['’]t)"
    r"|i(?:['’]m| am) (?:not|unable)|you(?: have not| haven['’]t| never| didn['’]t)|there(?:['’]s| is) no|^no)"
    r"(?: \w+){0,4}? (?:know|information|record|records|memory|access|idea|recall|remember|find|sure|aware|details"
    r"|told|mentioned|shared)\b",
    re.IGNORECASE,
)

_BUT = re.compile(r"\b(?:but|however|though)\b(?!,? (?:if|you can|I can|feel))", re.IGNORECASE)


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
    spheres: int = 0  # a bit each for home, work and partner
    subject: int = 0  # a checksum of whom it is about, or 0 if that is not plain
    # These two are for what is said of the world, and have a bit for each word.
    thing: int = 0  # what it is said of
    things: int = 0  # all that it names, if it tells of a change


def manner_of(text: str) -> Manner:
    text = text[:OPENING]
    lower = text.lower()
    distinct = set(tokens(lower, "letters"))
    parts = sentences(text, "mark") if "?" in text or "？" in text else [text] * (len(text) < SHORT // 2)
    asked = sum(len(one) for one in parts if _ASKS.search(one))
    spoken = _CALLED.sub("", text)
    return Manner(
        brevity=0.5 ** (len(text.encode()) / 55),  # a Chinese character says about as much as three letters
        asking=asked / max(len(text), 1),
        addresses=not distinct.isdisjoint(_SECOND_PERSON) or spoken != text,
        has_time=not distinct.isdisjoint(_TIMES) or bool(_TIME.search(lower)),
        has_name=bool(_NAME.search(spoken)),
        has_number=not distinct.isdisjoint(_NUMBERS) or any(map(str.isdigit, distinct)),
        shrugs=len(text) < LONGEST and bool(_SHRUG.search(text[: SHORT // 2])) and not _BUT.search(text),
    )


def statement_in(sentence: str) -> str | None:
    """The sentence, or its part before a question, if the speaker tells of themselves in it."""
    if _ASKS.search(sentence):
        return told[1] if (told := _BEFORE_THE_QUESTION.match(sentence)) else None
    return sentence if _OF_ONESELF.search(sentence) else None


def tells_of_an_end(sentence: str) -> bool:
    return bool(_ENDS.search(sentence)) and _is_meant(sentence)


def _is_meant(sentence: str) -> bool:
    """As against asked or only thought of. A question may follow a statement, though."""
    return not _ONLY_A_THOUGHT.search(sentence) and not (_ASKS.search(sentence) and len(sentences(sentence)) == 1)


def is_stance(statement: str) -> bool:
    return bool(_STANCE.search(statement))


def change_in(text: str, statements: list[str], speaker: str, subject: str) -> Change:
    parts = {1 << place: one for place, one in enumerate(reversed(statements))}
    if len(text) < SHORT and len(sentences(text.strip(" \n.!"))) <= 2:
        parts[WHOLE] = text
    meant = {bit: one for bit, one in parts.items() if _is_meant(one)}
    ending = sum(bit for bit, one in meant.items() if _ENDS.search(one))
    hinting = 0 if ending else sum(bit for bit, one in meant.items() if _HINTS.search(one))
    said = " ".join(statements)
    spheres = sum(1 << place for place, sphere in enumerate(_SPHERES) if sphere.search(said))
    if not subject and len(statements) == 1 and (whose := _WHOSE.match(said)):
        subject = speaker if whose[1] else _SAME_KIN.get(whose[2].lower(), whose[2])
    whom = crc32((role_of(subject) or subject).casefold().encode())
    change = Change(ending or hinting, bool(ending), spheres, whom and 1 + whom % _MOST_SUBJECTS)
    if statements:
        return change
    return change._replace(thing=_bits(_thing_in(text)), things=_bits(terms(text)) if change.changes else 0)


def _thing_in(text: str) -> list[str]:
    """What a sentence is about comes before its verb or colon. A date or a figure there is no part of its name."""
    opening = _BEFORE_THE_VERB.match(text)
    named = [one for one in terms(opening[0] if opening else text[:_NAMING]) if not _is_when(one)]
    return named if opening else named[:2]


def _is_when(term: str) -> bool:
    return term[0].isdigit() or term in _TERMS_OF_TIME


def _bits(words: list[str]) -> int:
    return sum({1 << crc32(word.encode()) % 64 for word in words})
