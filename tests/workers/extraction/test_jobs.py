import json

import pytest

from afterword.workers.extraction import settings
from afterword.workers.extraction.passages import most_tokens
from afterword.workers.extraction.prompts import EXAMPLE, FOR_A_SESSION
from tests.support.conversations import assistant, converse, user

CHOICE = "We'll go with Postgres rather than MongoDB, because the orders need transactions."
HOURS = "The depot opens at 6 on weekdays."
DECISION = {
    "kind": "decision",
    "text": "Go with Postgres.",
    "quotes": [CHOICE],
    "rationale": "The orders need transactions.",
    "rejected": [{"option": "MongoDB", "reason": "The orders need transactions."}],
}
FACT = {"kind": "fact", "text": HOURS, "quotes": [HOURS]}
REPLY = json.dumps({"proposals": [DECISION]})


@pytest.fixture
def said(local):
    return converse(local, assistant("Which database?"), user(CHOICE), user(HOURS), at="2026-03-01")


def extract(memory, **options):
    return next(job for job in memory.consolidate(**options).jobs if job.job == "extraction")


def accounts(memory):
    passes = memory.events(kind="extraction")
    return [one.payload.get("proposals") for one in passes if one.envelope["method"].startswith("extraction/")]


def extracted(memory):
    return [one for one in memory.records(status="provisional") if one.method.startswith("extraction/")]


def test_a_result_is_typed_provisional_stamped_and_linked(embedded, endpoint):
    (said,) = converse(embedded, user(CHOICE), at="2026-03-01")
    endpoint.script = [[DECISION, DECISION, FACT]]
    report = extract(embedded)
    (decision,) = extracted(embedded)
    assert (decision.kind, decision.method, decision.evidence) == ("decision", "extraction/2+scripted", (said.id,))
    assert (decision.rejected, decision.meta) == (DECISION["rejected"], {"quotes": [CHOICE]})
    assert report.notes == ("Proposals: 1 repeated, 1 rejected (invented quote), 1 kept.",)
    assert endpoint.requests[0]["response_format"]["json_schema"]["strict"]


def test_a_session_is_read_once_and_then_only_what_is_added(local, said, endpoint):
    extract(local)
    position = local.position
    extract(local)
    assert (len(endpoint.requests), local.position) == (1, position)
    converse(local, user("And one more thing."), at="2026-03-02")
    extract(local)
    assert (
        endpoint.requests[1]["messages"][1]["content"]
        == '{"date": "Monday 2026-03-02"}\n{"speaker": "user", "text": "And one more thing."}'
    )


def test_nothing_is_extracted_from_an_open_session_from_session_reach_or_in_a_dry_run(local, said, endpoint):
    converse(local, user("Still talking."), session="open")
    converse(local, user("Private."), reach="session", at="2026-03-01")
    assert extract(local, dry_run=True).notes == ("Sessions that would be sent to the language model: 1.",)
    assert endpoint.requests == endpoint.rule_requests == []
    extract(local)
    assert [len(request["messages"][1]["content"].splitlines()) for request in endpoint.requests] == [4]
    assert "Private" not in str(endpoint.rule_requests)


def test_a_model_configured_later_reads_earlier_sessions(local, said, request):
    assert "extraction" not in [job.job for job in local.consolidate().jobs]
    request.getfixturevalue("endpoint").script = [[FACT]]
    extract(local)
    assert len(extracted(local)) == 1


@pytest.mark.parametrize(
    "script",
    [
        [f"Here you are:\n```json\n{REPLY}\n```"],
        [f'<think>Perhaps {{"proposals": []}}?</think>\n{REPLY}'],
        [REPLY[:60], REPLY],
        [429, 503, REPLY],
        [json.dumps([DECISION])],
    ],
    ids=["fence", "think", "cut off once", "busy twice", "bare list"],
)
def test_a_reply_that_can_be_had_is_used(local, said, endpoint, script):
    endpoint.script = list(script)
    assert extract(local).error is None
    assert len(extracted(local)) == 1


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (REPLY[:-3], "not the JSON", 3),
        (b'{"choices": [{"finish_reason": "length", "message": {"content": "{"}}]}', "cut off", 3),
        ([EXAMPLE.model_dump()], "repeated the example", 3),
        ("There is nothing to remember.", "not the JSON", 3),
        ("{}", "not the JSON", 3),
        (b"<html>", "empty", 3),
        (429, "answered 429", 3),
        (401, "answered 401", 1),
        ((400, "This exceeds the context length."), "AFTERWORD_LLM_CONTEXT", 1),
        (400, "to any prompt", 2),
        (None, "took over", 3),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_failure_is_reported_stores_nothing_and_stays_queued(
    local, said, endpoint, monkeypatch, reply, cause, requests
):
    endpoint.script = [reply]
    with monkeypatch.context() as patch:
        patch.setenv("AFTERWORD_LLM_TIMEOUT", "0.3" if reply is None else "60")
        assert cause in extract(local).error
    assert (len(endpoint.requests), extracted(local), accounts(local)) == (requests, [], [])
    endpoint.script = [REPLY]
    assert extract(local).error is None
    assert len(extracted(local)) == 1


