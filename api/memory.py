"""The one front door. Every verb is here, and hands its work to the module that does it.

Modules that need NumPy or a model are imported when a verb first wants them, so that opening a store is quick.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self, Unpack

from pydantic import Field, SkipValidation, TypeAdapter, ValidationError

from afterword import arguments as given
from afterword.arguments import Candidate, Context, EndTime, GoldQueries, LongText, ReceiptRef, Time
from afterword.keys import Access, Key, Keys
from afterword.ledger import limits, log, times
from afterword.ledger.errors import Forbidden, InvalidInput, StoreError
from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Actor, Name, Ref, Text, explain, id_of
from afterword.ledger.kinds.housekeeping import Alias, Closure, Erasure, ReceiptDays, SessionOutcome, Verdict
from afterword.ledger.kinds.interpretations import Attempt
from afterword.ledger.kinds.measurements import Measurement
from afterword.ledger.kinds.pinning import Breach
from afterword.ledger.kinds.responses import Defeater, Feedback, Withdrawal
from afterword.ledger.locations import default_location, is_server
from afterword.ledger.log import Progress
from afterword.ledger.logging import get_logger
from afterword.ledger.store import Store
from afterword.ledger.verification import Checkpoint, Hex32, Verification, Verifier, read_checkpoint
from afterword.migrations import bring_up_to_date
from afterword.operations import audit, capture, choice, erasure, importing, rules, trials, tuning, writing
from afterword.operations.audit import Rebuilt, Retained
from afterword.operations.capture import Captured
from afterword.operations.choice import Choice
from afterword.operations.diagnosis import Diagnosis
from afterword.operations.erasure import Erased, Forgotten
from afterword.operations.listing import Head, ListedScope, Listing, Position, ReceiptListing
from afterword.operations.rules import Enforcement, Rule
from afterword.operations.tuning import Kept, LivePolicy, Offered
from afterword.operations.writing import Learnt
from afterword.projections import lineage
from afterword.projections.changes import Changed, changes_of, moves_between
from afterword.projections.rebuild import rebuild
from afterword.projections.records import Event, Record, event_of, record_of, records_of
from afterword.projections.scope import Scope, ScopeId, scope_name
from afterword.projections.view import AsOf, Since
from afterword.projections.write import commands, pinning
from afterword.projections.write.commands import amendment
from afterword.projections.write.intake import Intake, Step
from afterword.projections.write.transaction import Author
from afterword.registry import VERBS, Verb, verb
from afterword.retrieval import receipts
from afterword.retrieval.exposures import Exposure, exposures
from afterword.retrieval.follow_up import FollowUp, follow_up
from afterword.retrieval.receipt_model import Receipt
from afterword.retrieval.results import (
    Budget,
    Citations,
    Explanation,
    Floor,
    Hit,
    HitCount,
    Indexed,
    Prepared,
    Query,
    Recalled,
    Reminder,
    Statement,
)
from afterword.retrieval.withholding import Withholding, withheld_among
from afterword.workers.extraction.proposals import RuleProposal, UnreadTurns
from afterword.workers.night.report import NightReport
from afterword.workers.review.queue import Queued, review_queue
from afterword.workers.review.trial_report import TrialReport
from afterword.workers.tuning import policies
from afterword.workers.tuning.gold import Evaluation
from afterword.workers.tuning.reports import Replayed, ReviewReplayed

if TYPE_CHECKING:
    from afterword.remote import Client

_DECIDE_NOTHING = ("consolidate", "rebuild")
_ACTOR: TypeAdapter[str] = TypeAdapter(Actor)


class Memory:
    """One scope of a store, as one actor. Any number of threads and processes may use it at once.

    Wherever a record is wanted, the record, its id or its short id will do. `as_of` is a position or a time,
    and makes a read answer as the ledger stood then. `unchanged_since` is the position at which a record was read:
    the write is refused if anything but its use has changed since.
    """

    def __init__(self, place: "Store | Client", scope: str, author: Author, key: Key | None = None) -> None:
        self._place = place
        self._name = scope
        self._author = author
        self._key = key

    @staticmethod
    def open(
        store: str | os.PathLike[str] | None = None,
        *,
        scope: ScopeId | None = None,
        actor: str = "agent",
        api_key: str | None = None,
        model: str | os.PathLike[str] | None = None,
    ) -> "Memory":
        """Open a folder or a postgresql:// URL, and make or migrate its tables if need be.

        The default is $AFTERWORD_STORE, or else the user's data folder, and the scope `default`.
        An http(s):// URL is a server's. There `api_key` (or $AFTERWORD_API_KEY) names the actor and the
        default scope. `model` embeds: a hub name, a folder or an endpoint (default: $AFTERWORD_MODEL).
        """
        location = os.fspath(default_location() if store is None else store)
        name = None if scope is None else scope_name(scope)
        if is_server(location):
            from afterword.remote import connect

            if model is not None:
                raise InvalidInput("model: a server uses its own")
            client, key = connect(location, api_key or os.environ.get("AFTERWORD_API_KEY"), name)
            return Memory(client, name or key.home, key.author(name or key.home), key)
        author = Author(_checked(actor))
        opened = Store(location, bring_up_to_date)
        opened.model = None if model is None else os.fspath(model)
        try:
            erasure.finish_erasures(opened)
        except StoreError as error:  # the store may be read-only or its disk full, and must still be readable
            get_logger(__name__).warning("an erasure is still to be finished", cause=str(error))
        memory = Memory(opened, name or "default", author)
        return memory if api_key is None else memory.with_key(api_key, name)

    def acting(
        self, *, scope: ScopeId | None = None, actor: str | None = None, trusted_with_outcomes: bool = True
    ) -> "Memory":
        """The same open store in another scope or as another actor, as far as its API key allows.

        It is cheap, so call it for each user or request. Without `trusted_with_outcomes`, it writes as a model
        does: its outcomes are marked as its own word.
        """
        name = self.scope if scope is None else scope_name(scope)
        trusted = trusted_with_outcomes and self._author.trusted_with_outcomes
        if self._key:
            return Memory(self._place, name, self._key.author(name, actor, trusted), self._key)
        author = Author(self.actor if actor is None else _checked(actor), trusted, self._author.onlooker)
        return Memory(self._place, name, author)

    def with_key(self, key: str | Key | None, scope: ScopeId | None = None) -> "Memory":
        """The same open store as the holder of an API key, whose role each verb then checks.

        The default scope is the key's first.
        """
        found = key if isinstance(key, Key) else self.keys.authenticate(key)
        name = found.home if scope is None else scope_name(scope)
        return Memory(self._store, name, found.author(name), found)

    def close(self) -> None:
        """Close the store, for every `Memory` that was made from this one too."""
        self._place.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @property
    def scope(self) -> str:
        """Whose memory this is."""
        return self._name

    @property
    def actor(self) -> str:
        """Who its writes are made by."""
        return self._author.actor

    @property
    def position(self) -> int:
        """That of the latest event. Pass it as `as_of` later to see this moment again."""
        return self.head().position

    @property
    def keys(self) -> Keys:
        """The store's API keys. They are managed with the store itself, never with a key."""
        ledger = self._store.ledger
        if self._key:
            raise Forbidden("an API key cannot manage keys")
        return Keys(ledger)

    @property
    def is_remote(self) -> bool:
        """Whether its calls go to a server."""
        return not isinstance(self._place, Store)

    # Write

    @verb("write", fields=catalogue.OBSERVATIONS)
    def observe(
        self,
        text: str | None = None,
        *,
        kind: SkipValidation[given.ObservationKind] = "message",
        **fields: Unpack[given.ObservationFields],
    ) -> Record:
        """Record what happened: a message, episode, proposal, intervention or measurement.

        `session` names the conversation or run, `speaker` who spoke, and `subject` who or what it is about.
        A retry with the same `key` gives the first result.
        """
        content = writing.parse_observation({"text": text, "kind": kind, **fields})
        return writing.write(self._scope, self._author, commands.record, content)

    @verb("write")
    def observe_many(self, observations: SkipValidation[Iterable[Mapping[str, Any]]]) -> list[Record]:
        """Record many observations, each a mapping of `observe`'s fields. All are kept, or none."""
        return writing.observe_many(self._scope, self._author, observations)

    @verb("write")
    def observe_messages(
        self,
        messages: given.Messages,
        *,
        session: Name | None = None,
        at: Time | None = None,
        source: Name | None = None,
        subject: Name | None = None,
        context: Context | None = None,
        meta: given.Meta | None = None,
        key: Name | None = None,
        mask: bool = True,
    ) -> list[Record]:
        """Record an OpenAI or Anthropic message list: its turns, tool calls and results, with secrets masked.

        Pass the whole conversation as it grows, and only what is new is added. To pass it in separate
        batches, give each its own `key`.
        """
        shared = {"session": session, "at": at, "source": source, "subject": subject, "context": context}
        return importing.observe_messages(self._scope, self._author, messages, key, mask, meta=meta or {}, **shared)

    @verb("write", fields=catalogue.INTERPRETATIONS)
    def interpret(
        self,
        text: str,
        *,
        kind: SkipValidation[given.InterpretationKind] = "lesson",
        **fields: Unpack[given.InterpretationFields],
    ) -> Record:
        """Record what you make of it: a lesson, fact, preference, decision, procedure or other interpretation.

        Give the `evidence` that it rests on, so that a correction of that evidence reaches it.
        """
        return writing.interpret(self._scope, self._author, {"text": text, "kind": kind, **fields})

    @verb("write", fields=Attempt)
    def learn(self, task: Text, **fields: Unpack[given.AttemptFields]) -> Learnt:
        """Record an attempt at a task: its `outcome`, what `worked` and `failed`, its `lessons` and its `steps`.

        Each lesson becomes a record. The steps become a procedure, or add an outcome to one that has them.
        """
        return writing.learn(self._scope, self._author, {**fields, "task": task})

    @verb("write", fields=catalogue.RECORDS)
    def revise(
        self,
        record: Ref,
        text: str | None = None,
        *,
        reason: Text,
        wording_only: bool = False,
        unchanged_since: Position | None = None,
        **fields: Unpack[given.RevisionFields],
    ) -> Record:
        """Make a record's next version. Fields that are not given carry over.

        It must earn its own support, unless the change is of `wording_only`, which an agent cannot vouch for.
        """
        changes: dict[str, Any] = dict(fields) if text is None else {"text": text, **fields}
        return writing.revise(
            self._scope,
            self._author,
            record,
            changes | {"reason": reason},
            wording_only=wording_only,
            unchanged_since=unchanged_since,
        )

    @verb("write", fields={**catalogue.RECORDS, "feedback": Feedback})
    def correct(
        self,
        record: Ref,
        *,
        reason: str,
        replacement: Mapping[str, Any] | None = None,
        keep_text: bool = False,
        **fields: Unpack[given.CorrectionFields],
    ) -> Record:
        """Say that a record or a piece of feedback was wrong. All that rests on it changes status at once.

        `at`, `source`, `subject`, `context` and `meta` describe the correction. `replacement` holds the fields
        to put right in a version that takes the record's place. `text`, or another field of the record's kind,
        is short for it, and that version then shares those five. The wrong words are written again only
        with `keep_text`.
        """
        asked = amendment({**fields, "reason": reason}, replacement, keep_text)
        return writing.correct(self._scope, self._author, record, asked)

    @verb("write", fields=Withdrawal)
    def withdraw(
        self, record: Ref, *, reason: str, unchanged_since: Position | None = None, **fields: Unpack[given.About]
    ) -> Record:
        """Retire advice that was not wrong. What rests on it is untouched."""
        return writing.respond(
            self._scope, self._author, record, Withdrawal(reason=reason, **fields), unchanged_since
        )

    @verb("write", fields=Defeater)
    def challenge(self, record: Ref, text: str, **fields: Unpack[given.About]) -> Record:
        """Add a defeater: a reason to doubt a record, which is shown with it from now on."""
        return writing.write(self._scope, self._author, commands.respond, record, Defeater(text=text, **fields))

    @verb("write", fields=Feedback)
    def feedback(
        self, record: Ref, signal: SkipValidation[given.Signal], **fields: Unpack[given.FeedbackFields]
    ) -> Record:
        """Report a reaction (used, ignored, accepted, rejected) or an outcome (helped, harmed).

        Only outcomes from independent sources can earn a record `supported`. An account of what
        happened (`note`, `task`, `worked`, `failed`, `root_cause`) also adds an episode to its bundle.
        """
        return writing.feedback(self._scope, self._author, record, Feedback(signal=signal, **fields))

    @verb("write", fields=Measurement)
    def measure(self, record: Ref, **fields: Unpack[given.MeasurementFields]) -> Record:
        """Record a measurement of a lesson or an intervention: `metric`, `treated`, `baseline`, `design`."""
        content = writing.parse_observation({**fields, "record": record, "kind": "measurement"})
        return writing.write(self._scope, self._author, commands.record, content)

    @verb("write", fields=Alias)
    def alias(self, subject: str, same_as: str, **fields: Unpack[given.Common]) -> Record:
        """Declare that two subjects are one. Correcting the alias parts them again."""
        content = Alias(subject=subject, same_as=same_as, **fields)
        return writing.write(self._scope, self._author, commands.alias, content)

    @verb("write")
    def close_session(
        self, session: Name, *, outcome: SessionOutcome | None = None, context: Context | None = None
    ) -> Record:
        """Say that a session is over, and how it went: success, partial, failure, or a number from 0 to 1.

        Trials learn from the `outcome`. It may come late, and closing again with another corrects it. The next
        night sums the session up, and a later observation in it opens it again.
        """
        closure = Closure.model_validate({"session": session, "outcome": outcome, "context": context or {}})
        return trials.close_session(self._scope, self._author, closure)

    @verb("write")
    def take_in(self, steps: SkipValidation[Iterable[Step]]) -> Intake:
        """Append what an importer has read from one file and masked: all of it that is new, or nothing."""
        return importing.take_in(self._scope, self._author, steps)

    # Rules and suggestions

    @verb("read")
    def rules(self, *, as_of: AsOf | None = None) -> list[Rule]:
        """The rules in force, oldest first."""
        return rules.in_force(self._scope, as_of)

    @verb("write")
    def pin(self, record: Ref, *, reason: Text | None = None, unchanged_since: Position | None = None) -> Record:
        """Make an interpretation a rule: it always reaches the model, never fades, and no agent can alter it.

        A model or an agent's key can only suggest that, and gets the suggestion.
        """
        return writing.write(self._scope, self._author, rules.pin, record, reason, unchanged_since=unchanged_since)

    @verb("admin")
    def unpin(self, record: Ref, *, reason: Text | None = None, unchanged_since: Position | None = None) -> Record:
        """Make a rule an ordinary record again. To end it altogether, `withdraw` it."""
        return writing.write(
            self._scope, self._author, rules.unpin, record, reason, unchanged_since=unchanged_since
        )

    @verb("write")
    def restate(self, rule: Ref, *, turn: Ref, quote: Text) -> Record:
        """Count a person's `turn` as saying a rule again, in the words of `quote`. A turn counts once."""
        return writing.write(self._scope, self._author, pinning.restate, rule, turn, quote)

    @verb("admin")
    def bind(
        self, rule: Ref, decision: Enforcement = "ask", *, commands: given.Patterns = (), files: given.Patterns = ()
    ) -> Record:
        """Make a rule binding: `remind` then says to `ask` about a matching call, or to `deny` it.

        `commands` are such as `git push --force`, and `files` such as `migrations/` or `*.lock`. The default is
        those that the rule's own words forbid.
        """
        return writing.write(self._scope, self._author, rules.bind, rule, decision, commands, files)

    @verb("admin")
    def unbind(self, rule: Ref) -> Record:
        """Lift a rule's binding. It stays a rule."""
        return writing.write(self._scope, self._author, rules.unbind, rule)

    @verb("write")
    def note_breach(self, rule: Ref, *, session: Name, key: Name | None = None) -> Record:
        """Count a call that went against a rule, in a session that had been shown it. `remind` tells which do."""
        return writing.write(self._scope, self._author, rules.note_breach, rule, Breach(session=session, key=key))

    @verb("admin")
    def accept(
        self,
        suggestion: Ref,
        *,
        pinned: bool | None = None,
        reason: Text | None = None,
        unchanged_since: Position | None = None,
    ) -> Record:
        """Put a suggestion into use, as a rule if it was suggested as one or `pinned` says so.

        Gives the record that now stands, which is a new version if the suggestion replaces another.
        """
        return writing.write(
            self._scope, self._author, rules.accept, suggestion, reason, pinned, unchanged_since=unchanged_since
        )

    @verb("admin")
    def dismiss(
        self, suggestion: Ref, *, reason: Text | None = None, unchanged_since: Position | None = None
    ) -> Record:
        """Turn a suggestion down. It is withdrawn, and is not suggested again."""
        return writing.write(
            self._scope, self._author, rules.dismiss, suggestion, reason, unchanged_since=unchanged_since
        )

    @verb("read")
    def unread_turns(
        self,
        session: Name | None = None,
        *,
        tokens: Annotated[int, Field(ge=300)] = 4_000,
        client: Name | None = None,
    ) -> UnreadTurns:
        """The user's next turns that no language model has read for rules. `afterword.capture.capture` calls it.

        With a `client`, such as `codex`, only the turns that were imported from its transcripts.
        """
        return capture.unread_turns(self._scope.view(), self._author, session, tokens, client)

    @verb("write")
    def take_rules(self, turns: given.Records, proposals: Sequence[RuleProposal]) -> Captured:
        """Keep those of a model's proposals that quote these turns, as rules or suggestions, and mark them read."""
        return capture.take_rules(self._scope, self._author, list(turns), proposals)

    @verb("write")
    def quote_rules(self, session: Name | None = None) -> Captured:
        """With no model, pin the user's unmistakable rules ("Remember: ...") and suggest the likely ones."""
        return capture.quote_rules(self._scope, self._author, session)

    # Recall

    @verb("write")
    def prepare(
        self,
        messages: given.Turns,
        *,
        session: Name,
        budget: Budget = 1_500,
        at: given.LocalTime | None = None,
        context: Context | None = None,
        citations: bool = False,
    ) -> Prepared:
        """Before each reply: store what is new in `messages`, and give the rules, the profile and what bears on it.

        Pass the whole conversation, a sliding window, or only the new turns. A string is one turn of the user's.
        `at` is now, in the user's time zone. With `citations`, the prompt has tags for `cite`.
        """
        from afterword.operations.preparing import prepare

        asked = {"session": session, "at": at, "context": context}
        return prepare(self._scope, self._author, messages, budget=budget, citations=citations, **asked)

    @verb("read")
    def profile(
        self, subject: Name | None = None, *, at: given.LocalTime | None = None, as_of: AsOf | None = None
    ) -> list[Statement]:
        """What the scope's person has said of themselves that still holds, the weightiest first.

        With `subject`, what someone else has said of themselves, and what is on record about them.
        """
        from afterword.retrieval.recall import profile

        return profile(self._scope, as_of, subject, at)

    @verb("read")
    def recall(
        self,
        query: Query,
        *,
        k: HitCount = 10,
        session: Name | None = None,
        context: Context | None = None,
        kinds: given.Kinds = (),
        where: given.Where | None = None,
        budget: Budget | None = None,
        dormant: bool = False,
        floor: Floor | None = None,
        at: given.LocalTime | None = None,
        as_of: AsOf | None = None,
    ) -> Recalled:
        """Find the records that bear on a query, best first, or none if nothing does.

        `context` is checked against each record's conditions. `kinds` and `where` filter. `budget` limits the
        prompt's tokens. `dormant` includes records that have faded. `floor` is the similarity that is enough,
        from 0 to 1. `at` is the query's "now", and its offset says when days begin.
        """
        from afterword.retrieval.recall import recall

        filters = {"session": session, "context": context, "kinds": kinds, "where": where, "dormant": dormant}
        return recall(
            self._scope, self._author, as_of, query=query, k=k, budget=budget, floor=floor, at=at, **filters
        )

    @verb("read", fields=VERBS["recall"])
    def recall_across(
        self,
        query: Query,
        *,
        scopes: given.Scopes = (),
        as_of: AsOf | None = None,
        **options: Unpack[given.RecallOptions],
    ) -> dict[str, Recalled]:
        """Recall in each of several scopes, separately, with the options of `recall`.

        The default is every scope that the API key names. Scores from different scopes are not comparable.
        """
        named = (*self._key.scopes, *self._key.reads) if self._key else ()
        members = {name: self.acting(scope=name) for name in scopes or named or [self.scope]}
        if len(members) > limits.SCOPES:
            raise InvalidInput(f"scopes: name at most {limits.SCOPES}")
        if len(members) > 1 and isinstance(as_of, int):
            raise InvalidInput("as_of: a position belongs to one scope; give a time")
        home = self.scope if self.scope in members else next(iter(members))  # the session is this scope's
        for member in members.values():
            if not members[home]._author.onlooker and member.scope != home:
                member._author = replace(member._author, home=home)
        return {name: member.recall(query, as_of=as_of, **options) for name, member in members.items()}

    @verb("read")
    def briefing(
        self,
        *,
        session: Name | None = None,
        subject: Name | None = None,
        context: Context | None = None,
        budget: Budget | None = 2_000,
        rules: bool = True,
        as_of: AsOf | None = None,
    ) -> Recalled:
        """Orient a new session: every rule, then the best lessons, preferences, decisions and recent capsules.

        `subject` leaves out what is about any other subject. Turn `rules` off if you show them yourself.
        """
        from afterword.retrieval.briefing import briefing

        return briefing(
            self._scope, self._author, as_of, subject, rules=rules, session=session, context=context, budget=budget
        )

    @verb("read")
    def remind(
        self,
        *,
        command: LongText = "",
        file: LongText = "",
        text: LongText = "",
        error: LongText = "",
        folder: LongText = "",
        project: LongText = "",
        session: Name | None = None,
        skip: given.Ids = (),
        as_of: AsOf | None = None,
    ) -> Reminder:
        """The few lessons that name a shell `command`, a `file`, the `text` written to it, or an `error`.

        It goes by words alone, so it needs no model. `folder` is where the agent works, and `project` the top of
        its project, if that is higher up. `skip` holds the ids of lessons that it has already been shown. The
        answer also names the rules that the step breaks, and gives the `decision` of any that is binding.
        """
        from afterword.retrieval.reminders.matching import Action
        from afterword.retrieval.reminders.remind import remind

        action = Action(command, file, text, error, folder, project)
        return remind(self._scope, self._author, as_of, action, session, skip)

    @verb("read")
    def volunteer(
        self,
        prompt: Query,
        *,
        session: Name | None = None,
        skip: given.Ids = (),
        budget: Budget | None = 800,
        at: Time | None = None,
        as_of: AsOf | None = None,
    ) -> Recalled:
        """The little that is worth adding to a coding agent's prompt unasked. Most prompts get nothing.

        It gives no rules, no old requests, and none of an agent's old words or of this session's turns. `skip`
        holds the ids of records that the agent has already been shown.
        """
        from afterword.retrieval.volunteering import volunteer

        return volunteer(
            self._scope, self._author, as_of, skip, query=prompt, session=session, budget=budget, at=at
        )

    @verb("write")
    def cite(self, receipt: ReceiptRef, output: LongText) -> Citations:
        """Find the tags in a model's output, and record that it used those records. Invented tags are reported."""
        from afterword.retrieval.citations import cite

        return cite(self._scope, self._author, receipts.get(self._scope, id_of(receipt)), output)

    @verb("read")
    def prompt(self, receipt: ReceiptRef) -> str:
        """The prompt of a past recall, exactly as it was shown, less what has been erased since."""
        from afterword.retrieval.citations import prompt_of

        return prompt_of(self._scope, receipts.get(self._scope, id_of(receipt))).text

    @verb("read", fields=VERBS["recall"])
    def why_not(
        self, query: Query, record: Ref, *, as_of: AsOf | None = None, **options: Unpack[given.RecallOptions]
    ) -> Explanation:
        """Name the stage at which a recall with these options drops a record. It leaves no receipt."""
        from afterword.retrieval.ranking.explanation import why_not

        found = why_not(self._scope, record, as_of, query=query, **options)
        view, session = self._scope.view(as_of), options.get("session")
        name = None if session is None else str(session)
        return Withholding(self._scope, self._author, view, name, drawing=False).explain(found)

    @verb("read")
    def explain(self, receipt: ReceiptRef, record: Ref) -> Explanation:
        """Say why a past `prepare` or recall did or did not show a record. It leaves no receipt."""
        from afterword.retrieval.hindsight import explain

        return explain(self._scope, receipts.get(self._scope, id_of(receipt)), record)

    @verb("audit", fields=VERBS["recall"])
    def rehearse(
        self, query: Query, *, as_of: AsOf | None = None, **options: Unpack[given.RecallOptions]
    ) -> list[Hit]:
        """The hits that `recall` would give. It leaves no receipt, and so never counts as usage."""
        from afterword.retrieval.recall import rehearse

        return rehearse(self._scope, as_of, query=query, **options)

    @verb("read", fields=ReceiptListing, cursor="number")
    def receipts(self, **filters: Unpack[given.ReceiptFilters]) -> list[Receipt]:
        """List past recalls by actor, session, time and a record that they showed, oldest first."""
        return ReceiptListing(**filters).run(self._scope)

    @verb("read")
    def receipt(self, receipt: ReceiptRef) -> Receipt:
        """One past recall: its arguments, and the ids and scores that it showed."""
        return receipts.get(self._scope, id_of(receipt))

    @verb("read")
    def retention(self) -> Retained:
        """For how many days this scope keeps its receipts."""
        from afterword.workers.usage import retention_days

        return Retained(days=retention_days(self._scope.view()))

    @verb("admin")
    def keep_receipts(self, days: ReceiptDays | None) -> Retained:
        """Have each night delete the receipts that are older than this. None, as at first, keeps them for good."""
        from afterword.workers.usage import set_retention

        set_retention(self._scope, self._author, days)
        return Retained(days=days)

    @verb("read")
    def follow_up(self, receipt: ReceiptRef, *, as_of: AsOf | None = None) -> FollowUp:
        """What became of a past recall: each record in its prompt, whether it was cited, and all that befell it."""
        return follow_up(self._scope, receipts.get(self._scope, id_of(receipt)), as_of)

    @verb("write")
    def index(self, *, progress: Progress | None = None) -> Indexed:
        """Embed and index what is new. Recall does this by itself; call it to spare the next one the wait."""
        from afterword.retrieval.recall import catch_up

        return catch_up(self._scope, progress)

    # Read

    @verb("read")
    def head(self) -> Head:
        """Where the ledger ends."""
        head = self._scope.view().head
        return Head(scope=self.scope, position=head.position, hash=head.hash.hex())

    @verb("read")
    def scopes(self) -> list[ListedScope]:
        """The store's scopes that hold anything, by name. With an API key, only those that it reaches."""
        return [
            ListedScope(name=name, position=position, written_at=times.from_micros(written))
            for name, position, written in log.read_scopes(self._store.ledger)
            if not self._key or self._key.reaches(name)
        ]

    @verb("read")
    def get(self, record: Ref, *, as_of: AsOf | None = None) -> Record:
        """A record, with its status and the cause of that status."""
        view = self._scope.view(as_of)
        return record_of(view, view.find(record))

    @verb("read")
    def history(self, record: Ref, *, as_of: AsOf | None = None) -> list[Record]:
        """A record's versions, oldest first."""
        view = self._scope.view(as_of)
        return records_of(view, lineage.versions(view, view.find(record)))

    @verb("read")
    def provenance(self, record: Ref, *, as_of: AsOf | None = None) -> list[Record]:
        """All that a record rests on, through any number of steps."""
        view = self._scope.view(as_of)
        return records_of(view, lineage.provenance(view, view.find(record)))

    @verb("read")
    def impact(self, record: Ref, *, as_of: AsOf | None = None) -> list[Record]:
        """All that rests on a record, through any number of steps."""
        view = self._scope.view(as_of)
        return records_of(view, lineage.impact(view, view.find(record)))

    @verb("read", fields=Listing, cursor="position")
    def records(self, *, as_of: AsOf | None = None, **filters: Unpack[given.RecordFilters]) -> list[Record]:
        """List records by kind, status, subject, actor, session and time."""
        view = self._scope.view(as_of)
        return records_of(view, Listing(**filters).run(view, default=catalogue.RECORDS))

    @verb("read", fields=Listing, cursor="position")
    def events(self, *, as_of: AsOf | None = None, **filters: Unpack[given.RecordFilters]) -> list[Event]:
        """List events as the ledger holds them, with the filters of `records`."""
        return [event_of(entry) for entry in Listing(**filters).run(self._scope.view(as_of))]

    @verb("read")
    def diff(self, start: Since, end: AsOf | None = None, *, limit: Position | None = None) -> list[Changed]:
        """The beliefs that changed between two positions or times. The default `end` is now.

        Dates take in the whole of both days. Each record comes with the `transitions` by which it changed.
        """
        later = self._scope.view(end)
        earlier = later.at(start)
        if earlier.position > later.position:
            raise InvalidInput(f"start: position {earlier.position} is after the end, {later.position}")
        return changes_of(earlier, later, moves_between(earlier, later)[:limit])

    @verb("read")
    def exposures(self, record: Ref, *, as_of: AsOf | None = None) -> list[Exposure]:
        """The recalls that showed a record, or one resting on it, before it was found wrong, and to whom."""
        view = self._scope.view(as_of)
        return exposures(self._scope, view, view.find(record))

    # Review

    @verb("admin")
    def consolidate(self, *, dry_run: bool = False) -> NightReport:
        """Run the night's jobs now: consolidation, review and decay. The report says what changed and why."""
        from afterword.workers.jobs import tonights_jobs
        from afterword.workers.night.runner import run_night

        return run_night(self._scope, tonights_jobs(), dry_run=dry_run)

    @verb("read")
    def last_night(self) -> NightReport | None:
        """The report of the latest night, if there has been one."""
        from afterword.workers.night.bookkeeping import last_report

        return last_report(self._scope.view())

    @verb("read")
    def nights(
        self, *, since: Time | None = None, until: EndTime | None = None, limit: Position = 20
    ) -> list[NightReport]:
        """The reports of the night's runs, the latest first."""
        from afterword.workers.night.bookkeeping import reports_of, runs

        view = self._scope.view()
        start, end = (None if one is None else times.parse_time(one) for one in (since, until))
        return reports_of(view, list(runs(view, start, end))[:limit])

    @verb("read")
    def review_queue(self, *, as_of: AsOf | None = None) -> list[Queued]:
        """The records that a person should look at, each with its `concerns`, longest waiting first."""
        return review_queue(self._scope, times.from_micros(times.now()), as_of)

    @verb("admin")
    def rule(
        self,
        record: Ref,
        verdict: given.Ruling,
        *,
        reason: Text,
        conditions: given.ConditionList = (),
        review_at: Time | None = None,
        key: Name | None = None,
        unchanged_since: Position | None = None,
    ) -> Record:
        """Rule on a record: promote, limit, dispute or archive. It is shown as a ruling, not as proof.

        A limit holds under its `conditions`, or else under its `reason`. An archived record is dormant.
        Gives the record as it now stands.
        """
        content = Verdict(reason=reason, conditions=conditions, review_at=review_at, key=key)
        return writing.rule(self._scope, self._author, record, verdict, content, unchanged_since)

    @verb("admin")
    def mark_seen(
        self, record: Ref, *, reason: Text | None = None, unchanged_since: Position | None = None
    ) -> Record:
        """Take a record out of the review queue and leave it as it is. A new concern brings it back."""
        return writing.write(
            self._scope, self._author, writing.mark_seen, record, reason, unchanged_since=unchanged_since
        )

    @verb("read")
    def doctor(self) -> Diagnosis:
        """Report lag, one-sided actors, citation rates, unused and overlooked records, and look-alike subjects."""
        from afterword.operations.doctor import diagnose

        return diagnose(self._scope, times.from_micros(times.now()))

    # Trials

    @verb("admin")
    def start_trials(self, *, preview: bool = False) -> TrialReport:
        """Let chance withhold lessons from sessions, to measure which help. It lists all that can be withheld.

        Rules, facts, preferences, decisions and what a person vouched for never are. A `preview` starts nothing.
        """
        return trials.report(self._scope) if preview else trials.switch(self._scope, self._author, running=True)

    @verb("admin")
    def stop_trials(self) -> TrialReport:
        """Withhold nothing from now on. The findings stay, and outcomes that come late still count."""
        return trials.switch(self._scope, self._author, running=False)

    @verb("read")
    def trials(self, *, as_of: AsOf | None = None) -> TrialReport:
        """For each lesson: sessions with and without it, its effect, and about how many more are needed."""
        return trials.report(self._scope, as_of)

    @verb("read")
    def withheld(self, records: given.Ids, *, session: Name) -> list[str]:
        """Of these records, the ids of those that a trial keeps from a session. It draws, as a recall does.

        Ask before you show a model records that you got from `get` or `records`, which withhold nothing.
        """
        return withheld_among(self._scope, self._author, records, session)

    # Improve

    @verb("write")
    def choose(
        self,
        approved: given.Records,
        *,
        rule: choice.Rule = "thompson",
        context: Context | None = None,
        objective: given.Objective | None = None,
        session: Name | None = None,
        key: Name | None = None,
        seed: Annotated[int, Field(ge=0)] | None = None,
    ) -> Choice:
        """Recommend one of the procedures that you approve, and log the chance that it had.

        It learns from outcomes in the same `context`: helped and harmed, or rates measured on `objective`.
        """
        asked: dict[str, Any] = {"context": context or {}, "objective": objective, "session": session, "key": key}
        return choice.choose(self._scope, self._author, approved, rule=rule, seed=seed, **asked)

    @verb("read")
    def policy(self, *, as_of: AsOf | None = None) -> LivePolicy:
        """The numbers behind ranking, review and decay that are live."""
        return tuning.live_policy(self._scope.view(as_of))

    @verb("read")
    def offers(self) -> list[Offered]:
        """The candidate policies that nightly tuning has offered, newest first."""
        return tuning.offers(self._scope.view())

    @verb("audit")
    def replay(
        self,
        candidate: Candidate | None = None,
        *,
        since: Time | None = None,
        limit: Annotated[int, Field(ge=1, le=1_000_000)] = 1_000,
        progress: Progress | None = None,
    ) -> Replayed:
        """Run the latest recalls again, each as of its own position, under the live policy and a candidate.

        The candidate is an offer, or a mapping of the numbers to change. Nothing is written.
        """
        logged = ReceiptListing(since=since, limit=limit, newest_first=True).run(self._scope)
        return tuning.replay(self._scope, logged, candidate, progress)

    @verb("audit")
    def replay_review(self, candidate: Candidate) -> ReviewReplayed:
        """List the verdicts that other `review` numbers would change, and test both on held-out outcomes."""
        return tuning.replay_review(self._scope.view(), candidate)

    @verb("admin")
    def promote(self, candidate: Candidate, *, reason: Text) -> LivePolicy:
        """Make a candidate live: an offer, or a mapping of the numbers to change."""
        return tuning.change_policy(self._scope, self._author, tuning.promote, candidate, reason)

    @verb("admin")
    def undo_promotion(self, *, reason: Text) -> LivePolicy:
        """Go back to the policy before the live one, and opt out of automatic promotion."""
        return tuning.change_policy(self._scope, self._author, policies.undo, reason)

    @verb("admin")
    def opt_in(self, automatic: bool = True) -> LivePolicy:
        """Let the night promote its own offers in this scope. False opts out again."""
        return tuning.change_policy(self._scope, self._author, policies.opt, automatic)

    @verb("audit")
    def evaluate(
        self, queries: GoldQueries, *, previous: Evaluation | None = None, progress: Progress | None = None
    ) -> Evaluation:
        """Grade a gold set for completeness, fabrication, and stability against a `previous` run."""
        return tuning.evaluate(self._scope, queries, previous, progress)

    @verb("admin")
    def keep_gold_set(self, name: Name, queries: GoldQueries) -> list[Kept]:
        """Keep a gold set, in place of any by that name. No candidate that does worse on it is offered."""
        return tuning.keep_gold_set(self._scope, self._author, name, queries)

    @verb("admin")
    def drop_gold_set(self, name: Name) -> list[Kept]:
        """Stop holding candidates to a gold set."""
        return tuning.keep_gold_set(self._scope, self._author, name, ())

    @verb("read")
    def gold_sets(self) -> list[Kept]:
        """The gold sets that are kept."""
        return tuning.gold_sets(self._scope.view())

    # Audit

    @verb("read")
    def verify(
        self,
        checkpoint: given.AnyCheckpoint | None = None,
        *,
        public_key: Hex32 | None = None,
        tables: bool = False,
        receipts: bool = False,
        progress: Progress | None = None,
    ) -> Verification:
        """Check every hash and payload. The report names the position of any fault.

        A `checkpoint` also catches a cut tail or a rewritten chain, and `public_key` says who must have
        signed it. With `tables`, the read tables are compared with what the ledger gives. With `receipts`,
        those are compared with the digests that the nights have chained.
        """
        verifier = Verifier(None if checkpoint is None else read_checkpoint(checkpoint), public_key)
        return audit.verify(self._scope, verifier, progress, tables=tables, receipts=receipts)

    @verb("read")
    def checkpoint(self, *, progress: Progress | None = None) -> Checkpoint:
        """Verify the ledger and sign its head. Keep the result where the store's owner cannot change it."""
        return audit.checkpoint(self._scope, progress)

    @verb("admin")
    def rebuild(self, *, progress: Progress | None = None) -> Rebuilt:
        """Drop the read tables and fill them again from the ledger."""
        return Rebuilt(position=rebuild(self._scope, progress))

    @verb("admin")
    def erase(
        self,
        record: Ref | None = None,
        *,
        subject: Name | None = None,
        session: Name | None = None,
        everything: bool = False,
        reason: Text,
        preview: bool = False,
        unchanged_since: Position | None = None,
    ) -> Erased:
        """Delete for good a record, a subject, a session or everything, and all that was written from it.

        The `reason` is kept, so it should name nobody. A `preview` changes nothing.
        """
        chosen = (record, subject, session, everything)
        return erasure.erase(
            self._scope, self._author, chosen, None if preview else Erasure(reason=reason), unchanged_since
        )

    @verb("admin")
    def forget(
        self, statement: given.OneOrMore, *, reason: Text = "Asked to forget", preview: bool = False
    ) -> Forgotten:
        """Erase what someone said, with the replies that repeat it and all that was written from either.

        What repeats it is judged by meaning, so show a `preview` first. Records that are only `related` are kept,
        unless you name them too.
        """
        return erasure.forget(self._scope, self._author, statement, None if preview else Erasure(reason=reason))

    def _call(self, verb: Verb, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if not isinstance(self._place, Store):
            return self._place.call(verb, arguments, named, self._name, self._author.trusted_with_outcomes)
        if self._key:
            self._key.require(verb.access, self._name, verb.name)
        if verb.access == "admin" and verb.name not in _DECIDE_NOTHING and self._acts_as_a_model:
            raise Forbidden(
                f"an agent cannot use {verb.name}; it can `challenge` a record, and a person will decide"
            )
        return verb.run(self, arguments, named)

    @property
    def _acts_as_a_model(self) -> bool:
        """Whether it gave up a trust that it had. A key that never had it is held to its role alone."""
        return not self._author.trusted_with_outcomes and (not self._key or self._key.trusted_with_outcomes)

    @property
    def _store(self) -> Store:
        if not isinstance(self._place, Store):
            raise InvalidInput("this needs the store itself (a folder or a postgresql:// URL), not a server's URL")
        return self._place

    @cached_property
    def _scope(self) -> Scope:
        return Scope.of(self._store, self._name)


def scope_behind(memory: Memory, access: Access = "read", action: str = "this") -> Scope:
    """For what works on the store itself and is no verb, such as an export. A key must allow `access`."""
    scope = memory._scope
    if memory._key:
        memory._key.require(access, scope.name, action)
    return scope


def _checked(actor: str) -> str:
    try:
        return _ACTOR.validate_python(actor)
    except ValidationError as error:
        raise InvalidInput(f"actor: {explain(error)}") from None
