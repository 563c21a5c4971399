import json

import pytest

from afterword import InvalidInput
from afterword.evaluation.summary import summarise
from afterword.evaluation.tasks import Judged


def summary_of(count, row):
    return summarise([Judged.model_validate({"task": n, **row(n)}) for n in range(count)])


def says(summary, opening):
    return any(finding.startswith(opening) for finding in summary.findings)


def test_a_gap_between_means_of_different_tasks_is_no_paired_gain():
    # The tasks that are hard have no score with memory.
    summary = summary_of(40, lambda n: {"score_with": 8, "score_without": 8} if n % 2 else {"score_without": 2})
    assert (summary.overall.mean_with, summary.overall.mean_without) == (8, 8)
    assert (summary.overall.gain.mean, summary.overall.gain.n) == (0, 20)
    assert summary.findings[:2] == (
        "No clear effect: the paired difference is +0.00 ± 0.00 on 20 tasks.",
        "20 of 40 tasks lack a score on one side, and are in no pair.",
    )


def test_a_gain_in_one_track_and_a_ceiling_in_another_are_told_apart():
    hard, easy = {"track": "hard", "score_with": 7, "score_without": 4}, {"score_with": 9.5, "score_without": 9.5}
    summary = summary_of(40, lambda n: hard if n < 10 else easy | {"track": "easy"})
    assert [(one.name, one.gain.is_gain, one.at_ceiling.rate) for one in summary.tracks] == [
        ("easy", False, 1),
        ("hard", True, 0),
    ]
    assert says(summary, "Ceiling")


def test_a_judge_that_picks_whatever_comes_first_picks_neither():
    duels = [{"shown_first": side, "winner": side} for side in ("with", "without")]
    summary = summary_of(20, lambda n: {"duels": duels})
    assert (summary.overall.ties, summary.first_chosen.rate, summary.orders_differ.rate) == (20, 1, 1)
    assert says(summary, "Position bias")


def test_wins_that_follow_length_and_not_the_scores_are_flagged():
    def row(n):
        scores = {"score_with": 7 + n % 2, "score_without": 8 - n % 2, "length_with": 900, "length_without": 300}
        return scores | {"shown_first": ("with", "without")[n % 2], "winner": "with"}

    summary = summary_of(30, row)
    assert (summary.longer_chosen.rate, summary.disagreement.rate) == (1, 0.5)
    assert [says(summary, one) for one in ("Possible length", "The measures disagree", "Position")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("rows", [[], [{"task": "a"}] * 2, [{"task": "a", "top": 1}, {"task": "b"}]])
def test_marks_that_cannot_be_pooled_are_refused(rows):
    with pytest.raises(InvalidInput):
        summarise([Judged(**row) for row in rows])


def test_marks_from_elsewhere_are_reported_and_their_text_stays_text(cli, tmp_path):
    rows = [
        {"task": n, "track": f"<script>{n % 2}</script>", "score_with": 9, "score_without": n} for n in range(8)
    ]
    (tmp_path / "marks.json").write_text(json.dumps(rows))
    assert "+5.50 ± 2.05" in cli("compare", "report", tmp_path / "marks.json", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;1" in page
    assert "<script" not in page


def test_winners_with_no_scores_make_no_claim_about_scores():
    summary = summary_of(40, lambda n: {"winner": "with", "shown_first": "with" if n % 2 else "without"})
    assert summary.findings == ("The judge preferred memory's answers: memory won 40 of 40 (100%) comparisons.",)
    assert not any(claim in summary.html() for claim in (">0.0%<", "Mean score", "scored out of"))


def test_the_page_rounds_a_share_no_further_than_to_a_tenth():
    summary = summary_of(250, lambda n: {"score_with": 5, "score_without": 10 if n else 1})
    assert ">99.6%<" in summary.html()


@pytest.mark.parametrize("winner", ["with", "without"])
def test_a_judge_that_follows_the_order_is_named_whatever_it_ties(winner):
    rows = [Judged(task=str(n), shown_first="with", winner=winner if n % 2 else "tie") for n in range(80)]
    assert any("Position bias" in finding for finding in summarise(rows).findings)
