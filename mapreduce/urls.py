"""Storage at an fsspec URL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import fsspec

from dfs.errors import DfsError, InvalidError, UnavailableError


def open_url(url: str) -> tuple[Any, str]:
    """The filesystem and the path in it. Other processes write too, so no listing is cached."""
    head, chained, tail = url.partition("::")
    try:
        url.encode()
        if chained and "://" not in tail:  # part of a name, not one of fsspec's chained URLs
            fs, _ = open_url(head)
            return fs, fs._strip_protocol(url)
        fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except UnicodeEncodeError:
        raise InvalidError(
            f"{url!r}: this name is not UTF-8. Rename the file, or use a UTF-8 locale."
        ) from None
    except (ValueError, ImportError) as error:
        raise InvalidError(f"{url!r} cannot be opened: {error}") from None
    return fs, path


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Each storage library has its own errors, as for missing credentials or a stopped server."""
    try:
        yield
    except DfsError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise UnavailableError(
            f"{url} cannot be reached ({type(error).__name__}: {error}). "
            "Check the URL and the storage's credentials."
        ) from error
