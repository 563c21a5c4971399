import pytest

from afterword.retrieval.text.sentences import excerpt, passages, quotable_sentences, sentences


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("prose", "Ask Dr. Wu.| Is 1.5 out?No\n|好。|हाँ।| Yes"),
        ("passage", "Ask Dr.| Wu.| Is 1.5 out?No\n|好。|हाँ।| Yes"),
        ("mark", "Ask Dr.| Wu.| Is 1.|5 out?|No\n|好。|हाँ।| Yes"),
    ],
)
def test_where_each_rule_ends_a_sentence(rule, expected):
    assert sentences(expected.replace("|", ""), rule) == expected.split("|")


def test_only_a_writers_own_prose_is_quotable():
    text = "# Notes\n- Oil it, e.g. weekly. Then rest.\n> They said so.\n```\nmake all\n```\n" + "x" * 500
    assert quotable_sentences(text) == ["Oil it, e.g. weekly.", "Then rest."]


@pytest.mark.parametrize(("text", "expected"), [(" a\n b ", "a b"), ("a b c", "a b c"), ("a\n" * 99, "a a a…")])
def test_an_excerpt_is_one_line_and_marked_if_cut(text, expected):
    assert excerpt(text, 5) == expected


@pytest.mark.parametrize("text", ["It rained all day. " * 300, "word " * 1000, "仓库盘点" * 300, "x" * 5000])
def test_passages_are_short_and_lose_nothing(text):
    parts = passages(text)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert max(map(len, parts)) <= 1024


def test_passages_end_with_a_sentence_where_they_can():
    assert all(part.endswith("day.") for part in passages("It rained all day. " * 300))


@pytest.mark.parametrize("sentence", ["गोदाम सुबह छह बजे खुलता है।", "متى يفتح المستودع في الصباح؟"])
def test_passages_end_with_a_sentence_in_other_scripts(sentence):
    assert all(part.endswith(sentence) for part in passages(f"{sentence} " * 43 + "Ok. " + f"{sentence} " * 4))
