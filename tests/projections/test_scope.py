import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword import Conflict, InvalidInput, Memory, StoreError, exports
from afterword.ledger import limits
from afterword.ledger.kinds.observations import Message
from afterword.projections.write.transaction import Author

USERS = [
    "auth0|64f1c2",
    4711,
    uuid.UUID(int=7),
    "a+b/c==",
    "https://id.example/u/7?x=1&y",
    "Dana Okoro",
    "-7",
    "盘点",
]


def test_any_user_id_names_a_scope_of_its_own(memory):
    for user in USERS:
        memory.acting(scope=f"{memory.scope} {user}").observe(str(user))
    for user in USERS:
        assert [one.text for one in memory.acting(scope=f"{memory.scope} {user}").records()] == [str(user)]
    assert {f"{memory.scope} {user}" for user in USERS} <= {one.name for one in memory.scopes()}


def test_such_a_scope_is_recalled_exported_and_given_its_night_with_the_rest(local, cli, tmp_path):
    for user in USERS:
        local.acting(scope=user).observe("The kayak is in the shed.")
    assert local.acting(scope="4711").recall("kayak")
    assert exports.export(local.acting(scope=USERS[4]), tmp_path / "one.jsonl")
    assert sorted(one["name"] for one in cli("scopes", "--json")) == sorted(map(str, USERS))
    assert len(cli("consolidate", "--all-scopes", "--json")) == len(USERS)
    assert all(local.acting(scope=user).last_night().ok for user in USERS)


@pytest.mark.parametrize("name", [True, 1.5, " dana", "a\nb", "a\x00", "\ud800", "x" * 256, "lab_*", "a/../b"])
def test_what_is_no_id_is_refused(local, name):
    with pytest.raises(InvalidInput, match="scope"):
        local.acting(scope=name)


def test_a_key_lists_only_the_scopes_that_it_reaches_and_nobody_lists_an_erased_one(local):
    for name in ("a", "b", "c", "gone"):
        local.acting(scope=name).observe("Hello")
    local.acting(scope="gone").erase(everything=True, reason="Asked")
    holder = local.with_key(local.keys.create("bot", scopes=["a"], reads=["c"]).secret)
    assert [[one.name for one in who.scopes()] for who in (holder, local)] == [["a", "c"], ["a", "b", "c"]]


@pytest.mark.parametrize("other_scope", [False, True])
def test_a_wait_behind_another_threads_write_ends_and_its_write_is_never_made(local, monkeypatch, other_scope):
    def slow(tx):
        tx.append(Author("tester"), Message(text="Slow."))
        begun.set()
        release.wait(30)

    begun, release = threading.Event(), threading.Event()
    waiter = local.acting(scope="other") if other_scope else local
    monkeypatch.setattr(limits, "LOCK_SECONDS", 0.05)
    with ThreadPoolExecutor() as pool:
        holder = pool.submit(local._scope.write, slow)
        begun.wait(30)
        late = [pool.submit(waiter.observe, "Late.") for _ in range(3)]
        late.append(pool.submit(waiter.observe_many, [{"text": "Late."}] * 200))
        errors = [one.exception(30) for one in late]
        release.set()
        holder.result()
    assert all(isinstance(one, StoreError) and "nothing was written" in str(one) for one in errors)
    waiter.observe("Next.")
    assert [one.text for one in waiter.records()] == ["Slow.", "Next."][other_scope:]


def test_a_write_inside_a_write_is_refused_at_once(embedded):
    with pytest.raises(StoreError, match="inside another write"):
        embedded._scope.write(lambda _tx: embedded.observe("Inner."))
    assert embedded.observe("Next.").position == 1


class Meanwhile(dict):
    """An observation, which does something else when it is first read."""

    def __init__(self, action, **fields):
        super().__init__(fields)
        self.actions = [action]

    def items(self):
        while self.actions:
            self.actions.pop()()
        return super().items()


def lines(count):
    return [{"text": f"Line {n}.", "key": f"line-{n}", "session": "log"} for n in range(count)]


def test_another_scope_writes_while_a_batch_is_worked_out(local):
    other = local.acting(scope="other")
    batch = [*lines(2100), Meanwhile(lambda: other.observe("Meanwhile."), text="Last."), *lines(1)]
    written = local.observe_many(batch)
    assert [one.position for one in written] == [*range(1, 2102), 1]
    assert other.records()[0].recorded_at > written[-3].recorded_at
    assert local.observe_many(lines(2100)) == local.records(session="log") == written[:2100]
    assert local.verify(tables=True).ok


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_batch_follows_what_another_process_wrote_to_its_scope_meanwhile(local, tmp_path, earlier):
    local.observe_many([{"text": "Earlier."}] * earlier)
    with Memory.open(tmp_path / "store", actor="tester") as elsewhere:
        *start, last = lines(150)
        written = local.observe_many([*start, Meanwhile(lambda: elsewhere.observe(**last), **last)])
    assert [one.position - earlier for one in written] == [*range(2, 151), 1]
    assert len(local.records(session="log")) == 150
    assert local.verify(tables=True).ok


@pytest.mark.parametrize("size", [3, 150])
def test_a_batch_knows_keys_that_are_stored_and_keys_that_it_repeats(embedded, size):
    first = embedded.observe_many(lines(2))
    again = embedded.observe_many([*lines(size), *lines(size), {"text": "Numbered.", "key": 7}])
    assert again[:2] == first
    assert [one.position for one in again] == [*range(1, size + 1), *range(1, size + 1), size + 1]


def test_a_large_batch_that_fails_at_its_end_leaves_nothing(local):
    with pytest.raises(Conflict, match=r"observations\.150"):
        local.observe_many([*lines(150), {"text": "Other words.", "key": "line-3"}])
    assert (local.position, local.scopes()) == (0, [])


def test_a_large_batch_gives_an_erased_scope_its_name_back(local):
    local.observe("Hello")
    local.erase(everything=True, reason="Asked")
    local.observe_many(lines(150))
    assert [one.name for one in local.scopes()] == ["default"]
