from datetime import UTC, date, datetime

import pytest

from afterword import InvalidInput


def texts(memory, **options):
    return sorted(hit.text for hit in memory.recall("pallet delivery", **options))


def test_the_three_that_are_allowed_are_found_behind_many_that_are_not(local):
    allowed = ["A pallet came by van.", "Delivery of some boxes.", "The crate on the pallet was late."]
    local.observe_many({"text": text, "meta": {"site": "north"}} for text in allowed)
    close = local.observe_many({"text": f"Pallet delivery {n}", "meta": {"site": "south"}} for n in range(210))
    assert texts(local, where={"site": "north"}) == texts(local, as_of=3) == sorted(allowed)
    for record in close:
        local.withdraw(record, reason="Test data.")
    assert texts(local) == sorted(allowed)


@pytest.mark.parametrize(
    ("where", "sizes"),
    [
        ({"size": {">=": 20}}, [20, 100]),
        ({"size": {">=": 20, "<": 50}}, [20]),
        ({"size": [3, 100]}, [3, 100]),
        ({"size": 20.0}, [20]),
        ({"size": "20"}, []),
        ({"tags": "t3", "bay.row": 3}, [3]),
        ({"subject": "depot_20"}, [20]),
        ({"subject": "The Big One"}, [100]),
        ({"at": {"<=": "2031-01-04"}}, [3]),
        ({"at": {">": datetime(2031, 1, 4, 13, tzinfo=UTC), "<=": date(2031, 1, 5)}}, [20]),
        ({"nobody has this": 1}, []),
    ],
)
def test_where_tests_names_context_metadata_and_time(local, where, sizes):
    for size, day in ((3, 4), (20, 5), (100, 6)):
        fields = {"context": {"size": size}, "meta": {"tags": ["x", f"t{size}"], "bay": {"row": size}}}
        local.observe(f"Pallet delivery {size}", subject=f"Depot {size}", at=f"2031-01-0{day}T12:00Z", **fields)
    local.alias("the big one", "depot 100")
    assert sorted(hit.context["size"] for hit in local.recall("pallet delivery", where=where)) == sizes


@pytest.mark.parametrize("name", ["session", "source", "speaker"])
def test_where_finds_a_name_that_is_a_number(local, cli, name):
    local.observe("Pallet delivery one", **{name: 812})
    local.observe("Pallet delivery two", **{name: 813})
    assert texts(local, where={name: 812}) == texts(local, where={name: [812, 9]}) == ["Pallet delivery one"]
    assert len(cli("recall", "pallet delivery", "--where", f"{name}=812", "--json")["hits"]) == 1


def test_a_note_stays_in_its_session(local):
    local.interpret("Pallet delivery may be late.", kind="note", session="mon")
    assert texts(local, session="mon") == ["Pallet delivery may be late."]
    assert texts(local) == texts(local, session="tue") == []


def test_a_corrected_record_leads_to_its_replacement(local):
    wrong = local.observe("The pallet delivery is on Monday.")
    local.correct(wrong, reason="Misheard.", text="It comes on Friday.")
    assert texts(local) == ["It comes on Friday."]


def test_half_a_surrogate_pair_as_a_subject_is_refused(local):
    local.observe("A pallet came by van.", subject="depot")
    with pytest.raises(InvalidInput, match="surrogate"):
        texts(local, where={"subject": "\ud800"})


def test_the_command_line_takes_spaces_around_a_sign_and_refuses_a_wrong_one(local, cli):
    local.observe("Pallet delivery one", context={"team": "ops"})
    assert len(cli("recall", "pallet delivery", "--where", "team = ops", "--json")["hits"]) == 1
    assert "and not ==" in cli("recall", "pallet delivery", "--where", "team==ops", exit_code=2)


def test_the_command_line_finds_digits_that_were_stored_as_text(local, cli):
    for name, order in {"one": "4711", "two": 4711, "three": "4712", "four": "9"}.items():
        local.observe(f"Pallet delivery {name}", context={"order": order})

    def orders(*tests):
        hits = cli("recall", "pallet delivery", *(f"--where={one}" for one in tests), "--json")["hits"]
        return {hit["context"]["order"] for hit in hits}

    assert orders("order=4711") == {"4711", 4711}
    assert orders("order=4712", "order=9") == {"4712", "9"}
    assert orders('{"order": 4711}') == {4711}
    assert orders("order!=4711") == {"4712", "9"}
    assert orders("order!=4711", "order != 9") == {"4712"}


@pytest.mark.parametrize(("name", "value"), [("subject", "bob"), ("tags", "private"), ("session", 812)])
def test_not_equal_leaves_out_just_what_equal_finds(local, name, value):
    local.observe("Pallet delivery one", subject="Robert", session="812", meta={"tags": ["late", "private"]})
    local.observe("Pallet delivery two", subject="Ana", session="813", meta={"tags": ["late"]})
    local.observe("Pallet delivery three")
    local.alias("Bob", same_as="Robert")
    assert texts(local, where={name: value}) == texts(local, where={name: {"==": value}}) == ["Pallet delivery one"]
    assert texts(local, where={name: {"!=": value}}) == ["Pallet delivery two"]
    assert texts(local, where={name: {"!=": ["other", value]}}) == ["Pallet delivery two"]


@pytest.mark.parametrize(
    ("test", "why"), [({">": [1, 2]}, "only != takes"), ({"$gt": 1}, "the signs are"), ({}, "signs")]
)
def test_a_mistaken_bound_is_explained(local, test, why):
    with pytest.raises(InvalidInput, match=f"where.size: .*{why}"):
        texts(local, where={"size": test})
