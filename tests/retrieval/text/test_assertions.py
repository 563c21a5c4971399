import pytest

from afterword.retrieval.text.assertions import says_how_things_are


@pytest.mark.parametrize(
    "turn",
    [
        "Staging runs on port 6543.",
        "we deploy from the release branch on Tuesdays",
        "Redis is only used for rate limiting.",
        "Just so you know, the orders table is partitioned by month.",
    ],
)
def test_a_plain_statement_says_how_things_are(turn):
    assert says_how_things_are(turn)


@pytest.mark.parametrize(
    "turn",
    [
        "draft a commit message for the export",
        "why is the export slow",
        "the export should skip refunds",
        "I think the export is sorted by date",
        "the export isn't writing a header",
        "the export has two headers now",
        "2. is the better layout",
    ],
)
def test_an_order_a_wish_a_guess_or_a_fault_does_not(turn):
    assert not says_how_things_are(turn)
