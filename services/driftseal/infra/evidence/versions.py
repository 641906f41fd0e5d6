"""Deleting an object's versions from S3, which obstore cannot. A plain delete only hides them."""

from functools import cache
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import get_session
from obstore.store import S3Store

from driftseal.contracts.errors import Unavailable

# obstore's name for each option, and botocore's.
_CLIENT_OPTIONS = {
    "endpoint": "endpoint_url",
    "region": "region_name",
    "access_key_id": "aws_access_key_id",
    "secret_access_key": "aws_secret_access_key",
    "token": "aws_session_token",
}


def erase_versions(store: S3Store, path: str) -> bool:
    """False if Object Lock, or a lack of rights, keeps a version."""
    config: dict[str, Any] = dict(store.config)
    options = {theirs: config.get(ours) for ours, theirs in _CLIENT_OPTIONS.items()}
    bucket = config["bucket"]
    key = f"{store.prefix}/{path}" if store.prefix else path
    try:
        client = _client(**options)
        listing = client.list_object_versions(Bucket=bucket, Prefix=key)
        for version in listing.get("Versions", []):
            if version["Key"] == key:
                client.delete_object(Bucket=bucket, Key=key, VersionId=version["VersionId"])
    except ClientError as error:
        if error.response["Error"]["Code"] in ("AccessDenied", "InvalidRequest"):
            return False
        raise Unavailable(f"the evidence store: {error}") from error
    except BotoCoreError as error:
        raise Unavailable(f"the evidence store: {error}") from error
    return True


@cache
def _client(**options: str | None) -> Any:
    return get_session().create_client("s3", **options)
