import pytest

from afterword.retrieval.text.terms import sieve, terms, tokens


@pytest.mark.parametrize(
    ("written", "asked"),
    [("Łódź", "lodz"), ("bought tickets", "buy ticket"), ("GitHub", "github"), ("src/config.json", "config.json")],
)
def test_other_spellings_give_the_same_terms(written, asked):
    assert set(terms(asked)) <= set(terms(written))


def test_identifiers_stay_apart():
    assert len({terms(name)[-1] for name in ("C++", "C#", "INC-113", "INC-1130", "ERR_42")}) == 5


@pytest.mark.parametrize("word", ["СЧЕТА", "«ЖУРНАЛ»", "Ящик", "ΘΕΜΑ", "ÆRØ", "Œuvre", "GRÖßE"])
def test_capitals_make_no_difference_in_any_alphabet(word):
    assert terms(word) == terms(word.lower())


@pytest.mark.parametrize(("marked", "plain"), [("سِعْر", "سعر"), ("مُسْتَوْدَع", "مستودع"), ("שָׁלוֹם", "שלום")])
def test_an_arabic_or_hebrew_word_is_one_term_with_or_without_vowel_marks(marked, plain):
    assert terms(marked) == terms(plain)
    assert len(terms(plain)) == 1


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ("search", "Zoe's C++ rm f a_b.py 1.5"),
        ("plain", "Zoë s C++ rm f a b py 1 5 仓库"),
        ("characters", "Zoë s C rm f a_b py 1 5 仓 库"),
        ("letters", "o s rm f a b py 1 5"),
        ("name", "Zoë rm a_b py 仓库"),
        ("step", "Zoë s C + + rm -f a_b py > -1 5 仓库"),
        ("claim", "Zoë's C++ rm -f a_b.py > -1.5 仓库"),
        ("model", "Zo ë ' s C + + : rm - f a _ b . py > - 1 . 5 仓 库"),
    ],
)
def test_each_cut_keeps_what_its_comparison_turns_on(cut, expected):
    assert tokens("Zoë's C++: rm -f a_b.py > -1.5 仓库", cut) == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "Dying skies",
        "Happy usability, nobly hoping",
        "We went and BOUGHT it",
        "O'Brien's src/fooBar.py",
        "Łódź 東京",
    ],
)
def test_a_sieve_passes_every_text_that_has_the_term(text):
    assert all(sieve([opening])(text) for term in terms(text) for opening in (term, term[:6]))


def test_a_sieve_stops_a_text_that_cannot_have_it():
    assert not sieve(terms("allergic peanuts went"))("The depot opens at seven.")
