"""Which of people's lasting rules are caught in real coding sessions, with a language model and with none.

    python -m benchmarks.capture DATA [REPLIES]

DATA holds sessions/. REPLIES is a folder of recorded replies (see recorded.py). Without it no model is used, and
all that one night draws is printed, to be read.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from afterword.capture import capture
from afterword.retrieval.text.terms import tokens
from benchmarks.labelled import opened, read_lines, rows_of
from benchmarks.recorded import Recording, serving, without_a_model

CONTEXT = 40_000  # as for an agent's command


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def replay_sessions(memory, data):
    """As the hooks do: each turn is stored and read before the next is typed. Gives the number of sessions."""
    observations, stored = read_lines(data / "sessions" / "coding.jsonl.gz"), 0
    for count, one in enumerate(observations, 1):
        if one["speaker"] == "user" or count == len(observations):
            memory.observe_many(observations[stored:count])
            stored = count
            assert (error := capture(memory, one["session"]).error) is None, error
    return len({one["session"] for one in observations})


def score_sessions(memory, labels):
    """A rule is caught if a turn that is labelled as giving it led to a record, or was counted towards one."""
    turns = {one.position: one for one in memory.records(kind="message", limit=100_000) if one.key in labels}
    drawn = [one for one in memory.records(kind="lesson", limit=100_000) if one.meta.get("quoted") == "correction"]
    keys = {one.id: memory.get(one.evidence[-1]).key for one in drawn}
    again = {turn for one in memory.events(kind="restatement", limit=100_000) for turn in one.envelope["inputs"]}
    heard = {*keys.values(), *(one.key for position, one in turns.items() if position in again)}
    for one in drawn:
        label = labels.get(keys[one.id], {}).get("label", "neither")
        merged = " (replaced)" if one.status == "superseded" else ""
        print(f"{'pinned' if one.pinned else 'suggested':<10}{label:<9}{keys[one.id]:<9}{one.text}{merged}")

    lasting = [one for one in turns.values() if labels[one.key]["label"] == "standing"]
    groups = {labels[one.key]["group"] for one in lasting}
    caught = {labels[one.key]["group"] for one in lasting if one.key in heard}
    print(f"\nlasting rules pinned or suggested: {len(caught)} of {len(groups)}; missed: {sorted(groups - caught)}")
    for name, pinned in (("pinned", True), ("suggested", False)):
        of = Counter(labels.get(keys[one.id], {}).get("label", "neither") for one in drawn if one.pinned == pinned)
        print(f"{name}: {of.total()}, {dict(of)}")

    def earlier(turn, among):
        group = labels[turn.key]["group"]
        before = (one for one in among if one.position < turn.position and one.session != turn.session)
        return [one.key for one in before if labels[one.key]["group"] == group]

    repeats = [one for one in lasting if earlier(one, lasting)]
    pinned_from = {keys[one.id] for one in drawn if one.pinned}
    for name, had in (("pinned or suggested", heard), ("pinned", pinned_from)):
        late = sum(not had.isdisjoint(earlier(one, turns.values())) for one in repeats)
        print(f"repeats in a later session that came after the rule was {name}: {late} of {len(repeats)}")


def score_turns(store, name, cases):
    """Each case is whether it gives a rule, the step before it, and the turn."""
    found = {True: Counter(), False: Counter()}
    for number, (is_rule, before, text) in enumerate(cases):
        memory = store.acting(scope=f"{name}-{number}")
        memory.observe(before, speaker="assistant", session="one")
        memory.observe(text, speaker="user", session="one")
        done = capture(memory)
        assert done.error is None, done.error
        found[is_rule]["pinned" if done.pinned else "suggested" if done.suggested else "nothing"] += 1
    print(f"{name}: {dict(found[True])}; look-alikes: {dict(found[False])}")


def print_the_nights_work(memory):
    drawn = [memory.get(change.event) for change in memory.consolidate().changes]
    for one in drawn:
        if one.kind in ("capsule", "pattern") or one.meta.get("quoted") == "fix":
            print(f"{one.kind} of {one.session}: {one.text}\n")
    print(f"The night drew {dict(Counter(one.kind for one in drawn))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("replies", type=Path, nargs="?")
    given = parser.parse_args()
    labels = {row["key"]: row for row in rows(given.data / "sessions" / "coding-labels.jsonl")}
    written = rows(given.data / "sessions" / "corrections.jsonl")
    corrections = [(one["is_correction"], one["before"], one["text"]) for one in written]
    without_a_model()
    with opened() as store:
        if given.replies:
            with serving(Recording(given.replies), CONTEXT) as recording:
                sessions = replay_sessions(store, given.data)
                spent = sum(len(tokens("\n".join(exchange), "model")) for exchange in recording.exchanges)
                print(f"{len(recording.exchanges)} calls; tokens a session: {spent // sessions:,}")
                score_turns(store, "corrections", corrections)
        else:
            replay_sessions(store, given.data)
            print_the_nights_work(store)
            score_turns(store, "corrections", corrections)
            stated = rows_of("stated_rules.tsv")
            cases = [(one["is_rule"] == "yes", "Done.", one["text"].replace("\\n", "\n")) for one in stated]
            score_turns(store, "statements", cases)
        score_sessions(store, labels)


if __name__ == "__main__":
    main()
