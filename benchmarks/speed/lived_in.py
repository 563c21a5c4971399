"""A store as months of use would leave it: sessions, lessons, feedback, corrections, rules, trials and nights."""

import random
import re
import shutil
from pathlib import Path

from afterword import Memory

TURNS = 40  # in each session
SUBJECTS = 200
OPENINGS = ("I prefer", "I work on", "My hobby is", "I never liked", "We just bought")


def lived_in(work: Path, texts: list[str], events: int) -> Path:
    """Its folder. It is built at the first call, so work on a copy."""
    folder = work / f"lived-in-{events}"
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        with Memory.open(unfinished) as memory:
            fill(memory, texts, events)
            converse(memory, texts, events // 200)
        unfinished.rename(folder)
    return folder


def fill(memory: Memory, texts: list[str], events: int) -> None:
    chance, fresh = random.Random(2), iter(texts)
    lessons: list[str] = []
    sessions = 0
    while memory.position < events:
        lessons += _session(memory.acting(actor=f"agent-{sessions % 4}"), sessions, lessons, fresh, chance)
        sessions += 1
    memory.index()
    for number in range(sessions):
        query = " ".join(memory.get(chance.choice(lessons)).text.split()[:8])
        memory.acting(actor=f"agent-{number % 4}").recall(query, session=f"session-{number}")
    memory.consolidate()
    memory.index()


def converse(memory: Memory, texts: list[str], sessions: int) -> None:
    """Twenty rules, and sessions on trial in which the scope's person tells of themselves."""
    chance = random.Random(4)
    for number in range(20):
        memory.interpret(f"Never run `tool{number} --force` on {short(chance.choice(texts))}.", pinned=True)
    lessons = memory.records(kind="lesson", status="provisional", limit=200)
    memory.start_trials()
    for number in range(sessions):
        for turn in (f"{chance.choice(OPENINGS)} {short(chance.choice(texts))}.", chance.choice(lessons).text):
            memory.prepare(turn, session=f"trial-{number}")
        memory.close_session(f"trial-{number}", outcome=chance.random())
    memory.consolidate()
    memory.index()


def short(text: str) -> str:
    return " ".join(re.findall(r"[A-Za-z]+", text)[:6]).lower()


def _session(memory: Memory, number: int, earlier: list[str], fresh, chance: random.Random) -> list[str]:
    """About 50 events. It gives the lessons that later sessions may report on."""
    session = f"session-{number}"
    about = {"session": session, "subject": f"customer {number % SUBJECTS}"}
    turns = memory.observe_many(
        {"text": next(fresh), "speaker": ("user", "assistant")[turn % 2], **about} for turn in range(TURNS)
    )
    lessons = [memory.interpret(next(fresh), evidence=chance.sample(turns[1:], 2), **about).id for _ in range(2)]
    kind = ("fact", "preference", "decision")[number % 3]
    memory.interpret(next(fresh), kind=kind, evidence=turns[:2], **about)
    # The oldest lessons are the most used.
    for _ in range(4 if earlier else 0):
        signal = chance.choice(("used", "used", "helped", "helped", "harmed"))
        memory.feedback(earlier[int(len(earlier) * chance.random() ** 4)], signal, session=session)
    if number % 20 == 1:
        memory.learn(next(fresh), outcome="success", steps=[next(fresh), next(fresh)], **about)
    if number % 10 == 2:
        memory.correct(turns[0], reason="Misheard.")
    if number % 10 == 3:
        memory.challenge(lessons[0], next(fresh))
    if number % 10 == 4:
        lessons[0] = memory.revise(lessons[0], next(fresh), reason="Put better.").id
    if number % 10 == 5:
        memory.close_session(session)
    return lessons