def test_one_bad_session_holds_up_no_other(local, said, endpoint):
    converse(local, user(HOURS), session="tue", at="2026-03-02")
    endpoint.script = ["?", "?", "?", [FACT]]
    assert extract(local).error.endswith("still queued: 1")
    assert [one.session for one in extracted(local)] == ["tue"]


def test_a_session_many_times_the_context_is_split_and_all_sent(local, endpoint, monkeypatch):
    monkeypatch.setenv("AFTERWORD_LLM_CONTEXT", "2048")
    texts = [f"Crate {n} holds the spare hinges." for n in range(400)]
    converse(local, *map(user, texts[:100]), user(" ".join(texts[100:])), at="2026-03-01")
    extract(local)
    sent = [request["messages"][1]["content"] for request in endpoint.requests]
    assert max(map(most_tokens, sent)) + most_tokens(FOR_A_SESSION) <= 2048 - 768
    assert all(text in "".join(sent) for text in texts)


@pytest.mark.parametrize("verb", ["correct", "erase"])
def test_an_input_that_falls_while_the_model_reads_leaves_nothing(local, said, endpoint, verb):
    endpoint.script = [lambda: getattr(local, verb)(said[1], reason="Misheard.") and REPLY, [DECISION, FACT]]
    extract(local)
    assert [one.kind for one in extracted(local)] == ["fact"]


@pytest.mark.parametrize("verb", ["correct", "withdraw", "erase", "rule", "revise"])
def test_a_newer_version_replaces_only_untouched_results(local, said, endpoint, monkeypatch, verb):
    endpoint.script = [[DECISION, FACT], 500, 500, 500, [DECISION, FACT]]
    extract(local)
    decision, fact = extracted(local)
    getattr(local, verb)(fact, *{"rule": ["promote"], "revise": ["It opens at 7."]}.get(verb, []), reason="I know.")
    monkeypatch.setattr(settings, "VERSION", 3)
    assert extract(local).error
    assert local.get(decision).status == "provisional"
    report = extract(local)
    assert [(one.action, one.about) for one in report.changes[:-1]] == [("decision", (decision.id,))]
    assert local.get(decision).status == "superseded"


def test_a_pattern_across_domains_is_put_in_general_words(local, endpoint):
    causes = {name: f"The {name} access token expired during the upload." for name in ("billing", "mail", "search")}
    for name, cause in causes.items():
        local.observe("It broke.", kind="episode", root_cause=cause, context={"domain": name})
    general = "Access tokens expire during uploads."
    endpoint.script = [[{"kind": "pattern", "text": general, "quotes": list(causes.values())}]]
    for _ in range(2):
        assert local.consolidate().ok
    (pattern,) = local.records(kind="pattern", status="provisional")
    assert (pattern.text, pattern.method, len(pattern.evidence)) == (general, "wording/2+scripted", 3)
    assert len(endpoint.requests) == 1


def test_a_bad_setting_is_named(local, said, endpoint, monkeypatch):
    monkeypatch.delenv("AFTERWORD_LLM_URL")
    assert extract(local).error.startswith("AFTERWORD_LLM_URL:")


def test_a_key_for_another_service_is_not_sent(local, said, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "fake-otter")
    extract(local)
    assert "fake-otter" not in str(endpoint.headers[0])


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_prompt_that_the_endpoint_refuses_holds_up_no_other_session(local, said, endpoint, status):
    local.observe(HOURS, speaker="user", session="later", at="2026-03-02")
    endpoint.script = [status, [FACT]]
    assert "Sessions still queued: 1" in extract(local).error
    assert len(extracted(local)) == 1


def test_a_proposal_of_an_unknown_kind_fails_no_other(local, said, endpoint):
    endpoint.script = [[FACT | {"kind": "anecdote"}, "Nothing more.", DECISION]]
    assert extract(local).error is None
    assert accounts(local) == [{"rejected (malformed)": 2, "kept": 1}]


@pytest.mark.parametrize(
    "reply",
    [
        b'{"choices": [{"message": {"content": null, "refusal": "I will not."}}]}',
        b'{"choices": [{"finish_reason": "content_filter", "message": {}}]}',
        (400, "The prompt triggered the content management policy."),
    ],
)
def test_what_the_model_declines_is_counted_and_not_sent_again(local, said, endpoint, reply):
    endpoint.script = [reply]
    assert extract(local).notes == ("Proposals: 1 declined by the model.",)
    extract(local)
    assert len(endpoint.requests) == 1


def test_a_prompt_that_the_endpoint_cuts_is_sent_again_in_smaller_parts(local, endpoint):
    texts = [f"Crate {n} of lot {n * 7919} is due." for n in range(140)]
    converse(local, *map(user, texts), at="2026-03-01")
    whole = []

    def cut_at_2048():
        sent = " ".join(message["content"] for message in endpoint.requests[-1]["messages"])
        whole.extend([sent] if most_tokens(sent) < 2048 else [])
        choices = [{"message": {"content": '{"proposals": []}'}}]
        return json.dumps({"choices": choices, "usage": {"prompt_tokens": min(most_tokens(sent), 2048)}}).encode()

    endpoint.script = [cut_at_2048]
    assert extract(local).error is None
    assert len(whole) < len(endpoint.requests)
    assert all(text in "".join(whole) for text in texts)


