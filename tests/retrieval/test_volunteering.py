import pytest

PORT = "The staging database lives on port 6543."
ASKED = "Connect to the staging database."


def test_a_lesson_and_a_persons_statement_are_offered_with_a_receipt_for_just_those(memory):
    lesson = memory.interpret("Open the tunnel before you connect to the staging database.")
    said = memory.observe(PORT, speaker="user", session="monday")
    memory.interpret("Keep the changelog in order of time.")
    found = memory.volunteer(ASKED, session="tuesday")
    assert (
        [hit.id for hit in found] == [one.id for one in memory.receipt(found.receipt).shown] == [lesson.id, said.id]
    )
    assert [hit.id for hit in memory.volunteer(ASKED, session="tuesday", skip=[lesson.id])] == [said.id]


def test_old_requests_an_agents_words_and_this_sessions_turns_are_not(local):
    local.observe("Can you drop the staging database?", speaker="user", session="monday")
    local.observe("The staging database is safe to drop.", speaker="assistant", session="monday")
    local.observe(PORT, speaker="user", session="tuesday")
    assert len(local.recall(ASKED)) == 3
    assert not local.volunteer(ASKED, session="tuesday")


@pytest.mark.parametrize(
    ("said", "asked", "bears"),
    [
        ("Invoices are rounded half to even, as the auditors require.", "Fix how invoices are rounded.", True),
        ("Prices are stored in cents as integers.", "Add a discount to the stored prices.", True),
        ("The mobile app pins the old orders API until March.", "Remove the old orders API.", True),
        (
            "Maya left early for the dentist, her release branch has the font samples",
            "Make a release branch.",
            False,
        ),
        ("connect: staging database\nERROR: no route to host", ASKED, False),
    ],
)
def test_a_statement_must_itself_be_about_what_is_asked(local, said, asked, bears):
    local.observe(said, speaker="user", session="monday")
    assert bool(local.volunteer(asked, session="tuesday")) == bears


def test_the_words_of_a_rule_that_was_reversed_are_not_served(local):
    said = local.observe("Always use httpx for HTTP requests.", speaker="user", session="monday")
    asked = "Make the HTTP requests."
    assert said in local.volunteer(asked)
    rule = local.interpret(said.text, evidence=[said], pinned=True)
    local.revise(rule, "Use aiohttp for HTTP requests.", reason="They changed their mind.")
    assert not local.volunteer(asked)


def test_advice_whose_date_has_passed_is_not(local):
    advice = local.interpret("Always use httpx for HTTP requests.", valid_until="2031-06-30")
    assert advice in local.volunteer("Make the HTTP requests.", at="2031-06-29T12:00:00Z")
    assert not local.volunteer("Make the HTTP requests.", at="2031-07-01T12:00:00Z")
