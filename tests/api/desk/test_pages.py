"""Each page's facts are those of the verb behind it, read by following every link to the rest of a list."""

import html
import re
from datetime import timedelta

import httpx2
import pytest

from afterword.desk.routes import PAGES
from afterword.ledger import times
from afterword.ledger.kinds.responses import Feedback
from afterword.projections.write import commands
from afterword.projections.write.transaction import Author
from afterword.workers.night.context import Job
from afterword.workers.night.runner import run_night
from tests.api.desk.conftest import HOSTILE


class Reader:
    def __init__(self, server, key, scope):
        self.client = httpx2.Client(base_url=server.url, headers={"Authorization": f"Bearer {key}"}, timeout=60)
        self.scope = scope

    def html(self, path, expected=200, /, **query):
        answer = self.client.get(f"/desk{path}", params={"scope": self.scope} | query)
        assert answer.status_code == expected
        assert not re.search("<b>", answer.text)
        return answer.text

    def text(self, path, expected=200, /, **query):
        return words(self.html(path, expected, **query).partition("<main")[2])

    def rows(self, path, name, **query):
        """The id and the words of each row of a list, through all its pages."""
        page, rows = self.html(path, **query), []
        while True:
            section = re.search(rf'<section id="{name}">(.*?)</section>', page, re.S)[1]
            for _, row in re.findall(r"<(li|tr)\b(.*?)</\1>", section, re.S):
                if found := re.search(r'class="title[^"]*" href="/desk/\w+/([\w-]+)', row):
                    rows.append((found[1], words(f"<{row}")))
            if not (following := re.search(rf'href="([^"]+)#{name}" rel="next"', section)):
                return rows
            assert f"to {len(rows):,} of" in section
            page = self.client.get(html.unescape(following[1])).text

    def ids(self, path, name, **query):
        return [found for found, _ in self.rows(path, name, **query)]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def ids(records):
    return [one.id for one in records]


@pytest.fixture
def read(desk):
    reader = Reader(desk.server, desk.admin, "shop")
    with reader.client:
        yield reader


@pytest.fixture
def small(server, scope):
    """An empty scope, and a reader of its pages."""
    reader = Reader(server, server.key(role="admin", scopes=[scope]).secret, scope)
    with reader.client:
        yield server.memory.acting(scope=scope), reader


def test_stored_text_stays_text_on_every_page(desk, read):
    asked = {"q": "price", "query": "price", "subject": "user"}
    for path in PAGES:
        for decision in ("edit", "erase") if "decision" in path else [""]:
            shown = read.text(
                path.format(record=desk.price.id, receipt=desk.recall.receipt, decision=decision), **asked
            )
            assert "<b>x</b>" in shown, path


def test_the_front_page_and_the_queue_agree_with_their_verbs(desk, read):
    queue, changed = desk.memory.review_queue(), desk.memory.diff(0)
    rows = dict(read.rows("/queue", "queue"))
    assert sorted(rows) == sorted(ids(queue))
    assert all(words(html.escape(one.reasons[0])) in rows[one.id] for one in queue if len(one.concerns) == 1)
    assert "unsubscribes worse, which it must not (a guardrail): 0.9% with it, against 0.4%" in rows[desk.urgent.id]
    today, disputed = read.text(""), [one for one in changed if one.status == "disputed"]
    assert (
        f"{len(changed)} beliefs have changed, and {len(disputed)} are now disputed. {len(queue)} things" in today
    )
    assert f"about {round(100 * desk.memory.trials().worth.value)} more sessions in 100" in today
    assert set(ids(disputed)) <= set(read.ids("", "changes"))


def test_the_front_page_tells_what_is_new_since_the_last_look_and_what_broke_meanwhile(small, monkeypatch):
    memory, read = small
    old = memory.interpret("Call first.")
    assert read.ids("", "changes") == [old.id]
    new = memory.interpret("Write first.")
    run_night(memory._scope, [Job("review", 1, lambda _night: 1 / 0)])
    run_night(memory._scope, [])
    assert read.ids("", "changes") == [new.id, old.id]
    assert "In the last week, 2 beliefs" in read.text("")
    assert "The review job failed" in read.text("")
    assert "The review job failed" in read.text("/night")
    newer, a_day_on = memory.interpret("Visit first."), times.now() + 86_400_000_000
    monkeypatch.setattr(times, "now", lambda: a_day_on)
    assert read.ids("", "changes") == [newer.id]
    assert re.search(r"Since you last looked, on \d+ \w+, 1 belief", read.text(""))


