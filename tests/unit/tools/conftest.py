from tests.support.tools import workplace  # noqa: F401
