"""Telling an English order by the verb that opens it."""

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
