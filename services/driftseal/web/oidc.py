"""Sign-in through an OpenID Connect provider. A person's groups give their role and monitors."""

import hmac
from typing import Any, Literal, get_args

import httpx2
from authlib.common.errors import AuthlibBaseError
from joserfc.errors import JoseError
from pydantic import BaseModel, Field, SecretStr
from starlette.requests import Request
from starlette.responses import Response

from driftseal.contracts.errors import BadInput, Forbidden, SignedOut, Unavailable
from driftseal.contracts.settings import EnvironmentSettings
from driftseal.infra.access.principal import Principal
from driftseal.infra.access.scope import Patterns, Scope
from driftseal.rows.parts import part_of

PersonRole = Literal["viewer", "investigator", "admin"]  # lowest first


class Grant(BaseModel, extra="forbid"):
    """What the members of one group get."""

    role: PersonRole
    monitors: Patterns = ("*",)


class OidcSettings(EnvironmentSettings):
    oidc_issuer: str | None = Field(
        default=None, pattern=r"^(https://.+|http://(127\.0\.0\.1|localhost)([:/].*)?)$"
    )
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid email profile"
    oidc_name_claim: str = "email"
    oidc_groups_claim: str = "groups"
    oidc_groups: dict[str, Grant] = {}


class Provider:
    def __init__(self, settings: OidcSettings, redirect_url: str) -> None:
        """Raises `BadInput` if a setting is missing."""
        # Slow to import, and only a site with a provider needs it.
        from authlib.integrations.starlette_client import OAuth  # noqa: PLC0415

        if not (
            settings.oidc_issuer
            and settings.oidc_client_id
            and settings.oidc_client_secret
            and settings.oidc_groups
        ):
            raise BadInput(
                "DRIFTSEAL_OIDC_ISSUER needs DRIFTSEAL_OIDC_CLIENT_ID, _CLIENT_SECRET and _GROUPS "
                "beside it"
            )
        self._settings = settings
        self._redirect_url = redirect_url
        self._issuer = settings.oidc_issuer.rstrip("/")
        secret = settings.oidc_client_secret.get_secret_value()
        # Signs the cookie that holds a sign-in's state, and is the same in every replica.
        self.cookie_key = hmac.new(secret.encode(), b"driftseal sign-in", "sha256").hexdigest()
        self._client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=secret,
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": settings.oidc_scopes,
                "code_challenge_method": "S256",
                "timeout": 10,
            },
        )

    async def begin(self, request: Request) -> Response:
        """The redirect to the provider. Raises `Unavailable`."""
        try:
            redirect: Response = await self._client.authorize_redirect(request, self._redirect_url)
        except (httpx2.HTTPError, ValueError) as error:
            raise _no_answer(error) from None
        return redirect

    async def finish(self, request: Request) -> Principal:
        """Who came back from the provider. Raises `SignedOut`, `Forbidden` or `Unavailable`."""
        checks = {
            "iss": {"essential": True, "values": [self._issuer, f"{self._issuer}/"]},
            "aud": {"essential": True, "value": self._settings.oidc_client_id},
        }
        try:
            answer = await self._client.authorize_access_token(request, claims_options=checks)
            claims = dict(answer["userinfo"])
            if self._groups(claims) is None and not _has_too_many_groups(claims):
                stated = {name: value for name, value in claims.items() if value is not None}
                claims = await self._userinfo(answer, claims["sub"]) | stated
        except httpx2.HTTPError as error:
            raise _no_answer(error) from None
        except (AuthlibBaseError, JoseError, KeyError, ValueError) as error:
            raise SignedOut(f"the provider's answer was refused ({type(error).__name__})") from None
        return self._principal(claims)

    async def _userinfo(self, answer: dict[str, Any], subject: str) -> dict[str, Any]:
        """Some providers, such as Okta, give the groups only here."""
        if "userinfo_endpoint" not in await self._client.load_server_metadata():
            return {}
        claims = dict(await self._client.userinfo(token=answer))
        if claims.get("sub") != subject:
            raise SignedOut("the provider's userinfo is about another person")
        return claims

    def _groups(self, claims: dict[str, Any]) -> list[str] | None:
        """The claim may be nested, as Keycloak's realm_access.roles is. None if it is absent."""
        groups = part_of(claims, self._settings.oidc_groups_claim)
        if isinstance(groups, str):
            return [groups]
        return list(map(str, groups)) if isinstance(groups, list) else None

    def _principal(self, claims: dict[str, Any]) -> Principal:
        """The highest role among their groups, on the monitors for which they have that role."""
        grants = self._grants(claims)
        if not grants:
            raise Forbidden("you are in no group that has access")
        role = max((grant.role for grant in grants), key=get_args(PersonRole).index)
        patterns: list[str] = []
        for grant in grants:
            if grant.role == role:
                patterns += grant.monitors
        scope = Scope(tuple(dict.fromkeys(patterns)))
        return Principal(self._name(claims), role, scope)

    def _grants(self, claims: dict[str, Any]) -> list[Grant]:
        groups = self._groups(claims)
        if groups is None and _has_too_many_groups(claims):
            raise Forbidden(
                "you are in more groups than the provider lists (an overage): "
                "have it send only the groups assigned to this application, "
                "or use app roles with DRIFTSEAL_OIDC_GROUPS_CLAIM=roles"
            )
        if groups is None:
            raise Forbidden(
                f"the provider sent no claim {self._settings.oidc_groups_claim!r}, "
                f"only {', '.join(sorted(claims))}: "
                "see DRIFTSEAL_OIDC_GROUPS_CLAIM and DRIFTSEAL_OIDC_SCOPES"
            )
        names = set(groups)
        names.update(group.removeprefix("/") for group in groups)  # Keycloak writes them as paths
        return [grant for group, grant in self._settings.oidc_groups.items() if group in names]

    def _name(self, claims: dict[str, Any]) -> str:
        """The subject stands in for an unverified address, which could be anyone's."""
        claim = self._settings.oidc_name_claim
        is_unverified = claim == "email" and claims.get("email_verified") in (False, "false")
        if is_unverified or not claims.get(claim):
            return str(claims["sub"])
        return str(claims[claim])


def _has_too_many_groups(claims: dict[str, Any]) -> bool:
    """Entra ID then sends a pointer to Microsoft Graph in their place."""
    return "groups" in claims.get("_claim_names", ()) or bool(claims.get("hasgroups"))


def _no_answer(error: Exception) -> Unavailable:
    return Unavailable(f"the sign-in provider did not answer ({type(error).__name__})")
