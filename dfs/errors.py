"""Errors that users can act on. Each extends the matching built-in and survives the wire."""

from typing import ClassVar


class DfsError(Exception):
    """A failure whose message names the object, the cause and the next step."""

    http_status: ClassVar[int] = 500
    by_name: ClassVar[dict[str, type["DfsError"]]] = {}

    def __init_subclass__(cls) -> None:
        DfsError.by_name[cls.__name__] = cls


class InvalidError(DfsError, ValueError):
    """An argument or setting is malformed, or past a limit."""

    http_status = 400


class AccessError(DfsError, PermissionError):
    http_status = 401


class NotFoundError(DfsError, FileNotFoundError):
    http_status = 404


class ExistsError(DfsError, FileExistsError):
    http_status = 409


class IsDirectoryError(DfsError, IsADirectoryError):
    http_status = 409


class NotDirectoryError(DfsError, NotADirectoryError):
    http_status = 409


class NotEmptyError(DfsError, OSError):
    http_status = 409


class LeaseError(DfsError, OSError):
    """An upload outlived its lease, so its blocks were reclaimed."""

    http_status = 409


class IdentityError(DfsError):
    """A directory or DataNode belongs to another process, cluster or format version."""

    http_status = 409


class ReadOnlyError(DfsError, OSError):
    """The NameNode refuses changes until an operator acts."""

    http_status = 409


class StorageError(DfsError, OSError):
    """A disk is full or failing, or too few DataNodes can take a write."""

    http_status = 507


class ChecksumError(DfsError, OSError):
    http_status = 422


class BlockMissingError(DfsError, OSError):
    """No replica of a block can be read."""


class UnavailableError(DfsError, ConnectionError):
    """A daemon is unreachable or still starting. The same call may succeed later."""

    http_status = 503


class NoClusterError(DfsError, ConnectionError):
    """No cluster has been started, so waiting would not help."""
