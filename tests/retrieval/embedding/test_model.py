import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
from huggingface_hub import constants

from afterword import Memory, ModelError
from afterword.retrieval.embedding import local, model
from afterword.retrieval.embedding.local import LocalModel, _tokenizer, hub_folder
from afterword.retrieval.embedding.model import DEFAULT_MODEL, load_model

TEXTS = ["The kayak is in the shed.", "Invoices are paid monthly.", "The cat needs her pills."]


def test_a_model_can_be_a_folder(tmp_path):
    shutil.copytree(hub_folder(DEFAULT_MODEL), tmp_path / "model")
    with Memory.open(tmp_path / "store", model=tmp_path / "model") as memory:
        memory.observe_many({"text": text} for text in TEXTS)
        assert memory.recall("Where is my canoe?")[0].text == TEXTS[0]


def test_a_model_that_cannot_be_downloaded_gets_one_clear_line(tmp_path):
    Memory.open(tmp_path / "store").close()
    command = [sys.executable, "-m", "afterword", "--store", tmp_path / "store", "recall", "canoe"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    result = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "cannot be downloaded" in result.stderr


def cached(cache, repository, weights):
    real, home = hub_folder(DEFAULT_MODEL), cache / f"models--{repository.replace('/', '--')}"
    (folder := home / "snapshots" / real.name).joinpath("onnx").mkdir(parents=True)
    (home / "refs").mkdir()
    (home / "refs/main").write_text(real.name)
    (folder / "tokenizer.json").symlink_to(real / "tokenizer.json")
    (folder / "onnx" / weights).symlink_to(real / "onnx/model_quantized.onnx")
    return folder


def test_a_cache_that_another_program_filled_is_not_taken_on_trust(tmp_path, monkeypatch):
    downloads = []

    def download(repository, revision):
        downloads.append((repository, revision))
        raise ModelError("offline")

    revision = cached(tmp_path, DEFAULT_MODEL, "model.onnx").name
    other = cached(tmp_path, "some/other", "model.onnx")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(local, "_download", download)
    with pytest.raises(ModelError, match="offline"):
        hub_folder(DEFAULT_MODEL)
    assert model._load("some/other").name == f"some/other@{revision[:12]}/model"
    (other / "1_Pooling").mkdir()
    (other / "1_Pooling/config.json").write_text("{}")
    assert hub_folder("some/other") == other
    assert downloads == [(DEFAULT_MODEL, revision), ("some/other", revision)]


def test_a_cached_model_loads_though_the_hub_never_answers(tmp_path):
    folder = cached(tmp_path, "some/other", "model.onnx")
    program = (
        "import afterword.retrieval.embedding.local as l; l._HUB_SECONDS = 0.1; print(l.hub_folder('some/other'))"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {"HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        settings["HF_ENDPOINT"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        done = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, timeout=60)
    assert done.stdout.decode().strip() == str(folder)


def test_every_release_of_tokenizers_reads_a_text_alike():
    file = hub_folder(DEFAULT_MODEL) / "tokenizer.json"
    tokenize, ids = _tokenizer(file), json.loads(file.read_bytes())["model"]["vocab"]
    assert list(tokenize("Café [SEP]").ids) == [ids[token] for token in ("[CLS]", "cafe", "[", "sep", "]", "[SEP]")]
    assert list(tokenize("word " * 600).ids) == [ids["[CLS]"], *[ids["word"]] * 510, ids["[SEP]"]]


def test_a_texts_vector_does_not_depend_on_its_company(monkeypatch):
    monkeypatch.setattr(LocalModel, "_encode_one", LocalModel._encode_one.__wrapped__)  # the suite caches it
    assert (load_model().embed(TEXTS * 2)[0] == load_model().embed(TEXTS[:1])[0]).all()


@pytest.mark.parametrize("pooling", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_pooling_by_the_first_token_is_read_in_either_spelling(tmp_path, pooling):
    folder = shutil.copytree(hub_folder(DEFAULT_MODEL), tmp_path / "model")
    averaged = LocalModel(folder)
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    first = LocalModel(folder)
    assert first.embed(TEXTS)[0] @ averaged.embed(TEXTS)[0] < 0.9
    assert first.name != averaged.name


@pytest.mark.parametrize("ending", ["_data", ".data"])
def test_a_folders_name_covers_weights_that_are_kept_beside_the_graph(tmp_path, ending):
    folder = shutil.copytree(hub_folder(DEFAULT_MODEL), tmp_path / "model")
    names = set()
    for weights in (b"one", b"other"):
        (folder / f"onnx/model_quantized.onnx{ending}").write_bytes(weights)
        names.add(LocalModel(folder).name)
    assert len(names) == 2
