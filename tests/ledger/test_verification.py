import pytest
from sqlalchemy.exc import DBAPIError

from afterword import Memory, StoreError
from tests.tampering import raw_sql


@pytest.fixture
def filled(new_store):
    with Memory.open(new_store) as memory:
        memory.observe_many({"text": f"Event {number}"} for number in range(6))
        assert memory.verify().ok
        yield memory


def test_the_database_refuses_to_change_events(filled, new_store):
    wholesale = "TRUNCATE events" if "://" in new_store else "REPLACE INTO events SELECT * FROM events"
    with raw_sql(new_store) as run:
        for sql in (
            "UPDATE events SET hash = envelope",
            "DELETE FROM events",
            "UPDATE payloads SET salt = payload",
        ):
            with pytest.raises(DBAPIError, match="append-only"):
                run(sql)
        with pytest.raises(DBAPIError, match="append-only"):
            run(wholesale)


DAMAGE = {
    "edited envelope": (3, ["UPDATE events SET envelope = hash WHERE position = 3"]),
    "edited payload": (3, ["UPDATE payloads SET payload = salt WHERE position = 3"]),
    "removed event": (3, ["DELETE FROM events WHERE position = 3"]),
    "removed payload": (3, ["DELETE FROM payloads WHERE position = 3"]),
    "removed tail": (5, ["DELETE FROM events WHERE position > 4"]),
    "head moved back": (5, ["UPDATE scopes SET position = 4"]),
    "reordered": (
        3,
        [f"UPDATE events SET position = {to} WHERE position = {of}" for of, to in ((3, 99), (4, 3), (99, 4))],
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_verify_names_the_position_of_the_damage(filled, new_store, damage):
    position, statements = DAMAGE[damage]
    with raw_sql(new_store, guards=False) as run:
        for sql in statements:
            run(sql)
    report = filled.verify()
    assert (report.ok, report.faults[0].position) == (False, position)
    with pytest.raises(StoreError, match="damaged"):
        filled.rebuild()