BERLIN = {"kind": "fact", "text": "The user lives in Berlin.", "quotes": ["I live in Berlin."]}
MOVED = "We moved to Lisbon."
LISBON = {"kind": "fact", "text": "The user lives in Lisbon.", "quotes": [MOVED], "replaces": BERLIN["text"]}


def move(memory, endpoint, moved=user(MOVED)):  # noqa: B008
    converse(memory, user(BERLIN["quotes"][0]), at="2026-01-05")
    converse(memory, moved, session="later", at="2026-06-15")
    endpoint.script = [[BERLIN], [LISBON]]
    assert extract(memory).error is None
    return memory.records(kind="fact")


def test_a_changed_fact_is_replaced_in_the_same_night_on_a_quote(embedded, endpoint):
    berlin, lisbon = move(embedded, endpoint)
    assert (berlin.status, lisbon.supersedes) == ("superseded", (berlin.id,))
    assert '{"held": "The user lives in Berlin."}' in endpoint.requests[1]["messages"][1]["content"]


def test_a_callers_record_is_only_contradicted(local, endpoint):
    local.interpret(BERLIN["text"], kind="fact")
    berlin, lisbon = move(local, endpoint)
    assert (berlin.status, lisbon.supersedes, lisbon.contradicts) == ("provisional", (), (berlin.id,))


def test_only_a_persons_words_replace_a_fact(local, endpoint):
    berlin, lisbon = move(local, endpoint, assistant(MOVED))
    assert (berlin.status, lisbon.contradicts) == ("provisional", (berlin.id,))


@pytest.mark.parametrize(("finding", "replaces"), [("stated", False), ("doubtful", True)])
def test_a_change_that_the_second_reading_does_not_confirm_replaces_nothing(local, endpoint, finding, replaces):
    endpoint.check = lambda claim: {"finding": finding if "replaces" in claim else "stated", "replaces": replaces}
    assert move(local, endpoint)[0].status == "provisional"


@pytest.mark.parametrize(("end", "status"), [("2026-03-06", "provisional"), ("Friday", "suggested")])
def test_a_date_is_worked_out_and_an_end_is_kept(local, endpoint, end, status):
    trip = "I fly to Rome tomorrow, until Friday."
    converse(local, user(trip), at="2026-03-02")
    text = "The user is in Rome from 2026-03-03."
    endpoint.script = [[{"kind": "fact", "text": text, "quotes": [trip], "valid_until": end}]]
    extract(local)
    (fact,) = local.records(kind="fact")
    assert (fact.text, fact.status) == (text, status)
    assert str(fact.valid_until).startswith("2026-03-06 23:59") == (status == "provisional")


def test_extracted_facts_take_no_hit_from_the_turns_that_they_quote(local, endpoint):
    texts = [f"I keep {animal} on the farm." for animal in ("goats", "geese", "bees", "ponies")]
    converse(local, *map(user, texts), at="2026-03-01")
    before = [hit.id for hit in local.recall("What animals do I keep on the farm?", k=4).hits]
    endpoint.script = [
        [{"kind": "fact", "text": text.replace("I keep", "The user keeps"), "quotes": [text]} for text in texts]
    ]
    extract(local)
    assert [hit.id for hit in local.recall("What animals do I keep on the farm?", k=4).hits] == before
    assert len(local.recall("What animals do I keep on the farm?", kinds=["fact"]).hits) == len(before) == 4


@pytest.mark.parametrize(("erased", "is_kept"), [(0, False), (1, True)])
def test_a_result_is_erased_with_a_turn_that_only_lent_it_words(local, endpoint, erased, is_kept):
    turns = ["My private address is dana@example.org.", "My sister wants a divorce.", "Send the invoices there."]
    said = converse(local, *map(user, turns), at="2026-03-01")
    text = "The user wants invoices sent to dana@example.org."
    endpoint.script = [[{"kind": "preference", "text": text, "quotes": turns[2:]}]]
    extract(local)
    assert [one.evidence for one in extracted(local)] == [(said[2].id,)]
    local.erase(said[erased], reason="Asked to")
    assert len(extracted(local)) == is_kept


def test_a_change_that_repeats_the_old_fact_is_erased_with_it(local, endpoint):
    old, new = "I live at 4 Mill Lane.", "I have moved to 9 Oak Road."
    change = {"text": "Moved from 4 Mill Lane to 9 Oak Road.", "replaces": old}
    for session, turn, fields in [("mon", old, {"text": old}), ("tue", new, change)]:
        converse(local, user(turn), at="2026-03-01", session=session)
        endpoint.script = [[{"kind": "fact", "quotes": [turn], **fields}]]
        extract(local)
    assert [one.text for one in extracted(local)] == [change["text"]]
    local.erase(session="mon", reason="Asked to")
    assert [one.text for one in local.records() if one.text] == [new]
