import pytest

from afterword.ledger.subjects import normalise_subject


@pytest.mark.parametrize("spelling", ["Dana Okoro", " dana_okoro. ", "dana-okoro-dana-okoro", "ＤＡＮＡ okoro"])
def test_spellings_of_one_name_are_one_subject(spelling):
    assert normalise_subject(spelling) == "dana-okoro"


def test_marks_and_repeats_that_matter_keep_subjects_apart():
    subjects = ["C", "C++", "C#", ".NET", "net", "Bora", "Bora Bora", "v1.10", "v11.0", "1-2", "1-2-1-2", "-", "/"]
    assert len(set(map(normalise_subject, subjects))) == len(subjects)
