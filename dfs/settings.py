"""Every setting, with its default. `conf/defaults.yaml` explains each one."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from dfs.errors import InvalidError
from dfs.wire import MAX_BLOCK_BYTES, BlockSize, Count, Label, NodeId, Replication

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Positive = Annotated[int, Meta(ge=1)]
Port = Annotated[int, Meta(ge=0, le=65535)]


class Timing(Struct, frozen=True, forbid_unknown_fields=True):
    heartbeat_s: Seconds = 0.5
    suspect_s: Seconds = 2
    dead_refused_s: Seconds = 3
    dead_silent_s: Seconds = 15
    repair_delay_s: Seconds = 2
    mass_failure_window_s: Seconds = 10
    mass_failure_delay_s: Seconds = 60
    copy_stall_s: Seconds = 15
    safe_mode_s: Seconds = 15
    block_report_s: Seconds = 60
    scrub_cycle_s: Seconds = 86400
    lease_s: Seconds = 60
    trash_s: Seconds = 86400
    connect_s: Seconds = 2
    idle_read_s: Seconds = 15
    retry_s: Seconds = 60
    results_kept_s: Seconds = 600


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    datanodes: Annotated[int, Meta(ge=1, le=64)] = 4
    port: Port = 9870
    racks: dict[NodeId, Label] = {}
    replication: Replication | None = None
    block_size_bytes: BlockSize = 64 << 20
    slots: Positive | None = None
    reserved_bytes: Count = 64 << 20
    copies_per_node: Positive = 2
    scrub_bytes_per_s: Positive = 4_000_000
    tokenless_webhdfs: bool = False
    timing: Timing = Timing()

    @property
    def default_replication(self) -> int:
        return self.replication or min(3, self.datanodes)

    @property
    def host_slots(self) -> int:
        if self.slots:
            return self.slots
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def parse_size(text: str) -> int:
    """Bytes from `4096`, `64k`, `1.5M` or `2GiB`. Every suffix is a power of 1024."""
    match = re.fullmatch(r"(\d{1,19})(\.\d+)? ?([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match or (match[2] and not match[3]):
        raise InvalidError(f"{text!r} is not a size. Use bytes or a suffix: 4096, 64K, 1M, 2G.")
    unit: int = 1024 ** " kmgt".index(match[3] or " ")
    return int(match[1]) * unit + int(float(match[2] or 0) * unit)


def parse_block_size(text: str) -> int:
    size_bytes = parse_size(text)
    if not 1 <= size_bytes <= MAX_BLOCK_BYTES:
        raise InvalidError(f"A block holds from 1 byte to 256 MiB, not {text}.")
    return size_bytes


def make_settings(values: dict[str, Any], source: str = "settings") -> Settings:
    """Check names and types. A setting in bytes may have a suffix."""
    checked = {}
    for name, value in values.items():
        try:
            is_size = "_bytes" in str(name) and isinstance(value, str)
            checked[name] = parse_size(value) if is_size else value
        except InvalidError as error:
            raise InvalidError(f"{source}: {name}: {error}") from None
    try:
        return msgspec.convert(checked, Settings)
    except msgspec.ValidationError as error:
        raise InvalidError(f"{source}: {error}. See docs/settings.md.") from None


def load_settings(path: Path) -> Settings:
    return make_settings(read_yaml(path), str(path))


def read_yaml(path: Path) -> dict[str, Any]:
    import yaml  # slow to import, and most commands read no settings

    try:
        values = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InvalidError(f"{path}: cannot read settings: {error}") from None
    if not isinstance(values, dict | None):
        raise InvalidError(f"{path}: settings must be `name: value` lines.")
    return values or {}