def test_changes_are_the_diff_and_erased_messages_bury_none(desk, read):
    start = desk.memory.nights()[-1].position
    beliefs, blank = (read.ids("/changes", "changes", start=start, became=one) for one in ("", "blank"))
    assert (sorted(beliefs + blank), len(blank)) == (sorted(ids(desk.memory.diff(start))), 60)
    day = desk.price.recorded_at.date()
    assert sorted(read.ids("/changes", "changes", start=day, end=day)) == sorted(ids(desk.memory.diff(day, day)))


def test_the_tables_are_what_it_knows(desk, read):
    memory = desk.memory
    assert read.ids("/rules", "rules", sort="-newest") == ids(memory.rules())
    assert read.ids("/rules", "rules", text="LAMPS 11%") == ids(memory.records(text="discount lamps 11%"))
    in_use = ["provisional", "supported", "limited", "disputed", "inconclusive"]
    lessons = [
        one for one in memory.records(kind=["lesson", "procedure", "pattern"], status=in_use) if not one.pinned
    ]
    rows = dict(read.rows("/lessons", "beliefs", sort="-newest"))
    assert list(rows) == ids(lessons)
    for one, tally in ((one, one.tally) for one in lessons):
        shown = len(memory.receipts(record=one))
        assert f"{one.status} {shown} {tally.used:,} {tally.helped} {tally.harmed}" in rows[one.id]
    assert rows[desk.urgent.id].endswith("+35% clicks but at a cost")
    assert read.ids("/lessons", "beliefs", sort="cited", status="disputed")[0] == desk.steps.id
    assert read.ids("/facts", "beliefs", kind="fact", sort="-newest") == ids(memory.records(kind="fact"))
    assert read.ids("/profile", "statements", subject="user") == [one.record for one in memory.profile("user")]

    (trial,) = [one for one in memory.trials().lessons if one.shown]
    ((_, plotted),) = read.rows("/trials", "trials")
    assert f"With it · {trial.shown} sessions {trial.rate_with:.0%}" in plotted
    assert f"Without it · {trial.withheld} sessions {trial.rate_without:.0%}" in plotted
    assert f"{round(100 * trial.effect):+} in 100" in rows[trial.record]
    assert f"about {round(-100 * memory.trials().net.value)} fewer sessions in 100" in read.text("/trials")


def test_the_lists_of_what_happened_are_whole(desk, read):
    memory = desk.memory
    spoken = memory.records(person="orders desk", session="day-1", newest_first=True)
    assert read.ids("/timeline", "events", person="orders desk", session="day-1") == ids(spoken) != []
    assert read.ids("/timeline", "events", kind="fact") == ids(memory.records(kind="fact", newest_first=True))
    assert f"1 to 50 of {memory.position:,}" in read.text("/timeline")
    found = read.ids("/search", "beliefs", q="kettles") + read.ids("/search", "events", q="kettles")
    assert sorted(found) == sorted(ids(memory.events(text="kettles")))
    assert read.ids("/receipts", "recalls") == ids(memory.receipts(newest_first=True))
    assert read.ids("/receipts", "recalls", record=desk.price.id) == [desk.recall.receipt]
    assert sorted(read.ids(f"/receipts/{desk.recall.receipt}", "records")) == sorted(
        ids(memory.follow_up(desk.recall.receipt).records)
    )
    assert read.ids("/recall", "hits", query="price", k=3) == ids(memory.rehearse("price", k=3))
    first = memory.nights()[-1]
    listed = read.ids("/night", "changes", day=first.at.date())
    assert {one.record for one in first.changes if one.record} <= set(listed)
    assert listed[0] == desk.urgent.id
    health = read.text("/doctor")
    assert all(words(html.escape(one.summary)) in health for one in memory.doctor().findings)
    assert "`" not in health
    mistyped = read.text("/queue", 404, scope="shopp")
    assert "no memory named “ shopp ”" in mistyped
    assert {"shop", "outlet"} <= set(mistyped.split())
    assert read.text("/scopes").count("outlet") == 1


