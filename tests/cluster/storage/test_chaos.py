"""One round of black-box chaos. The soak tests run many, with faults that overlap."""

from tests.support.storage.chaos import run_chaos


def test_file_operations_stay_linearizable_through_every_kind_of_fault(tmp_path):
    run_chaos(tmp_path, seed=1)
