import random

import pytest

from afterword.retrieval.reminders.matching import Action, bearing
from afterword.retrieval.reminders.screening import Advice, screen
from tests.retrieval.reminders.test_matching import CASES

LESSONS = [(text, trigger) for text, trigger, *_ in CASES]
ACTIONS = [action for *_, wanted, unwanted in CASES for action in wanted + unwanted]
ODD = r"""bought buy Łódź lodz 数据库 o'clock isn’t GitHub github *.sql db/*.sql ./run.sh Makefile . ./
`x=1` print() C:\shop\db\schema.sql db\seeds.sql pyt/home/ana/shop/est ERR_OSSL_EVP TS2304
--no-gpg-sign never edit""".split()  # noqa: SIM905
WORDS = ODD * 5 + " ".join([*map(" ".join, LESSONS), *(f"{one.command} {one.file}" for one in ACTIONS)]).split()


def varied(chance, text):
    """With a few words dropped, replaced or added."""
    words = text.split(" ")
    for _ in range(chance.randrange(3) if text else 0):
        at = chance.randint(0, len(words))
        words[at : at + chance.randrange(2)] = chance.sample(WORDS, chance.randrange(3))
    return " ".join(words)


@pytest.mark.parametrize("stemmed", [False, True])
def test_screening_loses_nothing_that_the_matcher_finds_and_sets_most_of_the_rest_aside(stemmed):
    chance = random.Random(stemmed)
    lessons = [*LESSONS, *((varied(chance, text), varied(chance, trigger)) for text, trigger in LESSONS * 8)]
    lessons += [(f"Mind {word} here.", "") for word in ODD]
    actions = [*ACTIONS, *(Action(f"touch {word}") for word in ODD)]
    actions += [Action(file=word, folder="C:\\shop") for word in ODD]
    for one in ACTIONS * 2:
        fields = {name: varied(chance, getattr(one, name)) for name in ("command", "file", "text", "error")}
        actions.append(one._replace(**fields, folder=chance.choice([one.folder, "", "C:\\shop"])))

    found = passed = 0
    for action in actions:
        advice = {n: Advice({"text": text, "trigger": trigger}) for n, (text, trigger) in enumerate(lessons)}
        screened = screen(action, {n: one.stemmed() for n, one in advice.items()} if stemmed else advice)
        bearing_on = {n for n, lesson in enumerate(lessons) if bearing(action, *lesson)}
        assert [lessons[n] for n in bearing_on - screened] == [], action
        found, passed = found + len(bearing_on), passed + len(screened)
    assert 1_000 < found < passed < len(actions) * len(lessons) / 4
