from pathlib import Path

import msgspec
import pytest

from dfs.errors import InvalidError
from dfs.net.site import HostFile
from dfs.settings import Settings, Timing, load_settings, make_settings, parse_size, read_yaml

CONF = Path(__file__).parents[2] / "conf"


def test_the_example_lists_every_setting_with_its_default():
    listed = read_yaml(CONF / "defaults.yaml")
    assert list(listed) == list(Settings.__struct_fields__)
    assert list(listed["timing"]) == list(Timing.__struct_fields__)
    assert load_settings(CONF / "defaults.yaml") == Settings()


def test_the_rack_example_places_every_datanode():
    settings = load_settings(CONF / "racks.yaml")
    assert list(settings.racks) == [f"dn{n + 1}" for n in range(settings.datanodes)]


def test_the_host_examples_explain_every_field():
    files = [read_yaml(CONF / "hosts" / f"{role}.yaml") for role in ("namenode", "datanode")]
    for file in files:
        make_settings(msgspec.convert(file, HostFile).settings)
    assert {name for file in files for name in file} == set(HostFile.__struct_fields__)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("datanode: 3", "datanode"),
        ("datanodes: many", "datanodes"),
        ("datanodes: 0", "datanodes"),
        ("block_size_bytes: 1G", "block_size_bytes"),
        ("block_size_bytes: big", "block_size_bytes"),
        ("timing: {heartbeat_s: .nan}", "heartbeat_s"),
        ("timing: {heartbeat: 1}", "heartbeat"),
        ("- datanodes", "name: value"),
        ("datanodes: [", "cannot read"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, named):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InvalidError, match=f"(?s)mine.yaml.*{named}"):
        load_settings(tmp_path / "mine.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_bytes("datanodes: 2\r\n\r\nport: 0\r\n".encode(encoding))
    assert load_settings(tmp_path / "mine.yaml") == Settings(datanodes=2, port=0)


def test_sizes_take_a_suffix():
    assert [parse_size(each) for each in ("7", "2k", "1.5M", "1GiB")] == [7, 2048, 3 << 19, 1 << 30]