def test_a_records_page_leads_to_all_its_evidence_and_outcomes(desk, read):
    path, lesson = f"/records/{desk.price.id}", desk.memory.get(desk.price)
    assert read.ids(path, "evidence") == [*lesson.evidence[2:], *lesson.evidence[:2]]
    assert read.ids(path, "dependents") == ids(desk.memory.impact(lesson))
    assert len(read.ids(path, "reports")) == lesson.tally.helped + lesson.tally.self_helped == 14
    assert f"{lesson.tally.helped} independent sources found that it helped, and 0" in read.text(path)
    assert "unsubscribes: 0.9% with it, against 0.4% without (+125%)" in read.text(f"/records/{desk.urgent.id}")
    assert "Elsewhere: 0 of 22 sources found help" in read.text(f"/records/{desk.photo.id}")
    assert "1 to 10 of 2,300" in read.text(f"/records/{desk.steps.id}")


def test_a_page_says_why_reports_count_as_they_do(small):
    memory, read = small
    unnamed, overtaken = memory.interpret("Call first."), memory.interpret("Write first.")
    for n in range(12):
        memory.feedback(unnamed, "helped" if n else "harmed")
        memory.feedback(overtaken, "helped", source=f"early-{n}")
    memory.consolidate()
    reworded = memory.revise(overtaken, "Write to them first.", reason="Clearer.", wording_only=True)
    for n in range(3):
        memory.feedback(reworded, "harmed", source=f"late-{n}")
    assert "12 reports name no source or session" in read.text(f"/records/{unnamed.id}")
    assert "older than 3 of these sources, of which 0 found help and 3 harm" in read.text(f"/records/{reworded.id}")
    assert len(read.ids(f"/records/{reworded.id}", "reports")) == 15


def test_every_version_is_reached_and_the_past_leads_to_the_one_that_stood(small):
    memory, read = small
    latest = memory.interpret("Wait 0 days.")
    for n in range(1, 12):
        latest = memory.revise(latest, f"Wait {n} days.", reason="Longer.")
    assert read.ids(f"/records/{latest.id}", "versions") == ids(memory.history(latest))[::-1]
    assert "The version that stood then Wait 0 days." in read.text(f"/records/{latest.id}", as_of=1)


def test_a_recall_tells_of_its_budget_of_erasure_and_of_time(small):
    memory, read = small
    said = memory.observe("The kettle blew the fuse.")
    memory.interpret("Unplug the heater before boiling water.", evidence=[said, memory.observe("Twice.")])
    asked = {"query": "Should I unplug the heater?", "kinds": "lesson"}
    starved, whole = memory.recall(**asked, budget=5), memory.recall(**asked)
    assert "shown nothing. 1 relevant record did not fit the budget of 5" in read.text(
        f"/receipts/{starved.receipt}"
    )
    assert "shown nothing. 1 relevant record would not fit" in read.text("/recall", **asked, budget=5)
    before = memory.receipt(starved.receipt).recorded_at - timedelta(microseconds=1)
    assert "not been made yet" in read.text(f"/receipts/{whole.receipt}", 404, as_of=before.isoformat())
    memory.erase(said, reason="Asked.")
    shown = read.text(f"/receipts/{whole.receipt}")
    assert "An erased message" in shown
    assert f"Rests on: [message · {said.short_id}] (erased)" in shown
    assert "The prompt, less 1 record that has been erased" in shown


