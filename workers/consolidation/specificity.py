"""Telling a sentence that says something from one that would fit anywhere."""

from afterword.retrieval.words import is_identifier, terms

# The words of good intentions, of manners, and of talk about the work that is not the work.
_VAGUE = frozenset(
    terms(
        """able actually additionally ahead always anything appropriate approach assist attention aware bad best
        better careful carefully certainly check clear clearly clue communicate communication complete consider
        correct correctly course day detail diligent don't double effective else ensure environment essential every
        everything feel fine first focus follow free future get glad go good great happy hard hello help helpful
        hey hi hope important improve information instruction issue keep key know learn let like look lot make
        matter maybe may mind mistake move must need never next no not note now ok okay pay plan please possible
        practice problem proceed proper properly quality question read really related remember right situation
        something sorry sound start step success successful suppose sure take task thank thing think thorough
        thoroughly time today try understand use user want way welcome well work wow yes yeah out up one
        """
    )
)


def particulars(text: str) -> set[str]:
    return set(terms(text)) - _VAGUE


def is_specific(text: str, least: int = 3) -> bool:
    found = particulars(text)
    return len(found) >= least or any(map(is_identifier, found))
