import pytest

from afterword import Conflict, InvalidInput


def two_procedures(memory):
    return [
        memory.interpret(text, kind="procedure") for text in ("Lead with the benefit.", "Lead with a question.")
    ]


def earned(choice):
    return [(option.successes, option.trials) for option in choice.options]


def test_a_choice_is_logged_as_a_proposal_with_its_probability(memory):
    choice = memory.choose(two_procedures(memory), rule="ucb1", context={"page": "blog"})
    logged = memory.get(choice.id)
    assert (logged.kind, logged.evidence, logged.context) == ("proposal", (choice.procedure.id,), {"page": "blog"})
    assert logged.meta["probability"] == choice.probability == 0.5


def test_each_context_learns_its_own_best_from_outcomes_that_come_late(local):
    benefit, question = approved = two_procedures(local)
    best = {"blog": question, "pricing": benefit}
    waiting = [(page, local.choose(approved, context={"page": page}, seed=1)) for page in list(best) * 12]
    for page, choice in waiting:
        local.feedback(
            choice.procedure, "helped" if choice.procedure.id == best[page].id else "harmed", source=choice.id
        )
    for page, procedure in best.items():
        choice = local.choose(approved, context={"page": page}, seed=1)
        assert (choice.procedure.id, choice.probability > 0.95) == (procedure.id, True)


def test_acceptance_and_a_models_own_word_teach_nothing(local):
    approved = two_procedures(local)
    choice = local.choose(approved)
    local.feedback(choice.id, "accepted")
    local.feedback(choice.procedure, "accepted", source=choice.id)
    local.feedback(choice.procedure, "used", source=choice.id)
    local.acting(trusted_with_outcomes=False).feedback(choice.procedure, "helped", source=choice.id)
    assert earned(local.choose(approved)) == [(0, 0), (0, 0)]


def test_a_source_counts_once_and_a_corrected_outcome_not_at_all(local):
    benefit, question = approved = two_procedures(local)
    for _ in range(5):
        local.feedback(benefit, "helped", source="run-1")
    local.correct(local.feedback(question, "helped", source="run-2"), reason="It was another page.")
    assert earned(local.choose(approved)) == [(1, 1), (0, 0)]


def test_a_rate_measured_on_the_change_reaches_the_choice_behind_it(local):
    benefit, _ = approved = two_procedures(local)
    choice = local.choose(benefit, context={"page": "blog"})
    change = local.observe("Retitled the post.", kind="intervention", evidence=[choice.id])
    local.measure(change, metric="Clicks", treated=(3, 100))
    local.measure(change, metric="clicks", treated=(9, 400))
    local.measure(change, metric="bounces", treated=(100, 400))

    assert earned(local.choose(approved, context={"page": "blog"}, objective="clicks")) == [(9, 400), (0, 0)]
    assert earned(local.choose(approved, objective=("bounces", "down"))) == [(300, 400), (0, 0)]
    assert earned(local.choose(approved, context={"page": "pricing"}, objective="clicks")) == [(0, 0), (0, 0)]


def test_a_withdrawn_or_unfitting_procedure_is_never_picked(local):
    benefit, question = two_procedures(local)
    shop_only = {"text": "A shop page", "test": {"page": "shop"}}
    price = local.interpret("Lead with the price.", kind="procedure", preconditions=[shop_only])
    local.withdraw(question, reason="Off brand.")

    choice = local.choose([benefit, question, price], context={"page": "blog"})
    assert (choice.procedure.id, choice.probability) == (benefit.id, 1)
    assert [bool(option.left_out) for option in choice.options] == [False, True, True]
    with pytest.raises(InvalidInput, match="is withdrawn"):
        local.choose([question])
    with pytest.raises(InvalidInput, match="not a procedure"):
        local.choose([local.observe("Hello.")])


def test_a_retry_gives_the_first_choice(local):
    approved = two_procedures(local)
    first = local.choose(approved, key="post-7")
    assert all(local.choose(approved, key="post-7") == first for _ in range(5))
    with pytest.raises(Conflict):
        local.choose(approved[:1], key="post-7")


