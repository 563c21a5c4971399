import shutil
from unittest.mock import Mock

import pytest

from afterword import Memory
from afterword.retrieval.embedding.local import hub_folder
from afterword.retrieval.embedding.model import DEFAULT_MODEL, load_model
from afterword.retrieval.index.index import forget_all

GERMAN = [
    "Meine Tochter hat am Dienstag einen Termin beim Zahnarzt.",
    "Der Ersatzschlüssel liegt unter dem blauen Blumentopf.",
    "Wir haben die Wohnung in Leipzig im Frühling gekauft.",
    "Die Heizung wird jeden Oktober gewartet.",
]
ENGLISH = ["The kayak is in the shed.", "Invoices are paid monthly.", "The cat needs her pills."]


@pytest.fixture
def multilingual(tmp_path, monkeypatch):
    """A copy of the English model stands in, as these tests are about which model is chosen."""
    folder = shutil.copytree(hub_folder(DEFAULT_MODEL), tmp_path / "multilingual")
    monkeypatch.setenv("AFTERWORD_MULTILINGUAL_MODEL", str(folder))
    return folder


@pytest.mark.parametrize(
    ("texts", "is_foreign"),
    [
        (GERMAN[:1], True),
        (["Je suis allergique aux noix."], True),
        (["明天下午三点盘点仓库"], True),
        (["Я живу в Москве уже пять лет."], True),
        (ENGLISH + GERMAN[:2], True),
        (ENGLISH * 3 + GERMAN[:1], False),
        (["Use pnpm, never npm", "kubectl rollout restart nginx", "libfoo development files"], False),
        (["Hola!", "Dana Okoro", "Łukasz Wójcik approves the refunds in Łódź."], False),
    ],
)
def test_a_scope_gets_the_model_for_its_language_and_says_so(local, multilingual, texts, is_foreign):
    local.observe_many({"text": text} for text in texts)
    found = local.recall(texts[0])
    assert (local.receipt(found.receipt).model != DEFAULT_MODEL) == is_foreign
    assert (str(multilingual) in (found.notice or "")) == is_foreign


def test_a_tools_output_does_not_decide(local, multilingual):
    local.observe_many([{"text": ENGLISH[0]}, *({"text": text, "speaker": "tool"} for text in GERMAN)])
    assert local.index().model == DEFAULT_MODEL


def test_a_model_that_the_user_names_is_kept(tmp_path, multilingual):
    with Memory.open(tmp_path / "store", model=DEFAULT_MODEL) as memory:
        memory.observe(GERMAN[0])
        assert (memory.index().model, memory.recall("Zahnarzt").notice) == (DEFAULT_MODEL, None)


def test_receipts_from_before_a_change_of_model_still_open(local, multilingual):
    local.observe(ENGLISH[0])
    before = local.recall("Where is my canoe?")
    local.observe_many({"text": text} for text in GERMAN)
    assert local.recall("Zahnarzt").notice
    assert local.prompt(before.receipt) == before.prompt() != ""
    assert local.verify(receipts=True).ok


def test_with_no_multilingual_model_keywords_decide_and_it_says_so(local, cli, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MULTILINGUAL_MODEL", "not a model")
    local.observe_many({"text": text} for text in GERMAN)
    found = local.recall("Wo liegt der Ersatzschlüssel?")
    assert [hit.text for hit in found] == GERMAN[1:2]
    assert "keywords alone decide" in found.notice
    assert not local.recall("Wie entstehen schwarze Löcher?")
    assert "keywords alone decide" in cli("recall", "Heizung")


def test_the_past_is_recalled_with_the_model_of_its_time(local, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MULTILINGUAL_MODEL", "not a model")
    local.observe_many({"text": text} for text in ENGLISH)
    before = local.recall("Where is my canoe?")
    local.observe_many({"text": text} for text in GERMAN)
    assert not local.recall("Where is my canoe?")  # keywords alone decide now

    forget_all()
    monkeypatch.setattr(load_model(), "encode", encode := Mock(wraps=load_model().encode))
    again = local.recall("Where is my canoe?", as_of=before.position)
    assert [(hit.text, hit.score) for hit in again] == [(ENGLISH[0], pytest.approx(before.hits[0].score))]
    assert (again.notice, again.pending) == (None, 0)
    assert local.replay().not_reproduced == {}
    assert {text for call in encode.call_args_list for text in call.args[0]}.isdisjoint(GERMAN)


def test_feedback_does_not_drown_the_language(local, multilingual):
    records = local.observe_many({"text": text} for text in ["Hallo!", *GERMAN])
    for number in range(450):
        local.feedback(records[1], "used", key=str(number))
    assert local.index().model != DEFAULT_MODEL


def test_an_erasure_can_change_the_language_in_a_process_that_is_open(local, multilingual):
    local.observe_many({"text": text, "session": "de"} for text in GERMAN * 4)
    local.observe_many({"text": text} for text in [*ENGLISH * 5, ENGLISH[0]])
    assert local.index().model != DEFAULT_MODEL
    local.erase(session="de", reason="Asked.")
    local.index()
    assert local.index().model == DEFAULT_MODEL
