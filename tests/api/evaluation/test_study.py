import json
import re
import sys
import types

import pytest

from afterword import Conflict, InvalidInput, Memory
from afterword.evaluation.model_judge import ModelJudge
from afterword.evaluation.study import Study
from tests.support.endpoint import scripted_endpoint

CODES = {f"{side} gate": str(4100 + n) for n, side in enumerate(("north", "south", "east", "west", "river", "old"))}
TASKS = [
    {"id": gate, "prompt": f"What is the code of the {gate}?", "reference": code} for gate, code in CODES.items()
]


def reader(prompt):
    """Answers from the recalled line about its gate, and cites it."""
    gate = re.search(r"code of the (.+)\?$", prompt)[1]
    line = re.search(rf"(\[fact · \S+\]) The {gate}'s code is (\d+)", prompt)
    return f"It is {line[2]} {line[1]}." if line else "I do not know."


def check(task, answer):
    return task.reference in answer


@pytest.fixture
def gates(local):
    for gate, code in CODES.items():
        local.interpret(f"The {gate}'s code is {code}.", kind="fact")
    return local


@pytest.fixture
def endpoint():
    with scripted_endpoint() as server:
        yield server


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study")


def test_memory_that_holds_the_answers_is_found_to_help_and_to_be_used(gates, study):
    study.run(gates, TASKS, reader)
    study.judge(check)
    report = study.report()
    assert (report.overall.gain.mean, report.overall.gain.is_gain, report.used.rate) == (1, True, 1)
    assert gates.receipts(audits=True) == []


def test_memory_that_is_recalled_and_ignored_is_reported(gates, study):
    study.run(gates, TASKS, lambda prompt: "No idea.")
    study.judge(check)
    assert (study.report().recalled.rate, study.report().used.rate) == (1, 0)


def test_a_run_resumes_with_what_it_lacks_and_memory_as_it_was(gates, study):
    prompts, down = [], {"south gate?"}

    def flaky(prompt):
        prompts.append(prompt)
        if prompt.endswith(tuple(down)):
            raise TimeoutError
        return reader(prompt)

    assert study.run(gates, TASKS, flaky).failures == {"south gate": "TimeoutError()"}
    assert list(study.judge(check).failures) == ["south gate"]
    assert (study.report().overall.tasks, study.report().overall.gain.n) == (6, 5)

    prompts.clear(), down.clear()
    gates.observe("The south gate's code has changed to 9999.")
    assert study.run(gates, TASKS, flaky).done == 6
    assert len(prompts) == 2
    assert "9999" not in prompts[1]
    with pytest.raises(Conflict, match="another folder"):
        study.run(gates, TASKS, reader)


def test_an_agent_that_skips_the_middle_shows_in_the_placements(gates, study):
    def skimmer(prompt):
        lines = [line for line in prompt.splitlines() if line.startswith("[fact")]
        return reader("\n".join([*lines[:1], *lines[-1:], prompt.splitlines()[-1]]))

    study.run(gates, TASKS, skimmer, placements=True)
    study.judge(check)
    assert {place: effect.mean for place, effect in study.report().placements.items()} == {"middle": -1, "last": 0}


def test_a_task_that_memory_has_seen_is_not_held_out(gates, study):
    gates.observe(TASKS[0]["prompt"], speaker="user")
    study.run(gates, TASKS, reader)
    study.judge(check)
    assert study.report().seen_before == 1


def test_the_judge_is_blind_sees_both_orders_and_is_told_what_was_rejected(gates, study, endpoint):
    gates.interpret("Keep the north gate's code in the safe.", kind="decision", rejected=["Paint it on the gate"])

    def reply():
        asked = json.loads(endpoint.requests[-1]["messages"][1]["content"])
        if "answer" in asked:
            return json.dumps({"truth": 9 if asked["reference"] in asked["answer"] else 2, "tone": 5})
        return '```json\n{"better": "first"}\n```'

    endpoint.script = ["{}", reply]
    judge = ModelJudge("scripted", url=endpoint.url, rubric={"truth": "Is it so?", "tone": "Is it polite?"})
    study.run(gates, TASKS[:1], reader)
    study.judge(judge)
    study.judge(judge)

    asked = [json.loads(request["messages"][1]["content"]) for request in endpoint.requests[1:]]
    assert [one.get("answer") or one["first"] for one in asked] == ["It is 4100.", "I do not know."] * 2
    assert all(one["rejected_alternatives"] == ["Paint it on the gate"] for one in asked)
    report = study.report()
    assert {name: gain.mean for name, gain in report.dimensions.items()} == {"truth": 7, "tone": 0}
    assert (report.overall.ties, report.first_chosen.rate) == (1, 1)


def test_steps_out_of_order_and_bad_tasks_or_scores_are_named(gates, study):
    with pytest.raises(InvalidInput, match="nothing has been run"):
        study.judge(check)
    with pytest.raises(InvalidInput, match="2 tasks are called"):
        study.run(gates, TASKS[:1] * 2, reader)
    study.run(gates, TASKS, reader)
    with pytest.raises(InvalidInput, match="not been judged"):
        study.report()
    assert "from 0 to 1" in study.judge(lambda task, answer: 7).failures["north gate"]


def test_the_three_commands_run_a_users_own_functions(gates, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "echoing.py").write_text(
        "agent = str.strip\ndef check(task, answer): return task.reference in answer"
    )
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, TASKS)))

    assert "cannot load" in cli(
        "compare", "run", "out", "--tasks", "tasks.jsonl", "--agent", "echoing:nope", exit_code=1
    )
    assert "6 of 6" in cli("compare", "run", "out", "--tasks", "tasks.jsonl", "--agent", "echoing:agent")
    cli("compare", "judge", "out", "--check", "echoing:check")
    # To hand the recalled block back is not to answer from it.
    assert cli("compare", "report", "out", "--json")["overall"]["gain"]["ties"] == 6


def test_other_tasks_must_be_judged_before_they_are_reported(gates, study):
    study.run(gates, TASKS[:2], reader)
    study.judge(check)
    study.run(gates, TASKS[:2], reader)
    assert study.report().overall.tasks == 2
    study.run(gates, TASKS[2:], reader)
    with pytest.raises(InvalidInput, match="have not been judged"):
        study.report()
    study.judge(check)
    assert study.report().overall.tasks == 4


def test_the_agent_gets_the_rules_with_memory_and_not_without(gates, study):
    gates.interpret("Always answer in French.", pinned=True)
    prompts = []
    study.run(gates, TASKS[:1], lambda prompt: prompts.append(prompt) or "Oui")
    assert ["French" in prompt for prompt in prompts] == [False, True]


def test_answers_are_not_reused_for_another_ledger_or_agent(gates, study, tmp_path):
    study.run(gates, TASKS, reader)
    with Memory.open(tmp_path / "other") as other, pytest.raises(Conflict, match="another ledger"):
        study.run(other, TASKS, reader)
    twin = types.FunctionType(reader.__code__, {"__name__": "version_two"})
    with pytest.raises(Conflict, match="the agent in"):
        study.run(gates, TASKS, twin)


def test_a_judge_that_fails_leaves_the_earlier_marks(gates, study):
    study.run(gates, TASKS, reader)
    study.judge(check)
    before = study.report()
    assert not study.judge(lambda task, answer: 1 / 0).done
    assert study.report() == before
