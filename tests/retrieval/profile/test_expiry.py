from datetime import UTC, datetime

import pytest

from afterword.retrieval.profile.expiry import expiry_of

WEDNESDAY = datetime(2031, 3, 5, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("sentence", "last_day"),
    [
        ("I'm off today.", "2031-03-05"),
        ("My exam is tomorrow.", "2031-03-06"),
        ("I'm in Rome this week.", "2031-03-09"),
        ("I'm away next week.", "2031-03-16"),
        ("I'm here until Friday.", "2031-03-07"),
        ("I'm abroad for the next two weeks.", "2031-03-19"),
        ("I'm on call this month.", "2031-03-31"),
        ("I'm subletting until 10 February.", "2032-02-10"),
        ("I fly out tonight and I'm back on Monday.", "2031-03-10"),
        ("I'm working from home today.", "2031-03-05"),
        ("I'm away from Monday until Friday.", "2031-03-07"),
        ("I've got a dentist's appointment tomorrow.", "2031-03-06"),
        ("I'm flying back from Rome tomorrow.", "2031-03-06"),
        ("Ich bin diese Woche in Rom.", "2031-03-09"),
        ("Morgen habe ich einen Termin.", "2031-03-06"),
        ("Wir bleiben bis Freitag in Graz.", "2031-03-07"),
        ("Je suis à Lille jusqu'à samedi.", "2031-03-08"),
        ("J'ai un examen après-demain.", "2031-03-07"),
        ("Estoy en Lima la próxima semana.", "2031-03-16"),
        ("Questo mese lavoro da casa.", "2031-03-31"),
        ("Estou doente hoje.", "2031-03-05"),
        ("Ik ben dit weekend in Gent.", "2031-03-09"),
        ("我这周在上海。", "2031-03-09"),
    ],
)
def test_a_time_that_is_named_ends_the_sentence(sentence, last_day):
    assert str(expiry_of(sentence, WEDNESDAY).last_day) == last_day


@pytest.mark.parametrize(
    "sentence",
    [
        "I live in Rome.",
        "I was diagnosed today.",
        "We adopted a dog this week.",
        "I swim every week on Friday.",
        "From tomorrow I'm vegan.",
        "I work nights from next week.",
        "I'm in the new team from Monday, and I fly out tomorrow.",
        "The kids got a puppy today.",
        "I'm head of sales from early next month.",
        "I teach piano on Saturday mornings.",
        "I've been sober for three months.",
        "Wir sind heute nach Bremen gezogen.",
        "Ab morgen bin ich Veganer.",
        "Ich habe jeden Morgen Rückenschmerzen.",
        "J'ai adopté un chien cette semaine.",
        "Trabajo por la mañana.",
        "Hoy he dejado de fumar.",
        "Oggi ho comprato una casa.",
        "Hoje comprei um carro e estou feliz.",
        "Ik ben vandaag getrouwd.",
        "我今天在上海买了房子。",
    ],
)
def test_what_has_happened_or_goes_on_has_no_end(sentence):
    assert expiry_of(sentence, WEDNESDAY) is None
