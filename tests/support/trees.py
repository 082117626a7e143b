"""Folders of files as dictionaries, in which None stands for an empty folder."""

ODD_NAMES = [
    *("a b", "5%", "a%20b", "a+b", "d=1", "ü", "u\u0308", "a:b", "a::b", "a?b#c", "a&b;c", "a\\b"),
    *("[1]", "1", "*", "{a,b}", "-f", "-", " ", "x.", ".hidden", "...", "'\"", "$HOME", "~", "🐘"),
    *("_", "%", "a\u202eb", "n" * 255),
]


def write_tree(top, contents):
    for name, data in contents.items():
        (top / name if data is None else (top / name).parent).mkdir(parents=True, exist_ok=True)
        if data is not None:
            (top / name).write_bytes(data)
    return top


def read_tree(top):
    return {
        str(path.relative_to(top)): None if path.is_dir() else path.read_bytes()
        for path in top.rglob("*")
        if not path.is_dir() or not any(path.iterdir())
    }


def read_files(client, top):
    """The files below a folder of the DFS."""
    files = [each.path for each in client.listdir(top, recursive=True) if not each.is_directory]
    return {s.path[len(top) + 1 :]: b"".join(pieces) for s, pieces in client.read_many(files)}
