"""Learning rules from what a person has just said. The model is reached from here, wherever the store is."""

from functools import partial

from afterword.ledger.errors import ModelError
from afterword.memory import Memory
from afterword.operations.capture import Captured
from afterword.workers.extraction.model import language_model
from afterword.workers.extraction.rules import readings
from afterword.workers.extraction.settings import Settings, extractor_version


def capture(
    memory: Memory,
    session: str | None = None,
    *,
    command: str | None = None,
    daily_cap: int | None = None,
    client: str | None = None,
) -> Captured:
    """Has a language model read the user's turns that none has read yet: one session's, or those of all.

    `command` is a coding agent's, which is run at most `daily_cap` times a day. Without it the model is the
    one that the environment names. If there is none, or it fails, only plainly worded rules are found.
    With a `client`, the model reads only what was imported from that one's transcripts.
    """
    done, error = Captured(), None
    if command or extractor_version():
        try:
            with language_model(Settings.from_environment(command=command, daily_cap=daily_cap)) as model:
                unread = partial(memory.unread_turns, session, client=client)
                for request, proposals in readings(model, lambda room: unread(tokens=room)):
                    done += memory.take_rules(request.turns, proposals)
        except ModelError as failure:
            error = str(failure)
        else:
            return done
    return (done + memory.quote_rules(session)).model_copy(update={"error": error})
