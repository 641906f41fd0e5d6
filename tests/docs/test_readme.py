"""The README mostly waits for windows to close. In a file of its own, it waits beside the rest."""

from tests.support.manual import README, Reader


def test_it_leads_from_a_fresh_clone_to_a_learned_baseline_and_a_case(tmp_path):
    with Reader(tmp_path) as reader:
        reader.read(README)
