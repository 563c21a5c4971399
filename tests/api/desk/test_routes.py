"""Who gets in, and what a posted form may do."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from afterword.desk import decisions
from afterword.desk.routes import PAGES
from tests.support.serving import Server


@pytest.fixture
def signed_in(server, scope):
    clients = []

    def client(**terms):
        clients.append(httpx2.Client(base_url=server.url))
        clients[-1].key = server.key("maya", **{"scopes": [scope], **terms})
        clients[-1].post("/desk/sign-in", data={"key": clients[-1].key.secret})
        return clients[-1]

    yield client
    for one in clients:
        one.close()


@pytest.fixture
def owner(server, scope):
    return server.memory.acting(scope=scope)


def form_on(client, path="/desk"):
    return dict(re.findall(r'name="(token|read)" value="(\w+)"', client.get(path).text))


def test_every_page_needs_a_key_that_may_audit_that_scope(signed_in, owner, scope):
    ids = {"record": owner.observe("The den is under the weir.").id, "receipt": owner.recall("den").receipt}
    paths = [f"/desk{path}".format(**ids, decision="edit") for path in PAGES]

    def answers(**terms):
        client = signed_in(**terms)
        found = [client.get(path, params={"scope": scope, "query": "den", "q": "den"}) for path in paths]
        return {(answer.status_code, "weir" in answer.text and not answer.is_success) for answer in found}

    assert answers(role="admin") == {(200, False)}
    assert answers(role="admin", scopes=["another"], reads=[scope]) == {(403, False)}
    assert answers(role="admin", scopes=["another"]) == {(403, False)}
    assert answers(role="agent") == {(401, False)}


def test_the_cookie_is_not_the_key_opens_only_the_desk_and_ends_with_the_key(server, signed_in, owner):
    owner.observe("The den is under the weir.")
    client = signed_in(role="admin")
    ((name, value),) = client.cookies.items()
    assert client.key.secret[-32:] not in value
    for headers in ({"Cookie": f"{name}={value}"}, {"Authorization": f"Bearer {value}"}):
        assert httpx2.post(f"{server.url}/v1/observe", json={"text": "No"}, headers=headers).status_code == 401
    assert httpx2.get(f"{server.url}/desk", headers={"Cookie": f"{name}={value[:-9]}"}).status_code == 401
    assert client.get("/desk").status_code == 200
    server.memory.keys.revoke(client.key.id)
    assert client.get("/desk").status_code == 401


@pytest.mark.parametrize("elsewhere", ["//example.test/desk", "https://example.test", "/desk\r\nX: y", "/v1/key"])
def test_signing_in_leads_only_to_the_desk(server, elsewhere):
    form = {"key": server.key(role="auditor", all_scopes=True).secret, "next": elsewhere}
    assert httpx2.post(f"{server.url}/desk/sign-in", data=form).headers["Location"] == "/desk"


def test_only_an_admins_own_form_in_the_present_decides(signed_in, owner):
    lesson = owner.interpret("Ship on Tuesdays.")
    admin, other, auditor = signed_in(role="admin"), signed_in(role="admin"), signed_in(role="auditor")
    for name in decisions.DECISIONS:
        path, form = f"/desk/records/{lesson.id}/{name}", form_on(admin) | {"reason": "Why not."}
        refused = [
            admin.post(path, data=form | {"token": ""}),
            other.post(path, data=form),
            admin.post(path, data=form, headers={"Sec-Fetch-Site": "same-site"}),
            admin.post(path, data=form, params={"as_of": 1}),
            auditor.post(path, data=form | form_on(auditor)),
            auditor.get(path),
        ]
        assert [answer.status_code for answer in refused] == [403] * 6
    assert owner.position == 1


def test_a_form_that_is_sent_again_makes_one_event(signed_in, owner):
    lesson = owner.interpret("Ship on Tuesdays.")
    admin = signed_in(role="admin")
    path, form = f"/desk/records/{lesson.id}/rule", form_on(admin) | {"verdict": "promote", "reason": "Sound."}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: admin.post(path, data=form), range(4)))
    assert len({answer.headers["Location"] for answer in answers}) == 1
    decisions._submission.cache_clear()  # as in another process
    assert admin.post(path, data=form).status_code == 409
    assert [(one.kind, one.actor) for one in owner.events(after=1)] == [("verdict", "maya")]


def test_a_browser_gets_a_page_and_never_json(tmp_path):
    with Server(tmp_path, rate_limit="3/hour") as server, httpx2.Client(base_url=server.url) as client:
        client.headers["Accept"] = "text/html"
        assert client.get("/").headers["Location"] == "/desk"
        client.post("/desk/sign-in", data={"key": server.key(role="auditor", all_scopes=True).secret})
        assert client.get("/desk/rules/?scope=a").headers["Location"] == "/desk/rules?scope=a"
        answers = [client.get(path) for path in ("/nowhere", "/desk/nowhere", "/desk", "/desk")]
    assert [answer.status_code for answer in answers] == [401, 404, 404, 429]
    assert all(answer.text.lstrip().startswith("<!doctype html>") for answer in answers)
    assert "Retry-After" in answers[-1].headers


def test_the_command_makes_no_store_of_a_mistyped_name(cli, tmp_path):
    assert "there is none at" in cli("desk", "--no-browser", exit_code=1)
    assert not (tmp_path / "store").exists()


@pytest.fixture
def decide(signed_in):
    client = signed_in(role="admin")

    def decide(record, decision, form=None, **fields):
        path = f"/desk/records/{record.id}/{decision}"
        return client.post(path, data=(form or form_on(client, path)) | fields).status_code

    decide.page = lambda record, decision: client.get(f"/desk/records/{record.id}/{decision}").text
    decide.form = lambda record, decision: form_on(client, f"/desk/records/{record.id}/{decision}")
    return decide


def test_a_suggestion_names_the_rule_that_it_would_now_end(decide, owner):
    rule = owner.interpret("Never deploy on Fridays.", pinned=True)
    model = owner.acting(actor="model", trusted_with_outcomes=False)
    suggestion = model.interpret("Deploy only on Mondays.", pinned=True, supersedes=[rule])
    stale = decide.form(suggestion, "accept")
    owner.revise(rule, "Never deploy without a sign-off.", reason="Policy")
    assert decide(suggestion, "accept", stale) == 409
    assert "in place of: Never deploy without a sign-off." in decide.page(suggestion, "accept")
    assert decide(suggestion, "accept") == 303


def test_a_limit_needs_its_condition_and_outlasts_an_edit(decide, owner):
    rule = owner.interpret("Skip the tests before mergeing.", pinned=True)
    assert decide(rule, "rule", verdict="limit", reason="Too broad") == 422
    assert decide(rule, "rule", verdict="limit", reason="Too broad", conditions="Only docs changed") == 303
    assert 'name="keep_limit" checked' in decide.page(rule, "edit")
    assert decide(rule, "edit", text="Skip the tests before merging.", reason="Typo", keep_limit="on") == 303
    assert [one.line for one in owner.rules()] == ["- Skip the tests before merging. Only if: Only docs changed"]


def test_a_form_that_comes_again_after_it_was_undone_is_not_taken_as_done(decide, owner):
    lesson = owner.interpret("Lead titles with the benefit.")
    form = decide.form(lesson, "pin")
    decide(lesson, "pin", form)
    owner.unpin(lesson)
    assert decide(lesson, "pin", form) == 303
    assert owner.get(lesson).pinned


def test_a_decision_on_a_message_names_what_it_leaves_in_use(decide, owner):
    said = (
        "I'm pregnant, due in March.",
        "Congratulations on your pregnancy!",
        "From now on, always answer in French.",
    )
    owner.prepare(
        [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)], session="a"
    )
    fact, _, order = owner.records(kind="message")
    assert "Congratulations" in decide.page(fact, "erase").partition("These say the same")[2]
    assert owner.rules()[0].id in decide.page(order, "retire").partition("stay in force")[2]
