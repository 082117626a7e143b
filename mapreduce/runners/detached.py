"""The process that stays with one job after the command that submitted it has returned."""

import json
import sys
from pkgutil import resolve_name

from mapreduce.runners import RUNNERS


def main(name: str, settings: str, job_id: str, lock_descriptor: str) -> None:
    resolve_name(RUNNERS[name])(**json.loads(settings)).adopt(job_id, int(lock_descriptor))


if __name__ == "__main__":
    main(*sys.argv[1:])
