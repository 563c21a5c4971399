import importlib
import os
import sys

import faiss
import numpy as np
import pytest

from afterword.retrieval import index
from afterword.retrieval.index.postings import Keywords
from afterword.retrieval.index.shortlist import Shortlist
from afterword.retrieval.index.stored import block_type
from afterword.retrieval.index.vectors import EXACT_UP_TO, Vectors

COUNT, WIDTH = EXACT_UP_TO + 2_000, 384


def like_embeddings(count, random):
    """Real ones vary in far fewer directions than they have dimensions."""
    return random.normal(size=(count, 48)) @ np.random.default_rng(9).normal(size=(48, WIDTH)) * 3


@pytest.fixture(scope="module")
def large():
    block = np.zeros(COUNT, block_type(WIDTH))
    block["position"] = np.arange(1, COUNT + 1)
    block["code"] = like_embeddings(COUNT, np.random.default_rng(0))
    block["scale"] = 1 / np.linalg.norm(block["code"], axis=1)
    vectors = Vectors(WIDTH)
    vectors.extend(block, COUNT)
    return vectors


@pytest.mark.parametrize("share", [1, 0.5, 0.15, 0.01])
def test_the_compressed_search_keeps_the_exact_top_ten_under_any_filter(large, share):
    random = np.random.default_rng(1)
    allowed = random.random(COUNT + 1) < share
    allowed[0] = False
    positions, kept = np.flatnonzero(allowed), []
    for query in like_embeddings(20, random).astype(np.float32):
        exact = positions[np.argsort(-large.similarities(query, positions)[0])[:10]]
        found = large.nearest(query, 64, allowed)
        assert allowed[found].all()
        kept += np.isin(exact, found).tolist()
    assert large.trained_on
    assert np.mean(kept) >= 0.98


def test_postings_are_the_same_whenever_they_were_settled():
    random, keywords, naive = np.random.default_rng(0), Keywords(), {}
    for position in range(1, 300):
        naive[position] = [f"t{term}" for term in random.integers(position // 5 + 2, size=6)]
        keywords.add(position, naive[position])
        if position % 70 == 0:
            keywords.settle()
    for term in (f"t{number}" for number in range(65)):
        expected = [(place, terms.count(term)) for place, terms in naive.items() if term in terms and place <= 290]
        assert list(zip(*keywords.postings(term, 290), strict=True)) == expected


def test_signs_find_most_of_the_nearest_among_a_few_of_the_records(large):
    positions, kept = np.arange(1, COUNT, 6), []
    traits = np.isin(np.arange(COUNT + 1), positions).astype(np.uint8)
    shortlist, everyone = large.shortlist(traits, 1), np.ones(COUNT + 1, bool)
    for query in like_embeddings(20, np.random.default_rng(2)).astype(np.float32):
        exact = positions[np.argsort(-large.similarities(query, positions)[0])[:5]]
        kept += np.isin(exact, shortlist.nearest(query[None], 64, everyone)).tolist()
    assert np.mean(kept) >= 0.95


def test_of_equal_signs_the_latest_are_kept():
    shortlist, positions, same = Shortlist(WIDTH), np.arange(1, 201), np.ones((200, WIDTH), np.float32)
    shortlist.extend(positions, positions, same)
    assert shortlist.nearest(same[:2], 8, np.ones(201, bool)).tolist() == list(range(193, 201))


def test_a_search_leaves_the_callers_number_of_threads(large):
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(3)
    large.nearest(np.ones(WIDTH, np.float32), 8, np.ones(COUNT + 1, bool))
    after = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(before)
    assert after == 3


@pytest.mark.parametrize(
    ("platform", "given", "then"), [("darwin", None, "TRUE"), ("darwin", "FALSE", "FALSE"), ("linux", None, None)]
)
def test_a_second_openmp_is_allowed_only_on_macos_and_if_the_user_has_not_chosen(
    monkeypatch, platform, given, then
):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(os, "environ", {"KMP_DUPLICATE_LIB_OK": given} if given else {})
    importlib.reload(index)
    assert os.environ.get("KMP_DUPLICATE_LIB_OK") == then
