"""Signs requests with AWS credentials (SigV4), which botocore finds as it does for boto3."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from modelseam.errors import ConfigError

_SERVICE = "bedrock"
# Also fits a private endpoint, such as vpce-1a2b.bedrock-runtime.us-east-1.vpce.amazonaws.com.
_REGION_IN_HOST = re.compile(r"(?:^|\.)bedrock-runtime(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.")
_OR_A_KEY = "or name a Bedrock API key in `key_env`"


class AwsCredentials:
    def __init__(self, url: str) -> None:
        try:
            import botocore.session  # an extra
        except ImportError:
            raise ConfigError(f"signing needs botocore; install modelseam[aws], {_OR_A_KEY}") from None
        parts = urlsplit(url)
        self._origin = f"{parts.scheme}://{parts.netloc}"
        session = botocore.session.get_session()
        try:
            self._credentials = session.get_credentials()
            usual_region = session.get_config_variable("region") or os.environ.get("AWS_REGION")
        except Exception as error:
            raise _unreadable(error) from None
        in_host = _REGION_IN_HOST.search(parts.hostname or "")
        self._region: str = in_host[1] if in_host else usual_region or ""
        if self._credentials is None:
            raise ConfigError(f"no AWS credentials were found; set them up as for the AWS CLI, {_OR_A_KEY}")
        if not self._region:
            raise ConfigError("the url names no AWS region to sign for; set AWS_DEFAULT_REGION")

    def signer(self) -> "AwsSigner":
        try:
            return AwsSigner(self._credentials.get_frozen_credentials(), self._origin, self._region)
        except Exception as error:
            raise _unreadable(error) from None


class AwsSigner:
    def __init__(self, credentials: Any, origin: str, region: str) -> None:
        self._credentials, self._origin, self._region = credentials, origin, region
        # AWS repeats the session token in its message about a wrong signature.
        self.secrets: tuple[str, ...] = (credentials.access_key, credentials.secret_key, credentials.token or "")
        if not all(secret.isascii() and secret.isprintable() for secret in self.secrets):
            raise ValueError("one holds a newline or a character that is not plain ASCII")
        # A role's keys change every hour or so, and its account does not.
        self.account: str = getattr(credentials, "account_id", None) or credentials.access_key

    def headers(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        # As boto3 does, leave out the headers that a proxy may change.
        signed = {name: value for name, value in headers.items() if name == "content-type" or name.startswith("x-amz")}
        url = self._origin + path if path.startswith("/") else path  # a proxy is given the whole URL
        request = AWSRequest(method, url, headers=signed, data=body)
        SigV4Auth(self._credentials, _SERVICE, self._region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}


def _unreadable(error: Exception) -> ConfigError:
    """botocore raises its own errors, and those of whatever it asks: a file, a program, STS or SSO."""
    return ConfigError(f"the AWS credentials could not be read: {str(error)[:300]}")


SIGNING = AwsCredentials
