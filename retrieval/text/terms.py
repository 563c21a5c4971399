"""Cutting text into words, and words into the terms that keyword search matches."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import Literal

import Stemmer

from afterword.retrieval.text.scripts import UNSPACED

_UNSPACED_RUN = f"[{UNSPACED}]+"
# Hebrew and Arabic are mostly written without these.
_VOWEL_MARKS = "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670]"

# What counts as a word depends on what is to be compared. The index rests on `search` and `letters`, stored
# vectors on `model`, and the names of stored patterns on `claim`, so a change to those needs a new version.
Cut = Literal["search", "plain", "characters", "letters", "name", "step", "claim", "model"]
_CUTS: dict[Cut, str] = {
    # Words and whole identifiers, in ASCII.
    "search": r"[A-Za-z0-9]+(?:(?:[-_./:]+|')[A-Za-z0-9]+)*(?:\+\+|#)?",
    # Words in any script, with no punctuation but that of `C++` and `C#`.
    "plain": r"[^\W_]+[+#]*",
    # Words, and each character of Chinese and Japanese.
    "characters": r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+",
    # Runs of small letters, and runs of digits.
    "letters": r"[a-z]+|\d+",
    # The parts of a person's name, without initials.
    "name": r"\w[\w-]+",
    # Flags, numbers, words and operators. `\w` alone would leave out vowel signs, tone marks and symbols.
    "step": r"(?<![\w-])--?\w+|\d+(?:\.\d+)+|(?:\w|[^\s\x00-\x7f])+|[<>=+*%$~#/|&]|!=",
    # Signed numbers, whole identifiers, flags, and each sign that is more than a pause.
    "claim": (
        r"(?<![\w.])[-+]?\d+(?:[.,:]\d+)*|\w+(?:[-_./:']+\w+)*(?:\+\+|#)?|--?\w[\w-]*|[^\w\s.,;:'\"“”`()—–-]"
    ),
    # Stands in for any model's tokens, so that passages are the same whichever model embeds them.
    "model": r"[A-Za-z]{1,8}|\d{1,3}|\S",
}
_MOST_SIEVED = 12  # beyond so many, looking for each takes longer than it saves
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$", re.IGNORECASE)
_IDENTIFIER = re.compile(r"[A-Za-z].*\d|\d[-_./:]*[A-Za-z]{3}|\w\w[_./:]+\w\w|[a-z][A-Z]|\+\+|#|\d{5}|\d\.\d+\.\d")

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can
    could did do does doing during each for from had has have having he her here hers him his how i if in
    into is it its just me might mine more most much many my of on or other our ours own same shall she should
    so some such than that the their theirs them then there these they this those through to too until us
    very was we were what when where which while who whom whose why will with would you your yours
    """.split()  # noqa: SIM905
)

