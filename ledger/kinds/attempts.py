"""What `learn` is told, from which it writes several events."""

from pydantic import Field

from afterword.ledger.kinds.fields import Link, Text, Texts
from afterword.ledger.kinds.interpretations import Conditions
from afterword.ledger.kinds.observations import Episode


class Attempt(Episode):
    """An episode, and what it says of the procedure that its steps make."""

    text: Text = Field(description="What happened. Default: the task.")
    procedure: Link = Field(None, description="The procedure that was followed, if you know it.")
    preconditions: Conditions = ()
    postconditions: Texts = ()
    when_not_to_use: Texts = ()
    defeaters: Texts = ()
