import pytest

from afterword.retrieval.index.searchable import sentences_of

ACCOUNT = "The pump failed. It was replaced. The tank was drained. All of it took two days."


@pytest.mark.parametrize(
    ("text", "speaker", "embedded"),
    [
        ('bark: to speak sharply; "I barked at my brother"', None, []),
        ("The sign said “We are closed. We open at nine.” Nobody came.", None, []),
        ('The sign said "closed". I went home.', None, ["I went home."]),
        ('Well. "I am vegan" is my motto.', "user", ['"I am vegan" is my motto.']),
        ("İşte bu. Çok güzel.", None, []),
        ("Fıstık alerjim var. Hangi müzeyi önerirsin?", "user", ["Fıstık alerjim var."]),
        ("هل عندي مرض السكري؟ عندي حساسية.", "user", ["عندي حساسية."]),
        ("卵アレルギーがあります。おすすめの店は？", "user", ["卵アレルギーがあります。"]),
        ("糖尿病の症状を教えて。治療法は何ですか。詳しく説明してください。", "user", []),
        ("Frau Yılmaz kommt. Bitte warten.", "Ana", []),
        ("The cake is for Ayşe. It is ready.", "Ana", []),
        ("Coeliac here. I love cake. Any recipes?", "user", ["Coeliac here.", "I love cake."]),
        (ACCOUNT, None, []),
        (ACCOUNT.replace(". All", ".\nAll"), None, ["All of it took two days."]),
        (ACCOUNT, "assistant", []),
    ],
)
def test_which_sentences_get_a_vector_of_their_own(text, speaker, embedded):
    assert sentences_of({"text": text, "speaker": speaker}).embedded == embedded


@pytest.mark.parametrize(
    ("text", "is_own"),
    [
        ("The export is I/O bound.", False),
        ("It runs twice, i.e. once too often.", False),
        ("Edit my.cnf first.", False),
        ("The loop reads rows[i] twice.", False),
        ("Good news--I passed.", True),
        ("-I live in Graz", True),
        ("ok,i moved (we both did)", True),
        ("That was Ines and I.", True),
    ],
)
def test_only_a_whole_word_is_the_writers_own_i(text, is_own):
    assert sentences_of({"text": text}).statements == [text] * is_own
