def test_the_printed_id_ties_a_later_outcome_to_the_choices_context(local, cli):
    approved = [local.interpret(text, kind="procedure").short_id for text in ("Lead with a benefit.", "Ask.")]
    choice, _, procedure = cli("choose", *approved, "--rule", "ucb1", "--context", "page=blog").split()[:3]
    cli("feedback", procedure.rstrip(":"), "helped", "--source", choice)

    options = cli("choose", *approved, "--rule", "ucb1", "--context", "page=blog", "--json")["options"]
    assert sorted((one["trials"], one["probability"]) for one in options) == [(0, 1), (1, 0)]
