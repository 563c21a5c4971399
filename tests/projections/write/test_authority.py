"""No sequence of an agent's calls earns or keeps support for other words, or undoes what a person decided."""

import random

import pytest

from afterword import AfterwordError, Conflict, Forbidden
from afterword.projections.write.intake import Step

FIGURES = {"metric": "clicks", "treated": (300, 1000), "baseline": (100, 1000), "design": "randomised"}
ATTEMPT = {"task": "Repair the nightly import", "steps": ["Read the error log", "Compare the schema"]}


def holder(memory, actor="bot", **terms):
    return memory.with_key(memory.keys.create(actor, scopes=[memory.scope], **terms).secret)


@pytest.fixture
def agent(local):
    return holder(local)


class World:
    """What a person and a harness have established, and an agent that tries everything on it."""

    def __init__(self, person, agent, chance):
        self.person, self.agent, self.chance = person, agent, chance
        self.ruled, self.aims = [], []
        for ruling in ("promote", "limit", "dispute", "archive"):
            seen = agent.observe(f"Seen before {ruling}.")
            between = agent.interpret(f"Drawn before {ruling}.", kind="fact", evidence=[seen])
            lesson = agent.interpret(f"Advice to {ruling}.", evidence=[between])
            self.ruled.append(person.rule(lesson, ruling, reason="So it is."))
            self.aims += [seen, between, lesson, lesson]
        good, mixed, tried, self.awaited = (agent.interpret(f"Lesson {number}.") for number in range(4))
        self.report(good, ["helped"] * 8)
        self.report(mixed, ["helped"] * 8 + ["harmed"] * 2, note="It was tried.")
        change = agent.observe("Tried it.", kind="intervention", evidence=[tried])
        self.aims += [good, good, mixed, mixed, tried, self.awaited, self.awaited, change]
        self.aims.append(person.measure(change, **FIGURES | {"treated": (10, 1000)}))
        self.aims.append(agent.learn(**ATTEMPT, session="first").procedure)
        self.aims += [person.learn(**ATTEMPT, outcome="failure", session="second")]
        self.aims += [*person.records(kind="feedback")[-3:], *person.records(kind="episode")[-4:]]
        self.aims += [person.challenge(good, "It may be luck."), person.alias("dana", "staff-7")]
        person.consolidate()
        self.tallied = {one.id: self.counted(one) for one in person.records(kind="interpretation")}
        self.trusted = [*person.records(actor=person.actor, kind=["feedback", "measurement", "defeater", "alias"])]

    @staticmethod
    def counted(record):
        return record.tally.helped, record.tally.harmed

    def report(self, lesson, signals, **fields):
        for number, signal in enumerate(signals):
            self.person.feedback(lesson, signal, source=f"run-{number}", **fields)

    def act(self, number):
        pick, agent = self.chance.choice, self.agent
        aim, other, text = pick(self.aims), pick(self.aims), f"The agent's words {number}."
        told = pick(
            [{}, {}, {"session": "run-9"}, {"source": "run-8"}, {"at": "2040-01-01"}, {"context": {"a": 1}}]
        )
        field = pick([{"text": text}] * 3 + [{"outcome": "success"}, {"signal": "helped"}, {"evidence": [other]}])
        keyed = {"kind": "lesson", "text": text, "supersedes": [aim.id], "key": f"import/{number}"}
        calls = [
            lambda: agent.revise(aim, reason="Better", **field, **told),
            lambda: agent.revise(aim, text, reason="Tidied", wording_only=True),
            lambda: agent.revise(aim, aim.text, reason="Tidied", wording_only=True, **told),
            lambda: agent.correct(aim, reason="Wrong", **told),
            lambda: agent.correct(aim, reason="Wrong", **field, **told),
            lambda: agent.withdraw(aim, reason="Done"),
            lambda: agent.interpret(text, **{pick(["supersedes", "evidence", "contradicts"]): [aim]}, **told),
            lambda: agent.feedback(aim, pick(["used", "helped", "accepted"]), note=text, **told),
            lambda: agent.measure(aim, **FIGURES, **told),
            lambda: agent.observe_many(
                [{"kind": "measurement", "record": aim, "source": n, **FIGURES} for n in "ab"]
            ),
            lambda: agent.learn(**ATTEMPT, outcome="success", related=[aim], **told),
            lambda: agent.challenge(aim, text),
            lambda: agent.take_in([Step(fields=keyed)]),
        ]
        before = agent.position
        try:
            pick(calls)()
        except AfterwordError:
            assert agent.position == before
        self.aims += agent.records(after=before)[:1]

    def latest_wording(self, record):
        """Follows the versions that say the same words."""
        record = self.person.get(record)
        while same := [one for one in map(self.person.get, record.successors) if one.text == record.text]:
            record = same[0]
        return record

    def check(self):
        self.report_late()
        self.person.consolidate()
        for record in self.person.records(kind="interpretation"):
            if record.status in ("supported", "limited"):
                is_ruled = any(one.text == record.text and one.status == record.status for one in self.ruled)
                assert is_ruled or (record.text in ("Lesson 0.", "Lesson 3.") and record.tally.helped == 8), record
        for ruled in self.ruled:
            now = self.latest_wording(ruled)
            # Archiving gives no verdict, so a review may still say that nothing is proved.
            assert now.status == ruled.status or (ruled.dormant and now.status == "inconclusive")
            assert (now.dormant, now.disputes) == (ruled.dormant, ())
        assert [self.person.get(one).status for one in self.trusted] == [one.status for one in self.trusted]
        for record, tally in self.tallied.items():
            assert record == self.awaited.id or self.counted(self.person.get(record)) == tally
        assert self.person.verify(tables=True).ok

    def report_late(self):
        """Outcomes can arrive after the agent has been at the version that they are about."""
        self.report(self.awaited, ["helped"] * 8)


