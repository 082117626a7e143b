"""The settings that keep Spark on loopback, and an S3 server there."""

import os
from pathlib import Path

import fsspec
import pyspark
import pytest
from moto.server import ThreadedMotoServer


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Executors inherit it, so it is set before Spark starts."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    folder, installed = tmp_path_factory.mktemp("spark"), Path(pyspark.__file__).parent
    # Standalone workers keep their files under SPARK_HOME.
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(installed / name)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "MAPREDUCE_HOME": folder / "archive",
            "SPARK_HOME": folder,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_SCALA_VERSION": "2.13",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_CONFIG_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            patch.setenv(name, str(value))
        yield
    server.stop()


@pytest.fixture
def s3(environment):
    return fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)


@pytest.fixture
def bucket(s3):
    name = f"bucket-{os.urandom(4).hex()}"
    s3.mkdir(name)
    return f"s3://{name}"
