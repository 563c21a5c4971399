"""What to pass to each verb, command and tool. Each use gives new arguments, so that none is a repeat."""

import json
import random
from itertools import count
from pathlib import Path

from lived_in import short

from afterword import Memory
from afterword.backups import back_up

CANDIDATE = {"utility": 0.5}


class Calls:
    def __init__(self, memory: Memory, spare: list[str], scratch: Path):
        self.memory = memory
        self.location = memory._scope.store.location
        self.scratch = scratch
        self.texts = iter(spare)
        self.numbers, self.erased = count(), count()
        self.chance = random.Random(3)
        self.lessons = memory.records(kind="lesson", status=["provisional", "supported", "inconclusive"])
        self.busiest = max(self.lessons, key=lambda lesson: lesson.tally.helped).id
        self.procedures = [memory.interpret(self.text(), kind="procedure").id for _ in range(3)]
        self.rule = memory.rules()[0].id
        self.half = memory.position // 2

    def text(self):
        return next(self.texts)

    def name(self):
        return f"name-{next(self.numbers)}"

    def query(self):
        return " ".join(self.chance.choice(self.lessons).text.split()[:8])

    def receipt(self):
        return self.memory.recall(self.query()).receipt

    def new(self):
        """A lesson that another rests on."""
        lesson = self.memory.interpret(self.text())
        self.memory.interpret(self.text(), evidence=[lesson])
        return lesson.id

    def turn(self, opening="I prefer"):
        """What the user says, in a new session."""
        return self.memory.observe(f"{opening} {short(self.text())}.", speaker="user", session=self.name())

    def new_rule(self, bound=False):
        rule = self.memory.interpret(f"Never run `{self.name()} --force`.", pinned=True)
        return self.memory.bind(rule).id if bound else rule.id

    def suggestion(self):
        return self.memory.interpret(self.text(), pinned=True, suggested=True).id

    def doubted(self):
        turn = self.turn()
        lesson = self.memory.interpret(self.text(), evidence=[turn, self.turn()])
        self.memory.correct(turn, reason="Misheard.")
        return lesson.id

    def tried(self):
        """A session that drew for lessons."""
        self.memory.prepare(self.query(), session=(name := self.name()))
        return name

    def switched(self, running):
        (self.memory.start_trials if running else self.memory.stop_trials)()
        return {}

    def quoting(self):
        turn = self.turn("From now on, always mention")
        return {"turns": [turn.id], "proposals": [{"quotes": [turn.text], "text": turn.text, "sure": True}]}

    def backup(self):
        if not (self.scratch / "backup").exists():
            back_up(self.location, self.scratch / "backup")
        return self.scratch / "backup"

    def gold(self):
        return [{"query": one.text, "expect": [one.id]} for one in self.chance.sample(self.lessons, 10)]

    def kept_gold(self):
        self.memory.keep_gold_set(name := self.name(), self.gold())
        return name

    def promoted(self):
        self.memory.promote({"utility": self.chance.random()}, reason="To be undone.")
        return "Undone."

    def file(self, rows):
        path = self.scratch / f"{self.name()}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    def verbs(self):
        """For each verb that takes any, a function that gives its arguments. Batches hold 100."""
        text, query, new, name, busiest = self.text, self.query, self.new, self.name, self.busiest
        measured = {"metric": "clicks", "treated": (60, 900), "baseline": (40, 900), "design": "randomised"}
        return {
            "alias": lambda: {"subject": name(), "same_as": name()},
            "challenge": lambda: {"record": new(), "text": text()},
            "choose": lambda: {"approved": self.procedures},
            "cite": lambda: {"receipt": self.receipt(), "output": text()},
            "close_session": lambda: {"session": self.tried(), "outcome": "success"},
            "correct": lambda: {"record": new(), "reason": text()},
            "diff": lambda: {"start": self.memory.position - 500},
            "drop_gold_set": lambda: {"name": self.kept_gold()},
            "erase": lambda: {"session": f"session-{next(self.erased)}", "reason": "Asked."},
            "evaluate": lambda: {"queries": self.gold()},
            "events": lambda: {"limit": 100, "after": self.half},
            "exposures": lambda: {"record": busiest},
            "feedback": lambda: {"record": busiest, "signal": "helped", "session": name()},
            "get": lambda: {"record": busiest},
            "history": lambda: {"record": busiest},
            "impact": lambda: {"record": busiest},
            "interpret": lambda: {"text": text(), "evidence": [busiest]},
            "keep_gold_set": lambda: {"name": "kept", "queries": self.gold()},
            "keep_receipts": lambda: {"days": self.chance.randrange(1000, 9000)},
            "learn": lambda: {"task": text(), "lessons": [text()], "steps": [text(), text()]},
            "measure": lambda: {"record": new(), "direction": "up", **measured},
            "observe": lambda: {"text": text()},
            "observe_many": lambda: {"observations": [{"text": text()} for _ in range(100)]},
            "observe_messages": lambda: {"messages": [{"role": "user", "content": text()} for _ in range(100)]},
            "promote": lambda: {"candidate": {"utility": self.chance.random()}, "reason": "Tried."},
            "prompt": lambda: {"receipt": self.receipt()},
            "provenance": lambda: {"record": busiest},
            "recall": lambda: {"query": query()},
            "recall_across": lambda: {"query": query()},
            "receipt": lambda: {"receipt": self.receipt()},
            "receipts": lambda: {"record": busiest, "limit": 100},
            "records": lambda: {"status": "disputed", "limit": 100},
            "rehearse": lambda: {"query": query()},
            "remind": lambda: {"command": "npm install --save " + query()},
            "replay": lambda: {"candidate": CANDIDATE, "limit": 100},
            "replay_review": lambda: {"candidate": CANDIDATE},
            "revise": lambda: {"record": new(), "text": text(), "reason": "Put better."},
            "rule": lambda: {"record": new(), "verdict": "dispute", "reason": text()},
            "take_in": lambda: {"steps": [{"fields": {"text": text(), "key": name()}} for _ in range(100)]},
            "undo_promotion": lambda: {"reason": self.promoted()},
            "why_not": lambda: {"query": query(), "record": busiest},
            "withdraw": lambda: {"record": new(), "reason": text()},
            # Conversations, rules and trials.
            "accept": lambda: {"suggestion": self.suggestion()},
            "bind": lambda: {"rule": self.new_rule()},
            "dismiss": lambda: {"suggestion": self.suggestion()},
            "explain": lambda: {"receipt": self.receipt(), "record": busiest},
            "follow_up": lambda: {"receipt": self.receipt()},
            "forget": lambda: {"statement": self.turn().id},
            "mark_seen": lambda: {"record": self.doubted()},
            "note_breach": lambda: {"rule": self.rule, "session": name()},
            "pin": lambda: {"record": new()},
            "prepare": lambda: {"messages": query(), "session": "conversation"},
            "quote_rules": lambda: {"session": self.turn("Remember: never mention").session},
            "restate": lambda: {"rule": self.rule, "turn": (turn := self.turn()).id, "quote": turn.text},
            "start_trials": lambda: self.switched(running=False),
            "stop_trials": lambda: self.switched(running=True),
            "take_rules": self.quoting,
            "unbind": lambda: {"rule": self.new_rule(bound=True)},
            "unpin": lambda: {"record": self.new_rule()},
            "volunteer": lambda: {"prompt": query(), "session": name()},
            "withheld": lambda: {"records": [one.id for one in self.lessons[:10]], "session": name()},
        }

    def commands(self):
        """By the name of its verb, a function that gives a command's words."""
        text, query, new, name, busiest = self.text, self.query, self.new, self.name, self.busiest
        bare = (
            "briefing",
            "consolidate",
            "doctor",
            "index",
            "last_night",
            "nights",
            "profile",
            "rebuild",
            "retention",
        )
        bare += ("review_queue", "scopes", "start_trials", "stop_trials", "trials", "verify")
        return {verb: lambda verb=verb: [verb.replace("_", "-")] for verb in bare} | {
            "alias": lambda: ["alias", name(), name()],
            "challenge": lambda: ["challenge", new(), text()],
            "checkpoint": lambda: ["checkpoint", self.scratch / name()],
            "choose": lambda: ["choose", *self.procedures],
            "cite": lambda: ["cite", self.receipt(), text()],
            "close_session": lambda: ["close-session", self.tried(), "--outcome", "success"],
            "correct": lambda: ["correct", new(), "--reason", text()],
            "diff": lambda: ["diff", self.memory.position - 500],
            "erase": lambda: ["erase", new(), "--reason", "Asked.", "--yes"],
            "evaluate": lambda: ["eval", self.file(self.gold())],
            "events": lambda: ["events", "--limit", 100],
            "feedback": lambda: ["feedback", busiest, "helped"],
            "get": lambda: ["get", busiest],
            "history": lambda: ["history", busiest],
            "impact": lambda: ["impact", busiest],
            "take_in": lambda: ["import", self.file({"text": text()} for _ in range(100))],
            "interpret": lambda: ["interpret", text()],
            "learn": lambda: ["learn", text(), "--lessons", text()],
            "measure": lambda: ["measure", new(), "--metric", "clicks", "--treated", "60/900"],
            "observe": lambda: ["observe", text()],
            "policy": lambda: ["policy", "show"],
            "prompt": lambda: ["prompt", self.receipt()],
            "provenance": lambda: ["provenance", busiest],
            "recall": lambda: ["recall", query()],
            "recall_across": lambda: ["recall-across", query(), self.memory.scope],
            "receipts": lambda: ["receipts", "--limit", 100],
            "records": lambda: ["records", "--limit", 100],
            "replay": lambda: ["replay", "--set", "utility=0.5", "--limit", 100],
            "revise": lambda: ["revise", new(), text(), "--reason", "Put better."],
            "rule": lambda: ["rule", new(), "dispute", "--reason", text()],
            "why_not": lambda: ["why-not", query(), busiest],
            "withdraw": lambda: ["withdraw", new(), "--reason", text()],
            # Conversations, rules and backups.
            "accept": lambda: ["accept", self.suggestion()],
            "backup": lambda: ["backup", self.scratch / name()],
            "bind": lambda: ["rules", "bind", self.new_rule()],
            "dismiss": lambda: ["dismiss", self.suggestion()],
            "explain": lambda: ["explain", self.receipt(), busiest],
            "follow_up": lambda: ["follow-up", self.receipt()],
            "forget": lambda: ["forget", self.turn().id, "--yes"],
            "keep_receipts": lambda: ["retention", "--days", 5000],
            "mark_seen": lambda: ["mark-seen", self.doubted()],
            "pin": lambda: ["pin", new()],
            "prepare": lambda: ["prepare", query(), "--session", name()],
            "quote_rules": lambda: ["capture", "--session", self.turn("Remember: never mention").session],
            "restore": lambda: ["--store", self.scratch / name(), "restore", self.backup()],
            "rules": lambda: ["rules", "list"],
            "unbind": lambda: ["rules", "unbind", self.new_rule(bound=True)],
            "unpin": lambda: ["unpin", self.new_rule()],
        }

    def tools(self):
        return self.verbs() | {
            "learn": lambda: self.verbs()["learn"]() | {"outcome": "success"},
            "prepare": lambda: {"messages": self.query(), "session": "conversation"},
        }
