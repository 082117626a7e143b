"""The inputs, made when first needed. The text is Debian's dict-gcide."""

import base64
import gzip
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from pathlib import Path

# The GNU Collaborative International Dictionary of English: 40 MB.
DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")
TEXT_COPIES = {"text40.txt": 1, "text320.txt": 8, "text3200.txt": 80}
SMALL_FILES = 10_000


@cache
def text() -> bytes:
    if not DICTIONARY.exists():
        raise SystemExit(f"{DICTIONARY} is missing. Run `apt-get install dict-gcide`.")
    return gzip.decompress(DICTIONARY.read_bytes()).decode(errors="ignore").encode() + b"\n"


def records(count: int) -> Iterator[bytes]:
    """100 bytes each: a 10-byte key, a tab and a value."""
    rng = random.Random(1)
    for _ in range(count):
        line = base64.b64encode(rng.randbytes(75))
        yield line[:10] + b"\t" + line[10:98] + b"\n"


def links(count: int) -> Iterator[bytes]:
    """Ten links from each page, mostly to a few popular ones."""
    rng, pages = random.Random(1), count // 10
    for number in range(count):
        yield b"%d\t%d\n" % (number % pages, pages * rng.random() ** 3)


def noise(mebibytes: int) -> Iterator[bytes]:
    rng = random.Random(1)
    return (rng.randbytes(1 << 20) for _ in range(mebibytes))


MAKERS: dict[str, Callable[[], Iterable[bytes]]] = {
    "tiny.txt": lambda: [b"tea milk tea\nbread milk\ntea bread tea\n"],
    **{name: partial(lambda n: repeat(text(), n), n) for name, n in TEXT_COPIES.items()},
    "sort50.txt": partial(records, 500_000),
    "sort500.txt": partial(records, 5_000_000),
    "sort5000.txt": partial(records, 50_000_000),
    "links100k.txt": partial(links, 100_000),
    "links1m.txt": partial(links, 1_000_000),
    "random1g.bin": partial(noise, 1024),
}


@dataclass(frozen=True)
class Data:
    folder: Path

    def __getitem__(self, name: str) -> Path:
        path = self.folder / name
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with open(path.with_suffix(".new"), "wb") as file:
                file.writelines(MAKERS[name]())
            path.with_suffix(".new").rename(path)
        return path

    def small_files(self) -> Path:
        folder, rng = self.folder / "small", random.Random(1)
        if not (folder / str(SMALL_FILES - 1)).exists():
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(SMALL_FILES):
                (folder / str(number)).write_bytes(rng.randbytes(1024))
        return folder