def test_a_lesson_that_came_in_a_bundle_is_followed_to_its_citation_its_harm_and_its_correction(small):
    memory, read = small
    lesson = memory.interpret("Warm the oven first.")
    memory.interpret("Bake sourdough.", kind="procedure", steps=["Knead"], evidence=[lesson])
    found = memory.recall("How do I bake sourdough?", kinds="procedure")
    memory.cite(found.receipt, f"[lesson · {lesson.short_id}]")
    with memory._scope.transaction() as tx:
        for _ in range(200):
            commands.respond(tx, Author("maya"), lesson, Feedback(signal="ignored"))
    memory.feedback(lesson, "harmed", receipt=found.receipt)
    memory.correct(lesson, reason="It starts cold.")

    (first, row), _ = read.rows(f"/receipts/{found.receipt}", "records")
    assert first == lesson.id
    assert re.search(r"cited harmed provisional → withdrawn .* corrected on \d+ \w+: It starts cold", row)
    assert read.ids("/receipts", "recalls", record=lesson.short_id) == [found.receipt]
    ((_, recall),) = read.rows(f"/records/{lesson.id}", "recalls")
    assert "before it was found wrong" in recall
    assert (found.receipt, lesson.id) in [(one.receipt, one.record) for one in memory.exposures(lesson)]


def test_a_receipt_and_the_changes_tell_each_step_even_those_that_were_undone(small):
    memory, read = small
    tests = memory.observe_many([{"text": f"Loaf {n} rose."} for n in range(3)])
    lesson = memory.interpret("Warm the oven first.", evidence=tests)
    memory.rule(lesson, "promote", reason="It works.")
    found = memory.recall("Should I warm the oven?", kinds="lesson")
    for n, test in enumerate(tests[:2]):
        memory.correct(test, reason=f"Fault {n}.")
    memory.rule(lesson, "promote", reason="Sound anyway.")
    steps = dict(read.rows("/changes", "changes", start=found.position))[lesson.id]
    assert re.search("Disputed, because .*Fault 0.* Then supported, because .*Sound anyway", steps)

    memory.challenge(lesson, "Not a gas oven.")
    memory.rule(lesson, "dispute", reason="Unsure.")
    disputed = memory.recall("Should I warm the oven?", kinds="lesson")
    memory.correct(lesson, reason="It is the stone.", text="Warm the stone first.")
    rows = [dict(read.rows(f"/receipts/{one.receipt}", "records"))[lesson.id] for one in (found, disputed)]
    assert all(re.search("It is the stone.*It now reads “Warm the stone first", row) for row in rows)
    assert re.search("Unsure.*Not a gas oven.*Sound anyway.*Fault 1.*Loaf 1 rose.*Fault 0.*Loaf 0 rose", rows[0])


def test_the_queue_as_of_today_holds_what_fell_due_since_the_last_night(small):
    memory, read = small
    due = memory.interpret("The depot opens at eight.", kind="fact", review_at="2020-01-01")
    assert read.ids("/queue", "queue", as_of=due.recorded_at.date()) == [due.id]
    memory.observe("Later.")
    assert read.ids("/queue", "queue", as_of=due.position) == [due.id]


def test_two_equal_tallies_with_different_verdicts_say_why(small):
    memory, read = small
    kept, new = memory.interpret("Call first."), memory.interpret("Write first.")
    for n in range(12):
        memory.feedback(kept, "helped", source=f"run-{n}")
    memory.consolidate()
    for n in range(15):
        for lesson in (new,) if n < 12 else (new, kept):
            memory.feedback(lesson, "helped" if n < 12 else "harmed", source=f"{lesson.id}-{n}")
    memory.consolidate()
    assert [memory.get(one).status for one in (kept, new)] == ["supported", "inconclusive"]
    assert "would not earn this verdict afresh, but it is enough to keep it" in read.text(f"/records/{kept.id}")


@pytest.mark.parametrize(
    ("path", "field"),
    [("/timeline", "since"), ("/changes", "start"), ("/receipts", "until"), ("/recall", "k"), ("/recall", "where")],
)
def test_a_mistake_keeps_the_form(small, path, field):
    memory, read = small
    memory.observe("The depot opens at eight.")
    page = read.html(path, 422, query="depot", **{field: HOSTILE})
    assert re.search(r'role="alert">(From|To|Most results|Filter): ', page)
    assert html.unescape(re.search(rf'<input name="{field}" value="([^"]*)"', page)[1]) == HOSTILE.strip()


