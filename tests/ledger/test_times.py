from datetime import UTC, datetime

import pytest

from afterword import InvalidInput
from afterword.ledger.times import parse_time

MOMENT = datetime(2031, 3, 24, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling",
    [
        *("2031-03-24T09:30:00Z", "2031-03-24T18:30:00+09:00", " 2031-03-24 09:30 ", "2031/03/24 09:30"),
        *("24.03.2031 09:30", "3/24/2031 9:30 AM", "Mon, 24 Mar 2031 09:30:00 GMT", "24 March 2031 11:30 GMT+2"),
        *(MOMENT.timestamp(), int(MOMENT.timestamp()) * 1000, str(int(MOMENT.timestamp()))),
    ],
)
def test_each_spelling_of_one_instant_is_that_instant(spelling):
    assert parse_time(spelling) == MOMENT


@pytest.mark.parametrize("spelling", ["03/04/2031", "24-03-14", "March 2031", "09:30", "24 March 2031 09:30 CST"])
def test_an_ambiguous_time_is_refused(spelling):
    with pytest.raises(InvalidInput, match="ambiguous"):
        parse_time(spelling)


@pytest.mark.parametrize("value", ["soon", "", True, float("nan"), 1e30, "2031-02-30", None])
def test_what_is_no_time_is_refused(value):
    with pytest.raises(InvalidInput, match="not a time"):
        parse_time(value)


@pytest.mark.parametrize("day", ["2031-03-24", "24 Mar 2031", MOMENT.date()])
def test_a_bare_date_is_its_start_or_its_end(day):
    assert parse_time(day) == datetime(2031, 3, 24, tzinfo=UTC)
    assert parse_time(day, day_end=True) == datetime(2031, 3, 24, 23, 59, 59, 999999, tzinfo=UTC)


@pytest.mark.parametrize("number", [2020, 1999.0, 202003, 20200304])
def test_a_number_that_also_reads_as_a_year_or_a_date_is_refused(number):
    with pytest.raises(InvalidInput, match="ambiguous"):
        parse_time(number)
    assert parse_time(0).year == 1970
