"""Sign-in through an OpenID Connect provider. A person's groups give their role and monitors."""

import hmac
from typing import Any, Literal, get_args

import httpx2
from joserfc.errors import JoseError
from pydantic import BaseModel, Field, SecretStr
from starlette.requests import Request
from starlette.responses import Response

from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.contracts.settings import EnvironmentSettings
from driftseal.findings.access.principal import Principal
from driftseal.findings.errors import Forbidden, SignedOut
from driftseal.findings.scope import Patterns, Scope

PersonRole = Literal["viewer", "investigator", "admin"]


class Grant(BaseModel, extra="forbid"):
    role: PersonRole
    monitors: Patterns = ("*",)


class OidcSettings(EnvironmentSettings):
    oidc_issuer: str | None = Field(default=None, pattern=r"^(https://.+|http://(127\.0\.0\.1|localhost)([:/].*)?)$")
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid email profile"
    oidc_name_claim: str = "email"
    oidc_groups_claim: str = "groups"
    oidc_groups: dict[str, Grant] = {}


class Provider:
    def __init__(self, settings: OidcSettings, redirect_url: str) -> None:
        from authlib.integrations.starlette_client import OAuth

        if not (
            settings.oidc_issuer and settings.oidc_client_id and settings.oidc_client_secret and settings.oidc_groups
        ):
            raise BadInput("DRIFTSEAL_OIDC_ISSUER needs DRIFTSEAL_OIDC_CLIENT_ID, _CLIENT_SECRET and _GROUPS beside it")
        self._settings, self._redirect_url = settings, redirect_url
        secret = settings.oidc_client_secret.get_secret_value()
        # Signs the cookie that holds a sign-in's state, and is the same in every replica.
        self.cookie_key = hmac.new(secret.encode(), b"driftseal sign-in", "sha256").hexdigest()
        self._client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=secret,
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": settings.oidc_scopes, "code_challenge_method": "S256", "timeout": 10},
        )

    async def begin(self, request: Request) -> Response:
        try:
            redirect: Response = await self._client.authorize_redirect(request, self._redirect_url)
        except (httpx2.HTTPError, ValueError) as error:
            raise Unavailable(f"the sign-in provider did not answer ({type(error).__name__})") from None
        return redirect

    async def finish(self, request: Request) -> Principal:
        from authlib.common.errors import AuthlibBaseError

        issuer = str(self._settings.oidc_issuer).rstrip("/")
        checks = {
            "iss": {"essential": True, "values": [issuer, f"{issuer}/"]},
            "aud": {"essential": True, "value": self._settings.oidc_client_id},
        }
        try:
            answer = await self._client.authorize_access_token(request, claims_options=checks)
            claims = answer["userinfo"]
        except httpx2.HTTPError as error:
            raise Unavailable(f"the sign-in provider did not answer ({type(error).__name__})") from None
        except (AuthlibBaseError, JoseError, KeyError, ValueError) as error:
            raise SignedOut(f"the provider's answer was refused ({type(error).__name__})") from None
        return self._principal(claims)

    def _principal(self, claims: dict[str, Any]) -> Principal:
        """The highest role among their groups, on the monitors for which they have that role."""
        settings = self._settings
        groups = claims.get(settings.oidc_groups_claim) or []
        grants = [
            grant
            for group, grant in settings.oidc_groups.items()
            if group in ([groups] if isinstance(groups, str) else groups)
        ]
        if not grants:
            raise Forbidden("you are in no group that has access")
        role = max((grant.role for grant in grants), key=get_args(PersonRole).index)
        patterns = dict.fromkeys(pattern for grant in grants if grant.role == role for pattern in grant.monitors)
        unverified = settings.oidc_name_claim == "email" and claims.get("email_verified") in (False, "false")
        name = None if unverified else claims.get(settings.oidc_name_claim)
        return Principal(str(name or claims["sub"]), role, Scope(tuple(patterns)))
