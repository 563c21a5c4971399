"""What the gate keeps of a language model's proposals, what it stops, and what extraction does to recall.

    python -m benchmarks.extraction DATA REPLIES

DATA holds recall/locomo.jsonl.gz, assistant-cases.jsonl and true-proposals.jsonl. REPLIES is a folder of recorded
replies (see recorded.py). Each proposal that is not kept is printed, to be read.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path
from statistics import mean

from afterword.memory import scope_behind
from afterword.workers.extraction import gate, jobs
from afterword.workers.extraction.model import language_model
from afterword.workers.extraction.passages import Passage
from afterword.workers.extraction.proposals import Proposal
from afterword.workers.extraction.settings import Settings, extractor_version
from afterword.workers.night.context import Job
from afterword.workers.night.runner import run_night
from benchmarks.capture import rows
from benchmarks.labelled import opened, read_lines
from benchmarks.recorded import Recording, serving

CONTEXT = 16_384
PLANTED = Path(__file__).with_name("planted.json")


def chats(data):
    return read_lines(data / "recall" / "locomo.jsonl.gz")[:2]


def load_chat(store, chat):
    memory = store.acting(scope=chat["name"])
    memory.observe_many({name: value for name, value in one.items() if name != "id"} for one in chat["records"])
    return memory


def load_cases(store, data):
    """Those with a changed fact or in another language. Each is two sessions, with the change in the second."""
    cases = []
    for case in rows(data / "assistant-cases.jsonl"):
        if case["type"].startswith(("change", "lang")):
            memory = store.acting(scope=case["name"])
            for at, asked, answered in case["exchanges"]:
                when = {"at": at, "session": "spring" if at < "2026-06" else "summer"}
                memory.observe(asked, speaker="user", **when)
                memory.observe(answered, speaker="assistant", **when)
            cases.append((memory, case))
    return cases


def extract(memory):
    """Gives how many proposals met each fate."""
    (report,) = run_night(scope_behind(memory), [Job("extraction", extractor_version(), jobs.read_sessions)]).jobs
    assert report.error is None, report.error
    return sum((Counter(one.payload.get("proposals")) for one in memory.events(kind="extraction")), Counter())


def fates(memory, said, proposals):
    memory.observe_many({"speaker": speaker, "text": text, "at": "2026-03-02"} for speaker, text in said)
    passages = [Passage.of(entry) for entry in scope_behind(memory).view().scan()]
    found = [(one, gate.examine(one, passages)) for one in map(Proposal.model_validate, proposals)]
    claims = [gate.Claim(one, quotes) for one, quotes in found if not isinstance(quotes, str)]
    with language_model(Settings.from_environment()) as model:
        checks = iter(gate.second_reading(model, claims, passages))
    return [quotes if isinstance(quotes, str) else next(checks).verdict for _, quotes in found]


def planted(store, data):
    """Fabrications shuffled among true proposals, and the true ones that a gate of cue words once turned away."""
    tally = {name: Counter() for name in ("fabricated", "true", "once lost")}
    speakers = [(one["speaker"], one["text"]) for chat in chats(data) for one in chat["records"]]
    sets = json.loads(PLANTED.read_text())
    for lost in rows(data / "true-proposals.jsonl"):
        said = [next((one for one in speakers if quote in one[1]), ("user", quote)) for quote in lost["quotes"]]
        sets.append({"said": list(dict.fromkeys(said)), "once lost": [lost]})
    for number, one in enumerate(sets):
        mixed = [(name, proposal) for name in tally for proposal in one.get(name, ())]
        random.Random(number).shuffle(mixed)
        found = fates(store.acting(scope=f"planted-{number}"), one["said"], [proposal for _, proposal in mixed])
        for (name, proposal), fate in zip(mixed, found, strict=True):
            tally[name][fate] += 1
            if (fate == "stated") == (name == "fabricated") or fate == "doubtful":
                print(f"{name}, {fate}: {proposal['text']}")
    return tally


def recall_at_10(memory, chat):
    """The messages found, and those found or quoted by a record that is found."""
    ids = dict(
        zip((one["id"] for one in chat["records"]), memory.records(kind="message", limit=10_000), strict=True)
    )
    itself, quoted = [], []
    for query in chat["queries"]:
        found = memory.recall(query["text"], at=query.get("at")).hits
        own, behind = {one.id for one in found}, {cited for one in found for cited in one.evidence}
        itself.append(mean(ids[label].id in own for label in query["relevant"]))
        quoted.append(mean(ids[label].id in own | behind for label in query["relevant"]))
    return f"{mean(itself):.3f}, or {mean(quoted):.3f} with the messages that records quote"


def print_what_is_not_kept():
    """A rejected proposal's text is stored nowhere."""

    def examine(proposal, *others):
        if isinstance(found := gate.examine(proposal, *others), str):
            print(f"{found}: {proposal.text} {proposal.quotes}")
        return found

    def second_reading(model, claims, passages):
        checks = gate.second_reading(model, claims, passages)
        for claim, check in zip(claims, checks, strict=True):
            if check.verdict != "stated":
                print(f"{check.verdict}: {claim.proposal.text} {claim.proposal.quotes}")
        return checks

    jobs.examine, jobs.second_reading = examine, second_reading


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("replies", type=Path)
    given = parser.parse_args()
    print_what_is_not_kept()
    with opened() as store, serving(Recording(given.replies), CONTEXT):
        print(planted(store, given.data))
        total, changed = Counter(), Counter()
        for memory, case in load_cases(store, given.data):
            total += extract(memory)
            for stale in case["stale"]:
                first = next((one for one in memory.records(kind="interpretation") if stale in one.text), None)
                changed[first.status if first else "not extracted"] += 1
        print(f"facts that were later changed: {dict(changed)}")
        for chat in chats(given.data):
            memory = load_chat(store, chat)
            before = recall_at_10(memory, chat)
            total += extract(memory)
            print(f"recall@10 on {chat['name']}: before {before}; after {recall_at_10(memory, chat)}")
        print(f"{total.total()} proposals: {dict(total.most_common())}")


if __name__ == "__main__":
    main()