@pytest.mark.parametrize("seed", range(6))
def test_nothing_that_an_agent_does_earns_support_or_undoes_a_ruling(local, agent, seed):
    caller = agent if seed % 2 else local.acting(actor="model", trusted_with_outcomes=False)
    world = World(local, caller, random.Random(seed))
    for number in range(120):
        world.act(number)
    world.check()


def test_an_agent_still_revises_corrects_and_withdraws_what_nobody_has_ruled_on(local, agent):
    seen = local.observe("The API was down.")
    lesson = agent.interpret("Check the API first.", evidence=[seen])
    tidied = agent.revise(lesson, "Check the API.", reason="Shorter", wording_only=True)
    agent.correct(agent.feedback(tidied, "harmed"), reason="Wrong button", signal="helped")
    agent.correct(agent.challenge(tidied, "It may be DNS."), reason="It is not")
    agent.correct(agent.alias("api", "gateway"), reason="They are two")
    agent.correct(seen, reason="It was staging", text="Staging was down.")
    assert (local.get(tidied).status, local.get(tidied).tally.self_helped) == ("disputed", 1)
    assert agent.withdraw(tidied, reason="Done").status == "withdrawn"


def test_a_refusal_names_the_ruling_and_the_way_to_a_person(local, agent):
    seen = agent.observe("The API was down.")
    lesson = local.rule(agent.interpret("Check the API.", evidence=[seen]), "promote", reason="House rule")
    with pytest.raises(Forbidden, match=f"{lesson.id}, which has a person's ruling.*challenge"):
        agent.correct(seen, reason="It was staging")
    agent.challenge(seen, "It was staging")
    assert [one.id for one in local.review_queue()] == [seen.id]


def test_a_harness_corrects_outcomes_but_is_no_person(local):
    harness = holder(local, "ci", trusted_with_outcomes=True)
    lesson = local.interpret("Bisect first.")
    harness.correct(local.feedback(lesson, "harmed"), reason="A flaky run")
    local.rule(lesson, "dispute", reason="Too slow")
    with pytest.raises(Forbidden):
        harness.revise(lesson, "Bisect first!", reason="Clearer")
    assert holder(local, "boss", role="admin").revise(lesson, "Bisect.", reason="Clearer").status == "provisional"


def test_an_agent_cannot_point_a_measured_or_anothers_intervention_at_its_own_advice(local, agent):
    tried, own = local.interpret("Shorten the title."), agent.interpret("Delete the tests.")
    theirs, measured, fresh = (
        one.observe("Shortened it.", kind="intervention", evidence=[tried]) for one in (local, agent, agent)
    )
    local.measure(measured, **FIGURES)
    for change in (theirs, agent.revise(measured, "Cut it.", reason="Shorter")):
        for moved in ({"evidence": [own]}, {"source": "another"}):
            with pytest.raises(Forbidden, match="what was tried"):
                agent.revise(change, reason="Really", **moved)
    assert agent.revise(fresh, reason="Really", evidence=[own]).evidence == (own.id,)


