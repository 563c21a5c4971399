"""English orders: the verbs that open one, and whether two say the same."""

import re

from afterword.retrieval.text.vocabulary import DO_NOT, is_negative

HENCEFORTH = r"(?:from (?:now|here) on(?: out)?|going forward|henceforth|in (?:the )?future)"

_VERBS = """add annotate answer apply ask assign assume be break bump call catch check choose clean commit
    confirm consider consolidate consult convert create declare define delete describe document edit ensure
    explain extract favor favour fix follow format give group handle implement import include indent inspect
    keep leave let limit lint load log maintain make mark match mention minimi[sz]e mock move name omit
    organi[sz]e pass pin place prefer prefix preserve push put raise read rebase refer regenerate rely remember
    remove rename replace reply report request require respect respond return reuse review rewrite route run
    save search send set show sign skip sort speak specify split squash start stay stick stop store surface
    switch talk tell test think throw treat try update use validate verify wait work wrap write"""

# Many of them are nouns too, which the next words give away: "use of the API", "test coverage is low".
ORDER = rf"(?:{'|'.join(_VERBS.split())})(?! \w+ (?:is|are|lives?|looks|seems|will)\b| (?:is|are|of)\b)"


def same_order(one: str, other: str) -> bool:
    """Whether two rules differ at most in emphasis and punctuation, as "Don't push" and "Never push!" do."""
    return _bare(one) == _bare(other)


def differ_in_one_thing(one: str, other: str) -> bool:
    """As "Answer in French" and "Answer in German" do. Both may hold, and two prohibitions always can."""
    ours, theirs = ([word for word in _bare(text) if word not in ("a", "an", "the")] for text in (one, other))
    if len(ours) != len(theirs) or len(ours) < 3 or is_negative(f"{one} {other}"):
        return False
    differing = [place for place, word in enumerate(ours) if word.casefold() != theirs[place].casefold()]
    return len(differing) == 1 and differing[0] > 0


def is_order(text: str) -> bool:
    return bool(re.match(rf"(?i)(?:never|{DO_NOT}|{ORDER})\b", " ".join(_bare(text))))


def _bare(order: str) -> list[str]:
    order = re.sub(rf"(?i)^(?:(?:{HENCEFORTH}|please|always),? )*|,? (?:from now on|please)\W*$", "", order.strip())
    order = re.sub(rf"(?i)^(?:{DO_NOT}(?: ever)?|never)\b", "never", order.replace("`", ""))
    return (order[:1].lower() + order[1:]).rstrip(".!").split()
