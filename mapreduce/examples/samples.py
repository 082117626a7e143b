"""Made-up input for the examples, as file names and their contents."""

import gzip
import json
import string
from collections.abc import Iterable
from pathlib import Path
from random import Random

from dfs.errors import ExistsError

Files = dict[str, bytes]

VOCABULARY = (
    "the of and a to in river stone bread tea milk lantern harbour winter garden letter window "
    "bridge orchard candle meadow thunder copper saddle compass kettle ladder marble pebble café"
)
CITIES = ("Accra", "Bergen", "Cusco", "Da Nang", "Évora", "Fukuoka", "Graz", "Hobart")
PRODUCTS = ("bread", "candles", "kettle", "ladder", "milk", "tea, green")


def save(files: Files, folder: Path) -> list[Path]:
    paths = {folder / name: data for name, data in files.items()}
    for path, data in paths.items():
        if path.exists() and path.read_bytes() != data:
            raise ExistsError(f"{path} exists. Remove it, or choose another folder.")
    for path, data in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return list(paths)


def _file(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _prose(rng: Random, lines: int) -> bytes:
    words = VOCABULARY.split()
    weights = [1 / rank for rank in range(1, len(words) + 1)]  # Zipf's law
    return _file(
        " ".join(rng.choices(words, weights, k=rng.randint(0, 12))).capitalize()
        for _ in range(lines)
    )


def book(rng: Random) -> Files:
    return {"book.txt": _prose(rng, 400)}


def books(rng: Random) -> Files:
    return {f"book-{number}.txt": _prose(rng, 400) for number in range(1, 4)}


def notes(rng: Random) -> Files:
    return {f"note-{number:02}.txt": _prose(rng, rng.randint(2, 6)) for number in range(1, 41)}


def temperatures(rng: Random) -> Files:
    readings = (
        {"city": city, "day": day, "celsius": round(rng.gauss(15, 9), 1)}
        for day in range(1, 366)
        for city in CITIES
    )
    return {"readings.jsonl": _file(json.dumps(row, ensure_ascii=False) for row in readings)}


def districts(rng: Random) -> Files:
    rows = (f"{rng.choice(CITIES)},{number},{rng.randint(500, 90_000)}" for number in range(200))
    return {"districts.csv": _file(["city,district,population", *rows])}


def orders(rng: Random) -> Files:
    rows = (
        f'{number},{rng.randint(1, 55)},"{rng.choice(PRODUCTS)}",{rng.randint(1, 200)}'
        for number in range(1, 601)
    )
    return {"orders.csv": _file(["order,customer,product,amount", *rows])}


def shop(rng: Random) -> Files:
    """Some customers have no order, and some orders have no known customer."""
    rows = (f"{number},{rng.choice(CITIES)}" for number in range(6, 61))
    return {"customers.csv": _file(["customer,city", *rows]), **orders(rng)}


def logs(rng: Random) -> Files:
    """Two servers' logs for three days: seconds, visitor and page, with a few lines cut short."""
    files = {}
    for server in ("web1", "web2"):
        for day in range(3):
            times = sorted(day * 86_400 + rng.randrange(86_400) for _ in range(300))
            lines = [f"{time} 10.0.0.{rng.randint(1, 12)} /{rng.randint(1, 30)}" for time in times]
            lines.insert(rng.randrange(len(lines)), str(times[0]))
            files[f"{server}/day-{day + 1}.log.gz"] = gzip.compress(_file(lines), mtime=0)
    return files


def records(rng: Random) -> Files:
    def letters(count: int) -> str:
        return "".join(rng.choices(string.ascii_letters, k=count))

    return {"records.txt": _file(f"{letters(10)}\t{letters(30)}" for _ in range(2000))}


def links(rng: Random) -> Files:
    """A line for each link, from one page to another. The last five pages link to nothing."""
    edges = {(rng.randrange(45), int(50 * rng.random() ** 2)) for _ in range(400)}
    return {"links.txt": _file(f"page{source}\tpage{target}" for source, target in sorted(edges))}
