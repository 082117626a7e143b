import shutil
import subprocess
import sys

import pytest

from tests.support.docs import ROOT

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def test_full_disks_refuse_writes_and_allow_reads_deletes_and_restarts(tmp_path):
    probe = [*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("small disks need Linux's user namespaces")
    script = [sys.executable, "-m", "tests.support.storage.full_disks", tmp_path / "home"]
    result = subprocess.run([*PRIVATE_MOUNTS, *script], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
