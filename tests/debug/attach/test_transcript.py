import pytest

from irval.debug.attach.transcript import Transcript


@pytest.mark.parametrize(
    ("runs", "heard"),
    [
        ([["0 ", "1 "], ["0 1 2 "]], "0 1 2 "),
        ([["a\nb\n"], ["c\nb\n", "a\na\n"]], "a\nb\nc\na\n"),
        ([["a\nb\n"], ["a\n"], ["a\nb\nc\n"]], "a\nb\nc\n"),
    ],
)
def test_a_launch_that_begins_again_prints_only_what_is_new(runs, heard):
    pieces = []
    transcript = Transcript(pieces.append)
    for run in runs:
        transcript.rewind()
        for text in run:
            transcript.write(text)
    assert "".join(pieces) == heard
