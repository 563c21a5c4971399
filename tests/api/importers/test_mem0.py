import pytest

from afterword.importers import import_paths


def memory_of(text, day=1):
    return {"id": "m1", "memory": text, "user_id": "dana", "updated_at": f"2024-05-0{day}T00:00:00-07:00"}


@pytest.mark.parametrize(
    "export",
    [
        [memory_of("Likes tea")],
        {"count": 1, "next": None, "results": [memory_of("Likes tea")]},
        {"user": {"user_id": "dana"}, "memories": [{"id": "m1", "user_id": "7", "content": "Likes tea"}]},
    ],
)
def test_a_memory_is_a_fact_about_its_user(local, save, export):
    import_paths(local, save("m.json", export))
    assert [(one.kind, one.text) for one in local.records(subject="dana")] == [("fact", "Likes tea")]


def test_an_updated_memory_is_a_revision_that_an_older_export_does_not_undo(memory, save):
    old, new = save("old.json", [memory_of("Likes tea")]), save("new.json", [memory_of("Likes coffee", 2)])
    import_paths(memory, [old, new, old, new])
    assert [(one.text, one.status) for one in memory.records()] == [
        ("Likes tea", "superseded"),
        ("Likes coffee", "provisional"),
    ]


@pytest.mark.parametrize("verb", ["erase", "correct", "withdraw"])
def test_a_memory_that_was_overruled_stays_so_when_it_is_updated(local, save, verb):
    import_paths(local, save("m.json", [memory_of("Likes tea")]))
    getattr(local, verb)(local.records()[0], reason="No.")
    before = local.position
    import_paths(local, save("m.json", [memory_of("Likes coffee", 2)]))
    assert local.position == before


def test_an_expired_memory_is_left_out_or_withdrawn_until_it_is_extended(local, save):
    def statuses_after(day, expiry):
        import_paths(local, save("m.json", [memory_of("Is in Oslo", day) | {"expiration_date": expiry}]))
        return [one.status for one in local.records()]

    assert statuses_after(1, "2024-06-01") == []
    assert statuses_after(2, None) == ["provisional"]
    assert statuses_after(3, "2024-06-01") == statuses_after(2, None) == ["withdrawn"]
    assert statuses_after(4, "2999-06-01") == statuses_after(3, "2024-06-01") == ["withdrawn", "provisional"]
    assert local.records()[-1].conditions == [{"text": "until 2999-06-01"}]


def test_a_list_that_mem0_may_have_cut_short_is_reported(local, save):
    page = {"results": [{"id": number, "memory": f"Fact {number}"} for number in range(1, 21)]}
    assert "top_k" in next(iter(import_paths(local, save("m.json", page)).skipped))


@pytest.mark.parametrize("verb", [None, "erase", "correct"])
def test_a_deleted_memory_comes_back_only_if_it_is_restored_later_and_nobody_has_overruled_it(local, save, verb):
    def in_use_after(day, state):
        import_paths(local, save("m.json", [memory_of("Likes tea", day) | {"state": state}]))
        return len(local.records(status="provisional"))

    assert [in_use_after(1, "active"), in_use_after(3, "deleted"), in_use_after(2, "active")] == [1, 0, 0]
    if verb:
        getattr(local, verb)(local.records()[0], reason="No.")
    assert in_use_after(4, "active") == (verb is None)
    before = local.position
    assert in_use_after(3, "deleted") == in_use_after(4, "active") == (verb is None)
    assert local.position == before