def test_the_preview_lists_what_the_erasure_then_takes(small):
    memory, read = small
    said = memory.observe("The kettle blew the fuse.")
    memory.revise(said, "A fuse blew.", reason="Less sure.")
    memory.interpret("Unplug the heater first.", evidence=[said, memory.observe("Twice.")])
    for _ in range(12):
        memory.feedback(said, "used")
    rule = memory.interpret("Check the fuse.", evidence=[said], pinned=True)
    path, names = f"/records/{said.id}/erase", ("erased", "disputed", "other_versions")
    assert "This erases 1 belief, 1 observation and 12 reports and decisions, and puts 1 other" in read.text(path)
    listed = [read.ids(path, name) for name in names]
    done = memory.erase(said, reason="Asked.")
    assert list(map(sorted, listed)) == [sorted(ids(getattr(done, name))) for name in names]
    assert (list(map(len, listed)), listed[0][0]) == ([14, 1, 1], rule.id)


def test_an_assistants_prompts_count_as_showings_though_they_ask_for_no_citations(small):
    memory, read = small
    memory.observe("I am allergic to peanuts.", speaker="user")
    memory.interpret("Answer briefly.", pinned=True)
    memory.interpret("Unplug the heater before boiling water.")
    *_, last = (memory.prepare([], session="chat") for _ in range(3))
    memory.consolidate()
    assert read.rows("/profile", "statements")[0][1].endswith("holds 3")
    assert read.rows("/rules", "rules")[0][1].endswith("3 0 0")
    assert "shown 2 records, and was not asked to cite" in read.text(f"/receipts/{last.receipt}")
    memory.prepare("Should I unplug the heater before boiling water?", session="chat")
    assert "provisional 1 0 0 0" in read.rows("/lessons", "beliefs")[0][1]


def test_a_profile_is_the_same_once_read_and_follows_each_later_change(small):
    memory, read = small
    nuts = memory.observe("I am allergic to peanuts. I have a dog called Rex.", speaker="user")
    memory.observe("I live in Leeds.", speaker="user")
    memory.observe("I am on crutches.", speaker="user", valid_until="2090-01-01")
    first = memory.profile()
    assert memory.profile() == first
    assert [one.text for one in memory.profile(at="2091-01-01")] == [
        one.text for one in first if not one.valid_until
    ]
    assert [row.partition(".")[0] for _, row in read.rows("/profile", "statements", text="REX")] == [
        "I have a dog called Rex"
    ]
    moved = memory.observe("I no longer live in Leeds, as I moved to York.", speaker="user")
    assert "Before that, on" in dict(read.rows("/profile", "statements"))[moved.id]
    memory.correct(nuts, reason="Someone else.")
    assert nuts.id not in read.ids("/profile", "statements")
    assert "no current statement" in read.text("/profile", as_of=0)


def test_where_several_people_speak_the_profile_offers_each(small):
    memory, read = small
    said = memory.observe("I am allergic to peanuts.", speaker="Ana Ruiz")
    memory.observe("I live in Oslo.", speaker="Ben")
    assert re.search("2 people speak here.* Ana Ruiz Ben", read.text("/profile"))
    assert read.ids("/profile", "statements", subject="Ana Ruiz") == [said.id]


def test_what_has_passed_its_date_is_not_said_to_be_in_force(small):
    memory, read = small
    rule = memory.interpret("Ship nothing this week.", pinned=True, valid_until="2020-01-08", at="2020-01-01")
    assert "Past: it held until 8 January 2020" in read.text(f"/records/{rule.id}")
    assert "No rule is in force" in read.text("/rules")


def test_asking_as_it_was_then_repeats_a_recall_and_is_not_offered_for_a_prepare(small):
    memory, read = small
    memory.observe("The van is due for a service.")
    found = memory.recall("bicycle tyres", floor=0.05)
    again = re.search(r'href="([^"]*)">Ask as it was then', read.html(f"/receipts/{found.receipt}"))[1]
    assert "would be shown 1 record" in words(read.client.get(html.unescape(again)).text)
    prepared = read.text(f"/receipts/{memory.prepare('Write me a poem.', session='mon').receipt}")
    assert ("as it was then" in prepared, "as a plain recall" in prepared) == (False, True)