# Stems change with tense only where the verb is regular, and questions are asked in another tense.
_PLAIN_FORMS = dict(
    pair.split(">")
    for pair in """ate>eat eaten>eat became>become began>begin begun>begin bought>buy broke>break broken>break
    brought>bring built>build came>come caught>catch children>child chose>choose chosen>choose drank>drink
    drawn>draw drew>draw driven>drive drove>drive fed>feed fell>fall felt>feel flew>fly flown>fly
    forgot>forget forgotten>forget fought>fight found>find froze>freeze frozen>freeze gave>give given>give
    gone>go got>get gotten>get grew>grow grown>grow heard>hear held>hold hid>hide hidden>hide hung>hang
    kept>keep knew>know known>know learnt>learn led>lead lent>lend lost>lose made>make meant>mean men>man
    met>meet paid>pay ran>run ridden>ride rode>ride said>say sang>sing sat>sit saw>see seen>see sent>send
    shot>shoot shown>show slept>sleep sold>sell spent>spend spoke>speak spoken>speak stole>steal stolen>steal
    stood>stand stuck>stick sung>sing swam>swim taken>take taught>teach thought>think threw>throw thrown>throw
    told>tell took>take understood>understand went>go woke>wake women>woman won>win wore>wear worn>wear
    written>write wrote>write""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """The stems of a text's words, in order. An identifier counts whole, marked `=`, and by its parts."""
    found = list(chain.from_iterable(map(_terms_of, tokens(text))))
    if not text.isascii():
        for run in re.findall(_UNSPACED_RUN, unicodedata.normalize("NFKC", text)):
            found += [*run, *(first + second for first, second in pairwise(run))]
    return found


def sieve(openings: Iterable[str]) -> Callable[[str], bool]:
    """A test far quicker than `terms`. It passes every text with a term that opens so, and a few others."""
    if len(wanted := tuple(openings)) > _MOST_SIEVED:
        return lambda _text: True
    bare = (one.removeprefix("=") for one in wanted)
    spellings = {one[:1] + one[1:].rstrip("eily") for one in bare}  # the only letters that a stemmer puts in
    spellings.update(form for form, stem in _irregular_stems() if stem.startswith(wanted))
    return lambda text: not text.isascii() or any(map(text.lower().replace("'", "").__contains__, spellings))


@cache
def _irregular_stems() -> list[tuple[str, str]]:
    return [(form, stem) for form in _PLAIN_FORMS for stem in _stems([form])]


def tokens(text: str, cut: Cut = "search") -> list[str]:
    """Words as written. For search they are spelt in ASCII, so that `Łódź` is `Lodz`."""
    if cut == "search" and not text.isascii():
        text = re.sub(r"[^\x00-\x7f]+", _in_ascii, text)
    return _pattern(cut).findall(text)


def token_matches(text: str, cut: Cut) -> Iterator[re.Match[str]]:
    return _pattern(cut).finditer(text)


def is_identifier(term: str) -> bool:
    return term.startswith("=")


@cache
def _pattern(cut: Cut) -> re.Pattern[str]:
    """Compiled when first needed, as a hook needs only one."""
    return re.compile(_CUTS[cut])


def _in_ascii(foreign: re.Match[str]) -> str:
    spaced = re.sub(_UNSPACED_RUN, " ", re.sub(_VOWEL_MARKS, "", unicodedata.normalize("NFKC", foreign[0])))
    around = foreign.string[max(foreign.start() - 1, 0) : foreign.end() + 1]
    in_capitals = around.replace("ß", "").isupper()
    return "".join(_spelt(sign, in_capitals) for sign in spaced)


def _spelt(sign: str, in_capitals: bool) -> str:
    from anyascii import anyascii

    spelt = "e" if sign == "ع" else anyascii(sign)  # whose own spelling, a backtick, would end the word
    if in_capitals and (sign.isupper() or sign == "ß"):
        return spelt.upper()  # `Ч` is `Ch`, which among capitals would be taken for camel case
    # A dash or an emoji would otherwise be spelt with the punctuation that joins an identifier.
    return spelt if unicodedata.category(sign)[0] in "LMN" or sign == "’" else f" {spelt} "


@lru_cache(maxsize=16_384)
def _terms_of(token: str) -> tuple[str, ...]:
    if token.isalpha() and token[1:].islower():  # as most are: a plain word
        return _stems([token.lower()])
    token = _CLITIC.sub("", token).replace("'", "")
    whole = token.lower()
    words = [part.lower() for part in _PART.findall(token)]
    if len(words) > 1 and whole.isalnum():
        words.append(whole)  # so that `github` finds `GitHub`
    stems = _stems(words)
    if _IDENTIFIER.search(token[:200]):
        stems += (f"={whole}",)
        if "/" in whole and "." in (file := whole.rpartition("/")[2]):
            stems += (f"={file}",)
    return stems


def _stems(words: list[str]) -> tuple[str, ...]:
    # A stemmer must not be shared between threads, and costs next to nothing to make.
    stemmer = Stemmer.Stemmer("english", 0)
    return tuple([stemmer.stemWord(_PLAIN_FORMS.get(word, word)) for word in words if word not in STOP_WORDS])
