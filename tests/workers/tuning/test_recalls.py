import pytest

from afterword import InvalidInput
from tests.support.handbook import backwards, fill, use


@pytest.fixture
def cases(local):
    return fill(local)[::7]


def test_the_live_policy_reproduces_its_receipts_whatever_happened_since(memory):
    wrong, right = (memory.interpret(f"Restart the {part} when the queue stalls.") for part in ("worker", "broker"))
    ask = "What do I do when the queue stalls?"
    orders = [[hit.id for hit in memory.recall(ask)]]
    for run in range(4):
        memory.feedback(orders[0][1], "helped", source=f"run-{run}")
    orders.append([hit.id for hit in memory.recall(ask, context={"env": "prod"})])
    memory.recall(ask, budget=75)
    memory.promote({"utility": 0}, reason="Trying it.")
    memory.recall(ask, k=1)
    memory.revise(right, "Drain the broker when the queue stalls.", reason="Gentler.")
    memory.correct(wrong, reason="It never helped.")
    memory.observe("The queue stalls on Mondays.")

    replayed = memory.replay()
    assert orders[0] == orders[1][::-1]
    assert (replayed.receipts, replayed.reproduced, replayed.not_reproduced) == (4, 4, {})


def test_feedback_cannot_help_to_find_the_record_that_it_was_given_for(local):
    local.interpret("Restart the worker when the queue stalls.")
    local.interpret("Restart the broker when the queue stalls.")
    found = local.recall("What do I do when the queue stalls?")
    for run in range(5):
        local.feedback(found[1], "helped", source=f"run-{run}", receipt=found.receipt)
    assert local.replay({"utility": 0}).changed == 0


def test_a_worse_candidate_loses_and_a_better_one_wins(local, cases):
    good = {"weights": local.policy().numbers.weights}
    use(local, cases)
    worse = local.replay(backwards(local))
    assert (worse.difference.losses, worse.difference.is_loss, worse.changed) == (10, True, 10)
    assert worse.moved[0].query in dict(cases)
    assert "Only what was shown" in worse.caveat

    local.promote(backwards(local), reason="Anyway.")
    assert local.replay(good).difference.wins == 10


def test_burying_a_harmful_record_is_a_win(local, cases):
    use(local, cases, "harmed")
    assert local.replay(backwards(local)).difference.is_gain


def test_one_query_asked_often_is_one_piece_of_evidence(local, cases):
    use(local, cases[:1] * 8)
    difference = local.replay(backwards(local)).difference
    assert (difference.n, difference.is_loss) == (1, False)


def test_corrected_feedback_labels_nothing(local, cases):
    use(local, cases[:2])
    local.correct(local.records(kind="feedback")[0], reason="Sent by mistake.")
    assert local.replay().difference.n == 1


def test_receipts_that_an_erasure_touched_are_skipped_and_counted(local):
    address = local.observe("Dana lives at 4 Elm Street.")
    local.observe("The compiler rejects recursive types.")
    local.recall("Where does Dana live?", k=1)
    local.recall("What does the compiler reject?", k=1)
    local.erase(address, reason="She asked.")

    replayed = local.replay()
    assert (replayed.receipts, replayed.skipped) == (1, {"touched by an erasure": 1})


def test_replay_writes_nothing(local, cases):
    use(local, cases[:2])
    before = local.position, local.receipts(audits=True)
    assert local.replay().candidate == local.policy().version
    local.replay(backwards(local))
    assert (local.position, local.receipts(audits=True)) == before


@pytest.mark.parametrize("candidate", [{"weights": {"meening": 1}}, {"flor": 0.2}, {"floor": 7}, {"weights": 3}])
def test_a_misspelt_or_impossible_candidate_is_refused(local, candidate):
    with pytest.raises(InvalidInput):
        local.replay(candidate)


def test_the_command_reports_wins_losses_and_the_caveat(local, cases, cli):
    use(local, cases)
    printed = cli("replay", "--set", "weights.keywords=-30", "--set", "weights.meaning=-30")
    assert "is worse" in printed
    assert "10 losses" in printed
    assert "Only what was shown could be labelled" in printed


def test_a_recall_that_the_profile_answered_is_reproduced(local):
    local.observe("I am allergic to peanuts.", speaker="user", session="mon")
    local.observe("I live in Porto.", speaker="user", session="mon")
    assert local.recall("What do you know about me?")
    assert local.replay().reproduced == 1


def test_prepared_turns_are_reproduced_whatever_was_said_since(memory):
    memory.interpret("Never book a flight that leaves before 7.", pinned=True)
    for session, turns in {
        "first": ["I live in Porto.", "I am allergic to shellfish.", "Where could I eat tonight?"],
        "second": ["I moved to Ghent last week.", "Which city do I live in?", "And what must I not eat?"],
    }.items():
        messages = []
        for turn in turns:
            messages.append({"role": "user", "content": turn})
            memory.prepare(messages, session=session)
            messages.append({"role": "assistant", "content": f"Noted that: {turn}"})
            memory.observe("The office printer is out of toner.")

    position, replayed = memory.position, memory.replay()
    assert (replayed.receipts, replayed.reproduced, replayed.skipped) == (6, 6, {})
    assert memory.position == position
    assert len(memory.receipts()) == 6


def test_a_prepared_turn_is_replayed_for_the_member_who_typed_it(local):
    for name, text in (("Ines", "I am allergic to peanuts."), ("Omar", "I am a strict vegan.")):
        local.prepare([{"role": "user", "name": name, "content": text}], session="planning")
    asked = local.prepare([{"role": "user", "name": "Omar", "content": "Good morning."}], session="later")
    assert [hit.text for hit in asked] == ["I am a strict vegan."]
    assert local.replay().reproduced == 3


def test_feedback_on_prepared_turns_tells_a_worse_candidate(local, cases):
    for number, (query, record) in enumerate(cases):
        local.feedback(record, "used", receipt=local.prepare(query, session=f"chat-{number}").receipt)
    assert local.replay(backwards(local)).difference.is_loss


def test_a_replay_of_prepared_turns_draws_for_no_trial(local):
    local.interpret("Restart the worker when the queue stalls.")
    local.prepare("The queue stalls again. What now?", session="before")
    local.start_trials()
    before = local.trials()
    assert local.replay().reproduced == 1
    assert local.trials() == before
