"""The checker behind the chaos test can tell a possible history from an impossible one."""

import pytest

from tests.support.storage.history import Call, digest, is_linearizable

FIRST = Call(0, 1, "create", "a", 1, "ok")


def read(start, *payloads):
    return Call(start, start + 1, "read", "a", None, digest(payloads))


@pytest.mark.parametrize(
    ("calls", "is_possible"),
    [
        ([Call(2, 9, "overwrite", "a", 2, "ok"), read(3, 1), read(5, 2)], True),
        ([Call(2, 9, "overwrite", "a", 2, "ok"), read(3, 2), read(5, 1)], False),
        ([Call(2, 3, "overwrite", "a", 2, "ok"), read(4, 1)], False),
        ([Call(2, 3, "overwrite", "a", 2, "unknown"), read(4, 1), read(6, 2)], True),
        ([Call(2, 3, "append", "a", 2, "ok"), read(4, 1, 2, 2)], False),
        ([Call(2, 3, "delete", "a", None, "not found")], False),
        ([Call(0, 1, "create", "a", 2, "ok")], False),
    ],
)
def test_histories(calls, is_possible):
    assert is_linearizable([FIRST, *calls]) == is_possible
