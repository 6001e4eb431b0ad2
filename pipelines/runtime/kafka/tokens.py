"""Tokens for SASL OAUTHBEARER, from an OIDC provider or from AWS. All of a process's clients share one."""

import base64
import logging
import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import orjson

from isoup.learners.errors import UserError

TIMEOUT_SECONDS = 5
RETRY_SECONDS = 2
USUAL_LIFE = 300  # seconds, of a token that does not tell
MSK_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")

logger = logging.getLogger(__name__)


class Token(NamedTuple):
    value: str
    expires: float  # epoch seconds


class Tokens:
    """Renews its token at half its life. While the issuer is away, the old one serves."""

    def __init__(self, brokers: str, properties: Mapping[str, str]) -> None:
        is_aws = properties["sasl.mechanism"] == "AWS_MSK_IAM"
        self.issue = aws_issuer(brokers, properties) if is_aws else partial(oidc_token, properties)
        pairs = (pair.partition("=") for pair in properties.get("sasl.oauthbearer.extensions", "").split(","))
        self.extensions = {name.strip(): value.strip() for name, _, value in pairs if name.strip()}
        self._lock, self._failing, self._due = threading.Lock(), False, 0.0
        self._renew()

    def current(self) -> Token:
        with self._lock:
            if time.time() >= self._due:
                try:
                    self._renew()
                except UserError as error:
                    if not self._failing:
                        logger.warning(f"{error}; trying again")
                    self._due, self._failing = time.time() + RETRY_SECONDS, True
            return self._token

    def _renew(self) -> None:
        self._token, self._failing = self.issue(), False
        self._due = max((time.time() + self._token.expires) / 2, time.time() + 1)

    def for_librdkafka(self, _: str) -> tuple[str, float, str, dict[str, str]]:
        """It asks again at four fifths of the life that it is told, and refuses a token with none."""
        value, expires = self.current()
        return value, max(expires, time.time() + RETRY_SECONDS), "isoup", self.extensions


def token_provider(tokens: Tokens) -> Any:
    """For aiokafka, which asks at each connection."""
    import asyncio

    from aiokafka.abc import AbstractTokenProvider

    class Provider(AbstractTokenProvider):
        async def token(self) -> str:
            return (await asyncio.to_thread(tokens.current)).value

        def extensions(self) -> dict[str, str]:
            return tokens.extensions

    return Provider()


def oidc_token(properties: Mapping[str, str]) -> Token:
    """By the client credentials grant of RFC 6749."""
    setting = {key.removeprefix("sasl.oauthbearer."): value for key, value in properties.items()}
    form = {"grant_type": "client_credentials"} | (
        {"scope": setting["scope"]} if setting.get("scope") else {}
    )
    login = f"{setting['client.id']}:{setting['client.secret']}"
    if setting.get("header.urlencode") == "true":
        login = f"{quote_plus(setting['client.id'])}:{quote_plus(setting['client.secret'])}"
    try:
        request = Request(
            setting["token.endpoint.url"], urlencode(form).encode(), {"Accept": "application/json"}
        )
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        context = ssl.create_default_context(cadata=setting.get("https.ca.pem"))
        with urlopen(request, timeout=TIMEOUT_SECONDS, context=context) as answer:
            grant = orjson.loads(answer.read(1 << 20))
        return Token(str(grant["access_token"]), expiry(grant))
    except HTTPError as error:
        cause = f"HTTP {error.code}" + "; check the client's id, secret and scope" * (
            error.code in (400, 401)
        )
    except OSError as error:
        cause = str(getattr(error, "reason", error))
    except Exception:  # whose text may quote the answer
        cause = "its answer is no token"
    raise UserError(f"cannot get a token from sasl.oauthbearer.token.endpoint.url: {cause}")


def expiry(grant: Mapping[str, str]) -> float:
    """The earlier of what the answer says and, if the token is a JWT, what that says."""
    times = [time.time() + float(grant["expires_in"])] if "expires_in" in grant else []
    with suppress(LookupError, ValueError, TypeError):
        claims = base64.urlsafe_b64decode(grant["access_token"].split(".")[1] + "==")
        times.append(float(orjson.loads(claims)["exp"]))
    return min(times, default=time.time() + USUAL_LIFE)


def aws_issuer(brokers: str, properties: Mapping[str, str]) -> Callable[[], Token]:
    """Signs with the credentials that AWS's own tools would find, or with a profile or a role."""
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as Signer
    except ImportError:
        raise UserError('MSK IAM needs an extra: pip install ".[aws]" in isoup\'s folder') from None
    host = MSK_HOST.search(brokers)
    region = host[1] if host else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region:
        raise UserError("MSK IAM needs the cluster's region, which --brokers does not show; set AWS_REGION")
    sign = partial(Signer.generate_auth_token, region)
    if role := properties.get("sasl.aws.role.arn"):
        session = properties.get("sasl.aws.role.session.name", "isoup")
        sign = partial(Signer.generate_auth_token_from_role_arn, region, role, session)
    elif profile := properties.get("sasl.aws.profile"):
        sign = partial(Signer.generate_auth_token_from_profile, region, profile)

    def issue() -> Token:
        try:
            value, milliseconds = sign()
        except Exception as error:  # with no credentials at all, the signer fails on None
            cause = "none were found" if isinstance(error, AttributeError) else str(error)[:200]
            raise UserError(f"cannot sign in to MSK with AWS credentials: {cause}") from None
        return Token(value, milliseconds / 1000)

    return issue
