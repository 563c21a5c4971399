"""Looking up, listing and replaying."""

import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from afterword import InvalidInput, NotFound


def texts(records):
    return [record.text for record in records]


def test_a_record_its_id_and_its_short_id_all_find_it(memory):
    record = memory.observe("One")
    assert memory.get(record) == memory.get(record.id) == memory.get(record.short_id.upper()) == record
    for wrong in ("1-0000", "2-abcdef", "nonsense", "9" * 40):
        with pytest.raises(NotFound):
            memory.get(wrong)


def test_as_of_goes_by_position_or_by_when_it_was_recorded(memory):
    seen = memory.observe("Seen", at="2019-01-01")
    correction = memory.correct(seen, reason="No")
    just_before = correction.recorded_at - timedelta(microseconds=1)
    in_tokyo = just_before.astimezone(timezone(timedelta(hours=9))).isoformat()
    assert [memory.get(seen, as_of=moment).status for moment in (1, just_before, in_tokyo)] == ["recorded"] * 3
    assert memory.get(seen, as_of=correction.recorded_at.date()).status == "withdrawn"
    assert memory.records(as_of="2020-01-01") == memory.events(as_of=0) == []
    with pytest.raises(NotFound):
        memory.get(correction, as_of=1)
    with pytest.raises(InvalidInput, match="as_of"):
        memory.records(as_of=3)


def test_provenance_and_impact_follow_every_step(memory):
    seen, _other = memory.observe("Seen"), memory.observe("Other")
    fact = memory.interpret("Fact", kind="fact", evidence=[seen])
    lesson = memory.interpret("Lesson", evidence=[fact])
    proposal = memory.observe("Proposal", kind="proposal", evidence=[lesson])
    assert texts(memory.provenance(proposal)) == ["Seen", "Fact", "Lesson"]
    assert texts(memory.impact(seen)) == ["Fact", "Lesson", "Proposal"]
    assert texts(memory.impact(seen, as_of=fact.position)) == ["Fact"]


def test_listings_apply_every_filter(memory):
    memory.observe("a", session="mon", at="2030-01-01T10:00")
    memory.observe("b", session="tue", at="2030-01-02T10:00")
    memory.correct(memory.interpret("c", session="tue", at="2030-01-03"), reason="No")
    assert texts(memory.records()) == ["a", "b", "c"]
    assert texts(memory.records(kind="message", session="tue")) == ["b"]
    assert texts(memory.records(status=["withdrawn", "disputed"])) == ["c"]
    assert texts(memory.records(since="2030-01-02", until="2030-01-02")) == ["b"]
    assert texts(memory.records(newest_first=True, limit=2)) == ["c", "b"]
    assert texts(memory.records(after=1, before=3, actor=memory.actor)) == ["b"]
    assert memory.records(actor="nobody") == []
    assert [event.kind for event in memory.events(after=2)] == ["lesson", "correction"]
    for wrong in ({"kind": "lessons"}, {"status": "fine"}, {"sesion": "mon"}):
        with pytest.raises(InvalidInput, match=next(iter(wrong))):
            memory.records(**wrong)


def test_subjects_are_normalised_and_can_be_aliased(memory):
    for subject in ("Dana Okoro", "dana-okoro", "dana-okoro-dana-okoro", "user-dana", "C++", "C#"):
        memory.observe(subject, subject=subject)
    assert texts(memory.records(subject="c++")) == ["C++"]
    assert len(memory.records(subject="DANA_OKORO")) == 3
    alias = memory.alias("user-dana", "Dana Okoro")
    assert len(memory.records(subject="user-dana")) == len(memory.records(subject="dana okoro")) == 4
    assert len(memory.records(subject="user-dana", as_of=alias.position - 1)) == 1
    memory.correct(alias, reason="Two people")
    assert len(memory.records(subject="user-dana")) == 1


def test_an_envelope_holds_no_names_or_text(memory):
    memory.observe("otter", session="otter", source="otter", subject="otter", key="otter", meta={"otter": 1})
    (event,) = memory.events()
    assert "otter" not in str(event.envelope)
    assert event.payload["text"] == "otter"


def test_a_family_of_kinds_stands_for_all_its_kinds(memory):
    seen = memory.observe("The depot was shut.")
    fact = memory.interpret("The depot shuts on Sundays.", kind="fact")
    assert [event.id for event in memory.events(kind="observation")] == [seen.id]
    assert memory.records(kind="Interpretation") == [fact]
    assert [hit.id for hit in memory.recall("When is the depot shut?", kinds="interpretation")] == [fact.id]
    with pytest.raises(InvalidInput, match="kind: 'facts' is not one of"):
        memory.records(kind="facts")


def test_a_person_is_found_in_any_spelling_and_an_id_in_its_own_case(memory):
    for speaker in ("Dana Okoro", "dana_okoro", "cus_9fQ2", "cus_9Fq2"):
        memory.observe("Hello.", speaker=speaker)
    assert [one.speaker for one in memory.records(person="dana-okoro")] == ["Dana Okoro", "dana_okoro"]
    assert [one.speaker for one in memory.records(person="cus_9fQ2")] == ["cus_9fQ2"]


def test_rules_as_of_a_time_go_by_that_time_whatever_came_later(local, monkeypatch):
    today, real = datetime.now(UTC), time.time_ns
    local.interpret("Do not deploy.", pinned=True, valid_until=today + timedelta(days=2))
    monkeypatch.setattr(time, "time_ns", lambda: real() + 9 * 86_400 * 10**9)
    for _ in range(2):
        assert [len(local.rules(as_of=today + timedelta(days=days))) for days in (1, 3)] == [1, 0]
        assert not local.briefing(as_of=today + timedelta(days=3))
        local.observe("Later.")
