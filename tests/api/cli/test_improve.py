import json

import pytest


def test_the_printed_id_ties_a_later_outcome_to_the_choices_context(local, cli):
    approved = [local.interpret(text, kind="procedure").short_id for text in ("Lead with a benefit.", "Ask.")]
    choice, _, procedure = cli("choose", *approved, "--rule", "ucb1", "--context", "page=blog").split()[:3]
    cli("feedback", procedure.rstrip(":"), "helped", "--source", choice)

    options = cli("choose", *approved, "--rule", "ucb1", "--context", "page=blog", "--json")["options"]
    assert sorted((one["trials"], one["probability"]) for one in options) == [(0, 1), (1, 0)]


GOLD = [
    {"query": "When does the depot open?", "expect": ["opens at seven"], "stratum": "facts"},
    {"query": "Which planet has the most moons?", "abstain": True, "stratum": "off topic"},
]


@pytest.fixture
def gold(tmp_path):
    path = tmp_path / "gold.jsonl"
    path.write_text("\n".join(map(json.dumps, GOLD)))
    return path


def test_a_lost_fact_fails_every_run_until_it_is_accepted(local, cli, gold):
    hours = local.observe("The depot opens at seven.")
    assert "completeness 100.0% · fabrication 0.0% · stability not measured" in cli("eval", gold)
    local.correct(hours, reason="A slip.")

    for _ in range(2):
        assert "stability 0.0% is below" in cli("eval", gold, "--min-completeness", 0, exit_code=1)
    cli("eval", gold, "--min-completeness", 0, "--min-stability", 0)
    assert "completeness 0.0% is below 80.0%" in cli("eval", gold, exit_code=1)


def test_a_spreadsheet_is_the_same_gold_set(local, cli, gold, tmp_path):
    local.observe("The depot opens at seven.")
    sheet = tmp_path / "gold.csv"
    sheet.write_text(
        "Gold set;;;\r\nQuery;Expect;Abstain;Stratum\r\nWhen does the depot open?;opens at seven;;facts\r\n;;;\r\n"
        "Which planet has the most moons?;;TRUE;off topic\r\n",
        encoding="utf-8-sig",
    )
    assert cli("eval", sheet, "--json")["queries"] == cli("eval", gold, "--json")["queries"]


def test_a_bad_line_is_named(cli, gold):
    gold.write_text(gold.read_text() + '\n{"query": "Who?", "expects": "Dana"}')
    assert "gold.jsonl: line 3: expects: unknown field" in cli("eval", gold, exit_code=1)


def test_the_report_keeps_every_text_as_text(local, cli, gold, tmp_path):
    hostile = '"><img src=x onerror=alert(1)>'
    local.observe(f"The depot {hostile} opens at seven.")
    rows = [
        {"query": f"depot {hostile}", "expect": f"no {hostile}", "stratum": hostile},
        {"query": "depot", "abstain": True},
    ]
    gold.write_text(json.dumps(rows))
    cli("eval", gold, "--html", tmp_path / "report.html", "--keep", "main", exit_code=1)

    page = (tmp_path / "report.html").read_text()
    assert (page.count("&lt;img"), page.count("<img"), page.count("<svg")) == (4, 0, 3)
    assert [(one["name"], one["queries"]) for one in cli("policy", "gold-sets", "--json")] == [("main", 2)]


def test_policy_with_no_command_prints_json_too(cli, local):
    assert cli("policy", "--json") == cli("policy", "show", "--json")


def test_an_option_that_can_do_nothing_is_refused(local, cli, gold):
    local.observe("The depot opens at seven.")
    procedure = local.interpret("Ask.", kind="procedure").id
    assert "name:" in cli("eval", gold, "--keep", "", exit_code=1)
    assert "name:" in cli("policy", "gold-sets", "--drop", "", exit_code=1)
    assert "a file's name" in cli("eval", gold, "--html", "", exit_code=1)
    assert "--review" in cli("replay", "--review", "--since", "2031-03-04", exit_code=1)
    assert "--review" in cli("replay", "--review", "--limit", 5, exit_code=1)
    assert "--objective" in cli("choose", procedure, "--direction", "down", exit_code=1)


@pytest.mark.parametrize("command", ["show", "offers", "gold-sets"])
def test_policy_takes_json_before_its_command_too(local, cli, command):
    assert cli("policy", "--json", command) == cli("policy", command, "--json")


@pytest.mark.parametrize("bar", ["--min-completeness", "--max-fabrication", "--min-stability"])
def test_a_bar_that_nothing_could_miss_is_refused(local, cli, gold, bar):
    assert "not nan" in cli("eval", gold, bar, "nan", exit_code=1)


@pytest.mark.parametrize("marks", [{"top": 1.7e308, "score_with": 1.7e308}, {"dimensions": {"a": [1.7e308, 0]}}])
def test_scores_too_large_to_add_up_are_refused(cli, tmp_path, marks):
    judged = tmp_path / "judged.jsonl"
    judged.write_text("\n".join(json.dumps({"task": task, **marks}) for task in "ab"))
    assert "line 1" in cli("compare", "report", judged, exit_code=1)
