"""Asking an OpenAI-compatible endpoint for proposals, with bounded retries."""

import re
from typing import Self

from pydantic import ValidationError

from afterword.ledger.errors import ModelError
from afterword.workers.extraction.extractor import Settings
from afterword.workers.extraction.prompts import EXAMPLE
from afterword.workers.extraction.proposals import Proposal, Proposals

try:
    import openai
except ImportError:
    raise ModelError("extraction needs the `llm` extra: pip install 'afterword[llm]'") from None

TRIES = 3  # for a bad reply here, and for a time-out, a rate limit or a server's error in the client

_THINKING = re.compile(r"\A(?:\s*<think(?:ing)?>.*?|[^{]*?)</think(?:ing)?>", re.DOTALL)
_SCHEMA = openai.pydantic_function_tool(Proposals)["function"]["parameters"]


class BadReply(ModelError):
    """The endpoint works, but it refused this prompt or its answer is of no use."""


class Client:
    """Its errors quote nothing that the endpoint said, which may repeat the prompt."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._openai = openai.OpenAI(
            base_url=str(settings.url),
            api_key=settings.key.get_secret_value(),
            timeout=settings.timeout,
            max_retries=TRIES - 1,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._openai.close()

    def propose(self, instructions: str, material: str) -> list[Proposal]:
        fault = ""
        for _ in range(TRIES):
            # A server that samples greedily would answer the same prompt in the same way.
            again = f"\nYour last reply {fault}. Try again, with fewer and shorter proposals." if fault else ""
            reply = self._ask(instructions + again, material)
            try:
                return _proposals_in(reply)
            except BadReply as error:
                fault = str(error)
        raise BadReply(f"the language model's reply {fault}, on the last of {TRIES} tries")

    def _ask(self, instructions: str, material: str) -> object:
        try:
            return self._openai.chat.completions.create(
                model=self.settings.model,
                messages=[{"role": "system", "content": instructions}, {"role": "user", "content": material}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "proposals", "schema": _SCHEMA, "strict": True},
                },
                max_completion_tokens=self.settings.reply_tokens,
            )
        except openai.APITimeoutError:
            raise ModelError(f"the language model took over {self.settings.timeout:g} s, {TRIES} times") from None
        except openai.BadRequestError:
            raise BadReply("the language model answered 400; is AFTERWORD_LLM_CONTEXT more than it has?") from None
        except openai.APIStatusError as error:
            raise ModelError(f"the language model answered {error.status_code}") from None
        except openai.APIError:
            raise ModelError("the language model is out of reach at AFTERWORD_LLM_URL") from None
        except ValueError:  # a body that claims to be JSON and is not
            return None


def _proposals_in(reply: object) -> list[Proposal]:
    # The client does not validate what a server sends.
    choice = next(iter(getattr(reply, "choices", None) or ()), None)
    text = getattr(getattr(choice, "message", None), "content", None)
    if getattr(choice, "finish_reason", None) == "length":
        raise BadReply("was cut off")
    if not isinstance(text, str) or not text.strip():
        raise BadReply("was empty")
    text = _THINKING.sub("", text)
    try:
        proposals = Proposals.model_validate_json(text[text.find("{") : text.rfind("}") + 1]).proposals
    except ValidationError:
        raise BadReply("was not the JSON asked for") from None
    if proposals and all(one.text == EXAMPLE.text or one.quotes == EXAMPLE.quotes for one in proposals):
        raise BadReply("only repeated the example")
    return proposals
