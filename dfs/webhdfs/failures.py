"""Errors in HDFS's terms. Clients pick their own exception by its Java name, or by the message."""

from dfs import errors, wire

_FS = "org.apache.hadoop.fs"
_JAVA_NAMES: dict[type[Exception], tuple[int, str]] = {
    errors.InvalidError: (400, "java.lang.IllegalArgumentException"),
    errors.AccessError: (401, "java.lang.SecurityException"),
    errors.NotFoundError: (404, "java.io.FileNotFoundException"),
    errors.ExistsError: (403, f"{_FS}.FileAlreadyExistsException"),
    errors.IsDirectoryError: (403, f"{_FS}.FileAlreadyExistsException"),
    errors.NotDirectoryError: (403, f"{_FS}.ParentNotDirectoryException"),
    errors.NotEmptyError: (403, f"{_FS}.PathIsNotEmptyDirectoryException"),
    errors.BlockMissingError: (403, "org.apache.hadoop.hdfs.BlockMissingException"),
    errors.UnavailableError: (403, "org.apache.hadoop.ipc.RetriableException"),
    errors.DfsError: (403, "java.io.IOException"),
    OSError: (403, "java.io.IOException"),
    Exception: (500, "java.lang.RuntimeException"),
}


def describe(error: Exception) -> tuple[int, dict[str, object]]:
    """The HTTP status and the body."""
    status, name = next(_JAVA_NAMES[kind] for kind in type(error).__mro__ if kind in _JAVA_NAMES)
    message = f"{error!r}. See the daemon's log." if status == 500 else str(error)
    if message.endswith(ending := ": No such file or directory"):
        message = str(not_found(message.removesuffix(ending)))
    fields = {"exception": name.rpartition(".")[2], "javaClassName": name, "message": message}
    return status, {"RemoteException": fields}


def not_found(path: str) -> errors.NotFoundError:
    return errors.NotFoundError(f"File does not exist: {path}")


def require_file(status: wire.FileStatus) -> None:
    if status.is_directory:
        raise errors.NotFoundError(f"Path is not a file: {status.path}")


def require_offset(status: wire.FileStatus, offset: int) -> None:
    if offset and offset >= status.size_bytes:
        raise errors.DfsError(
            f"Offset={offset} out of the range [0, {status.size_bytes}); OPEN, path={status.path}"
        )
