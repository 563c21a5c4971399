import itertools
import math

import numpy as np
import pytest

from afterword.ledger.envelope import Draw
from afterword.projections.trials import Session
from afterword.workers.review import effects
from afterword.workers.review.effects import assess, too_little_traffic

A, B = 1, 2


def run(effect, n, seed=0, chance=0.5, base=0.5, hide=0.0):
    rng = np.random.default_rng(seed)
    shown = rng.random(n) < chance
    won = rng.random(n) < base + effect * shown
    lost = shown & ~won & (rng.random(n) < hide)
    return [
        Session([Draw(A, float(p), bool(z))], None if gone else float(y))
        for p, z, y, gone in zip(np.broadcast_to(chance, n), shown, won, lost, strict=True)
    ]


def of(sessions):
    return assess(sessions).lessons[A]


@pytest.mark.parametrize(("effect", "verdict", "chance"), [(0.2, "supported", 0.97), (-0.2, "disputed", 0.02)])
def test_finds_an_effect(effect, verdict, chance):
    found = of(run(effect, 1000))
    assert (found.verdict, found.chance, found.needed) == (verdict, chance, 0)
    assert found.interval[0] < effect < found.interval[1]
    assert found.rates == pytest.approx((0.5 + effect, 0.5), abs=0.06)


def test_the_bet_is_exactly_fair_when_later_draws_depend_on_it():
    """Every way that three sessions can fall: B is drawn only when A was withheld, and A does nothing."""
    history = [Session([Draw(A, 0.5, False), Draw(B, 0.5, True, 1)], 1.0)] * 20
    mean = 0.0
    for falls in itertools.product([True, False], repeat=3):
        baseline, rows = effects._Baseline(), []
        for session in history:
            baseline.step(session, 1.0)
        for shown, outcome in zip(falls, (1.0, 0.0, 0.7), strict=True):
            draws = [Draw(A, 0.3, shown)] + [Draw(B, 0.5, True, 1)] * (not shown)
            rows.append((0.3, shown, outcome, baseline.step(Session(draws, outcome), outcome)[0][1]))
        p, z, y, b = np.array(rows).T
        scores = effects._scale(p, y, b) * (z - p) * (y - b)
        mean += np.prod(np.where(z, p, 1 - p)) * math.exp(effects.betting.above(scores))
    assert mean == pytest.approx(1, abs=1e-12)


def test_chances_that_move_with_difficulty_mislead_nothing():
    ramp = np.linspace(0.1, 0.9, 600)
    found = [of(run(0, 600, seed, chance=ramp, base=ramp)) for seed in range(40)]
    assert sum(one.verdict != "inconclusive" for one in found) <= 3
    assert abs(np.mean([one.effect for one in found])) < 0.025


@pytest.mark.parametrize(("first", "ground"), [(0.25, "turned"), (-0.25, "recovered")])
def test_a_long_record_does_not_hide_a_change(first, ground):
    found = of(run(first, 3000) + run(-first, 600, seed=1))
    assert found.ground == ground
    assert (found.chance > 0.5) == (first < 0)


def test_hidden_failures_earn_no_verdict():
    sessions = run(0, 1500, hide=0.6)
    assert of([one for one in sessions if one.outcome is not None]).verdict == "supported"
    assert of(sessions)[:2] == ("inconclusive", "lopsided")


def test_a_verdict_that_gaps_could_explain_waits():
    gaps = [Session([Draw(A, 0.5, bool(n % 2))], None) for n in range(4000)]
    sessions = run(0.3, 200)
    mixed = [one for n, session in enumerate(sessions) for one in (session, *gaps[20 * n : 20 * n + 20])]
    assert (of(sessions).ground, of(mixed).ground) == ("helps", "incomplete")


def test_a_late_outcome_is_scored_when_it_came():
    sessions = [one._replace(closed=n) for n, one in enumerate(run(0.1, 300))]
    late = sessions[0]._replace(closed=1000)
    assert assess([late, *sessions[1:]]) == assess([*sessions[1:], late]) != assess(sessions)


def test_totals():
    report = assess(run(0.2, 4000))
    assert abs(report.over_none.value - 0.1) < report.over_none.margin < 0.03
    assert abs(report.over_all.value + 0.1) < report.over_all.margin
    assert report.cost == pytest.approx(0.1, abs=0.02)


def test_next_to_no_data():
    assert assess([]).lessons == {}


def test_an_earlier_report_changes_nothing_whether_sessions_were_added_corrected_or_are_yet_to_come():
    sessions = run(0.2, 60)
    corrected = [sessions[0]._replace(outcome=1 - sessions[0].outcome), *sessions[1:]]
    for before in (sessions[:40], corrected, [*sessions, *run(0.2, 5)]):
        earlier, afresh = assess(before), assess(before)
        assert earlier.lessons[A] != assess(sessions).lessons[A]
        assert assess(sessions, earlier=earlier) == assess(sessions)
        assert assess(before, 100, earlier=earlier) == assess(before, 100) != afresh
        assert assess(before, earlier=earlier) == earlier == afresh
    found = of([Session([Draw(A, 0.5, True)], None)])
    assert found[:9] == ("inconclusive", "unproven", 0.5, 0, 0, (1, 0), None, None, (-1, 1))
    few = of(run(0, 10))
    assert too_little_traffic(few, days=30)
    assert not too_little_traffic(few, days=0.1)


@pytest.mark.parametrize("outcome", [0.0, 1.0])
def test_outcomes_that_never_vary(outcome):
    found = of([one._replace(outcome=outcome) for one in run(0, 2000)])
    assert found.verdict == "inconclusive"
    assert -0.05 < found.interval[0] < 0 < found.interval[1] < 0.05


@pytest.mark.parametrize(("chance", "outcome", "times"), [(1, 1, 1), (0.5, 2, 1), (0.5, math.nan, 1), (0.5, 1, 2)])
def test_bad_rows_are_refused(chance, outcome, times):
    with pytest.raises(ValueError, match=r"chance|once"):
        assess([Session([Draw(A, chance, True)] * times, outcome)])
