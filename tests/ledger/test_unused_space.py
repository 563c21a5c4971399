import random
import sqlite3
from contextlib import closing

import pytest

from afterword.ledger import database
from afterword.ledger.unused_space import zero_unused_space


def mark(number):
    return f"<secret {number:05}>".encode()


@pytest.mark.parametrize(("secure_delete", "page_size"), [("ON", 4096), ("OFF", 4096), ("ON", 512), ("ON", 65536)])
def test_no_copy_of_a_deleted_row_is_left_and_every_other_row_is(tmp_path, secure_delete, page_size):
    path, chance = tmp_path / "some.db", random.Random(1)
    rows = {n: mark(n) * chance.choice([1, 3, 9, 30, 700]) for n in chance.sample(range(3000), 3000)}
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(
            f"PRAGMA page_size = {page_size}; PRAGMA journal_mode = WAL; PRAGMA secure_delete = {secure_delete};"
            "CREATE TABLE t (n INTEGER PRIMARY KEY, said); CREATE INDEX i ON t (substr(said, 1, 14)); BEGIN"
        )
        db.executemany("INSERT INTO t VALUES (?, ?)", rows.items())
        gone = chance.sample(sorted(rows), 2000)
        db.executemany("DELETE FROM t WHERE n = ?", zip(gone))
        db.execute("COMMIT")
        assert not zero_unused_space(str(path))  # the log is not empty

        def left():
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            found = {piece[:5] for piece in path.read_bytes().split(b"<secret ")}
            return [n for n in gone if b"%05d" % n in found]

        assert left()
        assert zero_unused_space(str(path)) == (secure_delete == "ON")
        if secure_delete == "OFF":  # then free pages hold rows, and nothing tells them from pages in use
            db.execute("VACUUM")
        # This connection had the pages in its cache.
        db.execute("UPDATE t SET said = CAST(upper(said) AS BLOB)")
        assert left() == []
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert dict(db.execute("SELECT * FROM t")) == {n: rows[n].upper() for n in rows.keys() - gone}


@pytest.mark.parametrize("damaged", ["where the rows begin", "a hole", "a free page"])
def test_rows_that_damage_makes_look_unused_are_kept(tmp_path, damaged):
    path = tmp_path / "some.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; CREATE TABLE t (said)")
        db.executemany("INSERT INTO t VALUES (?)", zip([*map(mark, range(50)), bytes(20_000)]))
        db.executemany("DELETE FROM t WHERE rowid = ?", [(51,), (25,)])
        rows = db.execute("SELECT * FROM t").fetchall()
    whole = bytearray(path.read_bytes())
    trunk, hole = (int.from_bytes(whole[32:36]) - 1) * 4096, 4096 + int.from_bytes(whole[4097:4099])
    at, value = {"where the rows begin": (4101, 4000), "a hole": (hole + 2, 200), "a free page": (trunk + 10, 2)}[
        damaged
    ]
    whole[at : at + 2] = value.to_bytes(2)
    path.write_bytes(whole)
    assert not zero_unused_space(str(path))
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT * FROM t").fetchall() == rows


@pytest.mark.parametrize("can_start_python", [True, False])
def test_an_erasure_leaves_another_tenants_pages_alone(local, tmp_path, monkeypatch, can_start_python):
    def pages():
        with closing(sqlite3.connect(file)) as db:
            whole = db.serialize()
        return [whole[at : at + 4096] for at in range(0, len(whole), 4096)]

    file, other = tmp_path / "store" / "ledger.db", local.acting(scope="other")
    said = local.observe("Dana hides the key under the zinnia. " * 500)
    other.observe_many({"text": f"Line {n} of a log. " * 500} for n in range(database._REWRITTEN_BYTES // 8000))
    monkeypatch.setattr("sys.frozen", not can_start_python, raising=False)
    before = pages()
    local.erase(said, reason="Asked.")
    after = pages()
    assert not any(b"zinnia" in page for page in after)
    changed = sum(one != two and b"of a log" in one for one, two in zip(before, after, strict=False))
    assert (changed < 10) == can_start_python
    assert other.verify().ok