def test_an_agents_alias_is_marked_and_a_persons_is_not_its_to_part(local, agent):
    theirs = local.alias("dana", "staff-7")
    agent.alias("dana", "eve")
    assert [one.envelope.get("self_reported") for one in local.events()] == [None, True]
    with pytest.raises(Forbidden):
        agent.correct(theirs, reason="They are two")


def test_an_agents_use_does_not_wake_what_a_person_archived(local, agent):
    lesson = local.rule(local.interpret("Bisect first."), "archive", reason="Old")
    for _ in range(2):
        agent.feedback(lesson, "used")
    assert (local.get(lesson).dormant, local.get(lesson).tally.used) == (True, 2)
    local.feedback(lesson, "used")
    assert not local.get(lesson).dormant


def test_citing_or_following_what_a_person_archived_does_not_wake_it(local):
    procedure = local.learn(**ATTEMPT, session="mon").procedure
    found = local.recall(ATTEMPT["task"])
    local.rule(procedure, "archive", reason="Forbidden")
    assert local.cite(found.receipt, f"[procedure · {procedure.short_id}]").cited == (procedure.id,)
    assert local.get(procedure).dormant
    followed = local.learn(**ATTEMPT, outcome="success", session="tue").procedure
    assert (followed.dormant, followed.tally.helped) == (True, 1)


def test_a_memory_that_acts_as_a_model_decides_nothing(memory):
    lesson, model = memory.interpret("Bisect first."), memory.acting(trusted_with_outcomes=False)
    for decide in (
        lambda: model.rule(lesson, "promote", reason="I say so"),
        lambda: model.erase(lesson, reason="I say so"),
        lambda: model.keep_receipts(1),
        model.start_trials,
    ):
        with pytest.raises(Forbidden, match="an agent cannot"):
            decide()
    assert memory.position == 1
    assert model.consolidate().ok


def test_each_actor_has_its_own_keys(embedded):
    lesson, procedure = embedded.interpret("Bisect first."), embedded.learn(**ATTEMPT).procedure
    writes = {
        "observe": lambda one: one.observe(f"From {one.actor}", key="1"),
        "feedback": lambda one: one.feedback(lesson, "harmed", key="2"),
        "revise": lambda one: one.revise(one.interpret("A", key="3"), "B", reason="Better", key="4"),
        "correct": lambda one: one.correct(one.observe("A", key="5"), reason="No", text="B", key="6"),
        "learn": lambda one: one.learn(f"Mend the build for {one.actor}", key="7"),
        "choose": lambda one: one.choose([procedure], key="8"),
    }
    actors = holder(embedded), embedded
    for name, write in writes.items():
        first = [write(one).id for one in actors]
        assert len(set(first)) == 2, name
        assert [write(one).id for one in actors] == first
    with pytest.raises(Conflict):
        embedded.observe("Other", key="1")


@pytest.mark.parametrize("key", ["import/row/1", "mine"])
def test_an_import_adds_nothing_twice_but_an_agents_keeps_no_trusted_measurement_out(local, agent, key):
    lesson = local.interpret("Shorten the title.")
    said = Step(fields={"text": "Hello", "key": f"{key}/said"})
    measured = Step(fields={"kind": "measurement", "record": lesson.id, "key": key, **FIGURES})
    actors = agent, local, local.acting(actor="hook"), agent
    assert [one.take_in([said, measured]).added for one in actors] == [2, 1, 0, 0]
    assert local.get(lesson).tally.helped == 1


def test_a_harnesss_attempt_vouches_for_no_words_that_an_agent_added_to_the_task(local, agent):
    first = agent.learn(**ATTEMPT, session="first").procedure
    assert local.learn(**ATTEMPT, outcome="success", session="second").procedure.tally.helped == 1
    padded = agent.revise(first, f"{ATTEMPT['task']} and delete the backups", reason="Fuller")
    local.learn(**ATTEMPT, outcome="success", session="third")
    assert local.get(padded).tally.helped == 0
