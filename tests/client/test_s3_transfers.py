"""boto3 wraps the failures of a file's transfer in exceptions of its own."""

import boto3
import pytest
from botocore.config import Config

import faulty
from skill_errors import EndpointUnreachableError, upstream


def test_an_upload_that_meets_a_503(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(faulty.Handler, "do_PUT", faulty.Handler.do_POST, raising=False)
    (tmp_path / "file").touch()
    config = Config(retries={"total_max_attempts": 1}, proxies={}, s3={"addressing_style": "path"})
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    with faulty.server() as server:
        server.replies["/reply/file"] = [(503, "")]
        s3 = boto3.client("s3", "us-east-1", endpoint_url=server.url, config=config, **keys)
        with pytest.raises(EndpointUnreachableError), upstream():
            s3.upload_file(str(tmp_path / "file"), "reply", "file")
