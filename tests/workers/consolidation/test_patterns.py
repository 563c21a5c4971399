from afterword.projections.view import View
from afterword.workers.consolidation.patterns import PATTERNS
from afterword.workers.night.runner import run_night
from tests.conversations import call, converse, user

DOMAINS = ("billing", "mail", "search")


def patterns(memory):
    assert run_night(memory._scope, [PATTERNS]).ok
    return memory.records(kind="pattern", status=["provisional", "disputed"])


def expired(memory, domain, **fields):
    fields = {"session": domain, "context": {"domain": domain}, "outcome": "failure", **fields}
    cause = f"The {domain} access token expired halfway through the upload."
    return memory.observe("The job broke.", kind="episode", root_cause=cause, **fields)


def test_a_pattern_keeps_its_episodes_domains_window_and_concurrent_changes(embedded):
    change = embedded.observe("Moved to short-lived tokens.", kind="intervention", at="2026-03-02")
    episodes = []
    for day, domain in enumerate(DOMAINS, 1):
        assert patterns(embedded) == []
        episodes.append(expired(embedded, domain, at=f"2026-03-0{day}"))
    (pattern,) = patterns(embedded)
    assert pattern.text == f"Root cause: {episodes[0].root_cause}"
    assert (pattern.status, tuple(pattern.domains)) == ("provisional", DOMAINS)
    assert (pattern.evidence, pattern.about) == (tuple(one.id for one in episodes), (change.id,))
    assert [time[:10] for time in pattern.meta["window"]] == ["2026-03-01", "2026-03-03"]
    assert "3 failure" in " ".join(pattern.limits)


def test_one_source_told_three_times_is_no_pattern(local):
    for domain in DOMAINS:
        expired(local, domain, source="run-1")
    assert patterns(local) == []


def test_an_episode_kept_to_its_session_is_not_counted(local):
    expired(local, "billing"), expired(local, "mail"), expired(local, "search", reach="session")
    assert patterns(local) == []


def test_a_corrected_episode_takes_its_pattern_with_it(local):
    episodes = [expired(local, domain) for domain in DOMAINS]
    assert patterns(local)
    local.correct(episodes[0], reason="It was DNS.")
    assert patterns(local) == []
    expired(local, "ads")
    assert [one.status for one in patterns(local)] == ["provisional"]


def test_platitudes_routine_and_plans_for_one_task_are_no_patterns(local):
    for day in "abc":
        episode = {"kind": "episode", "session": day}
        local.observe("Ran the nightly warehouse backup.", outcome="success", **episode)
        local.observe("Tried.", task=day, lessons="Pay attention and read the task carefully.", **episode)
        local.observe("Tried.", task="tea", lessons="Fill the kettle from the kitchen tap.", **episode)
    assert patterns(local) == []


def test_a_tools_error_recurs_whatever_its_amounts_but_not_whatever_its_code(local):
    for number, session in enumerate("abc", 1):
        charge = call("charge", f"Error: the card balance is under {number}0", error=True)
        fetch = call("fetch", f"Error: the gateway upstream gave HTTP 50{number}", error=True)
        converse(local, charge, fetch, session=session)
    assert [one.text for one in patterns(local)] == ["`charge` failed with “Error: the card balance is under …”"]


def test_twenty_nights_with_nothing_new_append_nothing(local):
    for domain in DOMAINS:
        expired(local, domain, at="2026-03-01")
        local.interpret("Refresh the token before a long upload.")
    converse(
        local,
        call("Bash", command="npm install"),
        user("No, use pnpm, not npm. The lock file is shared with Jenkins."),
        at="2026-03-01",
    )
    assert [change.action for change in local.consolidate().changes] == ["lesson", "capsule", "pattern", "pattern"]
    position = local.position
    for _ in range(20):
        local.consolidate()
    assert local.position == position


def test_a_night_reads_what_is_new_and_what_is_like_it(local, monkeypatch):
    local.observe_many(
        {"text": "Failed.", "kind": "episode", "failed": f"Shelf {n} of the depot was empty."} for n in range(300)
    )
    expired(local, "billing"), expired(local, "mail"), patterns(local)
    expired(local, "search")
    read, run = [], View.run
    monkeypatch.setattr(View, "run", lambda *given, **named: read.append(rows := run(*given, **named)) or rows)
    assert len(patterns(local)) == 1
    assert sum(map(len, read)) < 100


def test_a_blank_domain_is_none(local):
    for domain in DOMAINS:
        expired(local, domain, context={"domain": " "})
    (pattern,) = patterns(local)
    assert pattern.text.startswith("Root cause")


def test_a_pattern_with_too_many_records_to_link_says_so(local):
    error = {"text": "Error: disk quota exceeded", "speaker": "tool", "meta": {"tool": "backup", "error": True}}
    local.observe_many([error | {"session": f"run-{number % 5}"} for number in range(10_001)])
    (pattern,) = patterns(local)
    assert len(pattern.evidence) == 10_000
    assert "Only its first 10,000 records are counted." in pattern.limits