def test_a_limited_procedure_is_picked_only_within_its_limit(local):
    benefit, _ = approved = two_procedures(local)
    local.rule(benefit, "limit", reason="Seen.", conditions=[{"text": "Shop pages", "test": {"page": "shop"}}])
    for page, left_out in (("shop", []), ("blog", [benefit.id])):
        options = local.choose(approved, context={"page": page}).options
        assert [one.procedure for one in options if one.left_out] == left_out


@pytest.mark.parametrize("other", [{"context": {"page": "shop"}}, {"rule": "ucb1"}, {"session": "tue"}], ids=str)
def test_a_key_with_another_question_is_a_conflict(local, other):
    approved, asked = two_procedures(local), {"context": {"page": "blog"}, "session": "mon", "key": "post-7"}
    assert local.choose(approved, **asked) == local.choose(approved, **asked)
    with pytest.raises(Conflict):
        local.choose(approved, **asked | other)


@pytest.mark.parametrize("erased", ["choices", "outcomes"])
def test_harm_whose_context_was_erased_keeps_counting(local, erased):
    benefit, _ = approved = two_procedures(local)
    for signal in ("harmed", "harmed", "helped"):
        choice = local.choose(benefit, context={"page": "blog"}, session="choices")
        local.feedback(benefit, signal, source=choice.id, session="outcomes")
    local.feedback(benefit, "harmed", source="elsewhere", context={"page": "shop"})
    local.erase(session=erased, reason="Asked.")
    assert earned(local.choose(approved, context={"page": "blog"})) == [(0, 2), (0, 0)]


def test_putting_an_old_count_right_does_not_make_it_the_latest(local):
    procedure = local.interpret("Lead with a question.", kind="procedure", steps=["Ask"], objective="clicks")
    old = local.measure(procedure, metric="clicks", treated=(30, 100), source="ab", at="2026-02-01")
    local.measure(procedure, metric="clicks", treated=(200, 10_000), source="ab", at="2026-03-01")
    local.correct(old, reason="One was counted twice", treated=(29, 100))
    assert [one.trials for one in local.choose([procedure], objective="clicks").options] == [10_000]


@pytest.mark.parametrize("context", [{}, {"page": "blog"}])
def test_erasing_a_count_does_not_bring_back_the_one_before(local, context):
    procedure, _ = two_procedures(local)
    for counts in ((20, 100), (100, 10_000)):
        latest = local.measure(procedure, metric="clicks", treated=counts, source="ab", context=context)
    local.erase(latest, reason="Asked to")
    assert earned(local.choose([procedure], objective="clicks", context=context)) == [(0, 0)]


def test_a_bare_objective_goes_the_way_that_the_procedures_say(memory):
    procedure = memory.interpret("Shorten it.", kind="procedure", objective=("bounces", "down"))
    memory.measure(procedure, metric="bounces", treated=(10, 100), source="ab")
    assert earned(memory.choose([procedure], objective="bounces")) == [(90, 100)]
    assert earned(memory.choose([procedure], objective=("bounces", "up"))) == [(10, 100)]


def test_an_expired_procedure_is_left_out_and_no_pick_is_recalled(local):
    expired = local.interpret("Lead with the sale.", kind="procedure", valid_until="2020-01-01")
    choice = local.choose([expired, *two_procedures(local)])
    assert [one.procedure for one in choice.options if one.left_out] == [expired.id]
    assert not local.recall("Picked with what probability?")
    assert "logs a choice" in local.why_not("Picked with what probability?", choice.id).reason


def test_the_command_takes_the_procedures_direction_too(local, cli):
    procedure = local.interpret("Shorten it.", kind="procedure", objective=("bounces", "down"))
    local.measure(procedure, metric="bounces", treated=(10, 100), source="ab")
    assert cli("choose", procedure.id, "--objective", "bounces", "--json")["options"][0]["successes"] == 90


def test_a_choice_is_one_source_by_its_short_id_or_its_full_one(local):
    choice = local.choose(approved := two_procedures(local)[:1])
    for source in (choice.id, local.get(choice.id).short_id):
        local.feedback(choice.procedure, "helped", source=source)
    assert earned(local.choose(approved)) == [(1, 1)]
