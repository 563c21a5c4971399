"""The words for "this week" and its like in other languages, and for the sentences that such a time can end.

One ends only if it has a verb for being somewhere or having something on, and no sign of the past or of habit.
"""

import re
from functools import cache
from typing import NamedTuple

from afterword.retrieval.text.vocabulary import WEEKDAYS

_TIMES = (
    *("today", "tomorrow", "day after tomorrow", "this week", "next week", "this weekend", "this month"),
    *(f"until {day}" for day in WEEKDAYS),
)


class _Language(NamedTuple):
    """Patterns, of which `times` and `weekdays` have one for each of `_TIMES`, with commas between."""

    times: str
    until: str
    weekdays: str
    passing: str
    lasting: str


_SPACED = (
    _Language(
        r"heute,(?<!heute )(?<!am )(?<!guten )morgen,übermorgen,dieser? woche,(?:nächste|kommende)r? woche,"
        r"(?:am|dieses|übers) wochenende,diese[nm] monat",
        "bis (?:zum )?",
        "montag,dienstag,mittwoch,donnerstag,freitag,samstag,sonntag",
        "bin|sind|ist|habe?|haben|hat|bleiben?|arbeiten?|fliegen?|fahren?|muss|müssen|kommt|kommen|wohnen?",
        r"war\w*|hatte\w*|wurde\w*|seit|ab|jede\w*|immer|nie|zieh\w+|bekommen|verloren|erfahren|begonnen|\w+iert"
        r"|(?:an|auf|aus|ein|um|ab)?ge\w{2,}(?:t|en)",
    ),
    _Language(
        r"aujourd['’]hui|ce soir,(?<!après-)demain,après-demain,cette semaine,la semaine prochaine,ce week-?end,"
        r"ce mois(?:-ci)?",
        "jusqu['’](?:à|au) ",
        "lundi,mardi,mercredi,jeudi,vendredi,samedi,dimanche",
        "suis|sommes|est|ai|avons|reste|restons|travaille|pars|partons|vais|allons|dois|devons",
        r"(?:ai|avons|a|ont|suis|sommes|est) (?:\w+ment )?(?!ici\b|au\b|du\b|occupé)\w+(?:ée?s?|is|i|u)|étai\w+"
        r"|avai\w+|depuis|dès|à partir|chaque|toujours|jamais|déménag\w+|commenc\w+",
    ),
    _Language(
        r"hoy(?! en día)|esta (?:noche|tarde),(?<!la )(?<!esta )(?<!pasado )mañana,pasado mañana,esta semana,"
        r"la (?:próxima semana|semana que viene),este fin de semana,este mes",
        "hasta el ",
        "lunes,martes,miércoles,jueves,viernes,sábado,domingo",
        "estoy|estamos|está|es|tengo|tenemos|voy|vamos|trabajo|quedo|quedamos|viajo|vuelo",
        r"he|hemos|ha|han|fue|fui|tuve|estuve|\w{2,}ó|desde|a partir|cada|siempre|nunca|mud\w+|emp(?:ie|e)z\w+",
    ),
    _Language(
        r"oggi|stasera,domani,dopodomani,questa settimana,la (?:prossima settimana|settimana prossima),"
        r"questo (?:fine settimana|weekend),questo mese",
        "fino a ",
        "lunedì,martedì,mercoledì,giovedì,venerdì,sabato,domenica",
        "sono|siamo|sto|è|ho|abbiamo|resto|lavoro|vado|andiamo|parto|devo",
        r"(?:ho|abbiamo|ha|sono|siamo|è) (?:appena )?(?!malat|occupat)\w+(?:[aiut]t|es|rs)[oaie]|ero|era|ogni"
        r"|sempre|mai|da (?:oggi|domani|questa)|trasfer\w+|inizi\w+",
    ),
    _Language(
        r"hoje(?! em dia)|esta noite,(?<!de )amanhã,depois de amanhã,n?es[ts]a semana,"
        r"(?:próxima semana|semana que vem),n?es[ts]e fim de semana,n?es[ts]e mês",
        "até (?:[ao] )?",
        "segunda,terça,quarta,quinta,sexta,sábado,domingo",
        "estou|estamos|está|é|tenho|temos|vou|vamos|trabalho|fico|viajo",
        r"fui|foi|tive|estive|(?!estou)\w{3,}(?:ei|ou)|desde|a partir|cada|sempre|nunca|mud\w+|começ\w+",
    ),
    _Language(
        r"vandaag|vanavond,morgen,overmorgen,deze week,volgende week,dit weekend,deze maand",
        "tot (?:en met )?",
        "maandag,dinsdag,woensdag,donderdag,vrijdag,zaterdag,zondag",
        "ben|zijn|heb|hebben|blijf|werk|ga|gaan|moet|zit",
        r"en|was|waren|had|hadden|sinds|vanaf|elke|altijd|nooit|verhui\w+|begon\w+|(?:op|aan|uit)?ge\w{2,}(?:d|t|en)",
    ),
)
_CHINESE = _Language(
    "今天|今晚,明天,后天,[这本]个?(?:周|星期)(?!末),下个?(?:周|星期)(?!末),这个?周末,这个月|本月",
    "到(?:周|星期)",
    "一,二,三,四,五,六,[日天]",
    "[在有要去]|出差|休假|请假",
    "[了过每从搬]|开始|一直|总是",
)
_CUES = (
    *("heute", "morgen", "woche", "monat", "bis ", "hui", "soir", "demain", "semaine", "ce week", "mois", "jusqu"),
    *("hoy", "noche", "tarde", "mañana", "semana", "este mes", "hasta", "oggi", "stasera", "domani", "settimana"),
    *("questo", "fino a", "hoje", "noite", "amanhã", "mês", "até ", "vandaag", "vanavond", "deze ", "volgende"),
    *("dit week", "tot ", *"天晚周期月"),
)


def names_a_time(lower: str) -> bool:
    return any(map(lower.__contains__, _CUES))


def times_in(sentence: str) -> list[tuple[str, str]]:
    """Those that end it, each as it was written and in English."""
    for times, passing, lasting in _compiled() if names_a_time(sentence.lower()) else ():
        if (found := list(times.finditer(sentence))) and passing.search(sentence):
            return [] if lasting.search(sentence) else [(one[0], _TIMES[(one.lastindex or 1) - 1]) for one in found]
    return []


@cache
def _compiled() -> list[list[re.Pattern[str]]]:
    def patterns(language: _Language, edge: str) -> list[re.Pattern[str]]:
        times = [*language.times.split(","), *(language.until + day for day in language.weekdays.split(","))]
        every = "|".join(f"({one})" for one in times), language.passing, language.lasting
        return [re.compile(f"{edge}(?:{one}){edge}", re.IGNORECASE) for one in every]

    return [*(patterns(one, r"\b") for one in _SPACED), patterns(_CHINESE, "")]
