from datetime import UTC, datetime

import pytest

from afterword.retrieval.text.periods import periods

NOW = datetime(2031, 3, 12, 15, tzinfo=UTC)  # a Wednesday


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("on 3 May 2029", "2029-05-03", "2029-05-04"),
        ("May 3rd, 2029", "2029-05-03", "2029-05-04"),
        ("2029-05-03", "2029-05-03", "2029-05-04"),
        ("in May", "2030-05-01", "2030-06-01"),
        ("during 2029", "2029-01-01", "2030-01-01"),
        ("yesterday", "2031-03-11", "2031-03-12"),
        ("the day before yesterday", "2031-03-10", "2031-03-11"),
        ("this May", "2030-05-01", "2030-06-01"),
        ("in Spring", "2031-03-01", "2031-06-01"),
        ("last Friday", "2031-03-07", "2031-03-08"),
        ("last week", "2031-03-03", "2031-03-10"),
        ("three days ago", "2031-03-09", "2031-03-10"),
        ("in the last 48 hours", "2031-03-10", "2031-03-12"),
        ("last 3 days", "2031-03-09", "2031-03-13"),
        ("since 2 March 2031", "2031-03-02", "2031-03-12"),
        ("after February", "2031-03-01", "2031-03-12"),
        ("last March", "2030-03-01", "2030-04-01"),
        ("last February", "2031-02-01", "2031-03-01"),
        ("between 2029-06-01 and 2029-06-10", "2029-06-01", "2029-06-11"),
        ("between 1 June and 10 June", "2030-06-01", "2030-06-11"),
        ("from March to May 2029", "2029-03-01", "2029-06-01"),
        ("from November to February", "2030-11-01", "2031-03-01"),
        ("from February to May", "2031-02-01", "2031-06-01"),
        ("from January 2029 to May", "2029-01-01", "2029-06-01"),
        ("between March and May in 2029", "2029-03-01", "2029-06-01"),
        ("from 2029-03-01 to 2029-03-05T10:00", "2029-03-01", "2029-03-06"),
        ("since January and before March", "2031-01-01", "2031-03-01"),
        ("from Monday to today", "2031-03-10", "2031-03-13"),
        ("after 2028 but before April 2029", "2029-01-01", "2029-04-01"),
        ("before last week", "1900-01-01", "2031-03-03"),
    ],
)
def test_a_period_is_read_and_taken_out(text, start, end):
    (period,), rest = periods(f"What broke {text}?", NOW)
    assert (str(period.start.date()), str(period.end.date()), rest.split()[:2]) == (start, end, ["What", "broke"])


@pytest.mark.parametrize(
    "text", ["May we reuse the sun shade?", "Step 2 may fail", "Port 2020 is open", "on 31 February 2031"]
)
def test_no_date_is_read_into_ordinary_words(text):
    assert periods(text, NOW)[0] == []


@pytest.mark.parametrize("name", ["INC-2029-05-03", "backup-2029-05-03.tar", "2029-05-03.log", "logs/2029-05-03"])
def test_a_date_inside_a_name_stays_in_the_query(name):
    (period,), rest = periods(f"Who heard of {name} on 2031-03-04T09:30:00.5Z?", NOW)
    assert (str(period.start.date()), rest.split()[:4]) == ("2031-03-04", ["Who", "heard", "of", name])


def test_an_old_and_a_new_value_are_no_stretch_of_time():
    asked = "Why did we move the launch from March to May?"
    assert periods(asked, NOW) == ([], asked)


def test_a_dated_name_is_found_among_its_twins(local):
    tickets = local.observe_many([{"text": f"INC-2026-03-{day} was closed by ops."} for day in range(10, 29)])
    assert local.recall("What is the status of INC-2026-03-17?")[0].id == tickets[7].id


@pytest.mark.parametrize(
    "text",
    [
        *("This may break the build", "Logging in Spring Boot", "1.5 years ago", "twenty-two days ago"),
        *("a timeout after 2000 ms", "a key size of 2048"),
    ],
)
def test_part_of_a_phrase_is_not_taken_for_a_date(text):
    assert periods(text, NOW) == ([], text)
