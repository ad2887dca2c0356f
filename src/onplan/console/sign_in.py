"""Signs people in to the console, and says who is viewing.

A browser sends a host's cookies to every port, so a page that an agent serves on localhost gets the cookie too. The
cookie therefore only opens pages. An action also needs the proof: a secret that is handed out once, at sign-in, and
that the page keeps in its origin's storage.

Only the server can remove that cookie. So the page sets a second one, its companion, with a random name, and the first
counts only beside it. By removing the companion, a page signs out even while the server is down.
"""

import hmac
import secrets
import time
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated

import msgspec
from cryptography.fernet import InvalidToken

from onplan.console.single_sign_on import ATTEMPT_SECONDS
from onplan.core.call import Caller
from onplan.core.holds import Approver, Hold
from onplan.core.jsonvalue import digest
from onplan.core.text.visible import visible
from onplan.mediator.state.installation import Installation
from onplan.server.rejected import Rejected
from onplan.server.web.request import HttpRequest
from onplan.store import Transaction
from onplan.store.tables.api_keys import hash_of
from onplan.store.tables.runs import Run

LINK_SECONDS = 600
SESSION_SECONDS = 12 * 3600
PROOF_HEADER = "onplan-proof"
VIEWER_HEADER = "onplan-viewer"
# Once encrypted, this many bytes still fit the 4,096 of a cookie.
_MAX_VIEWER_BYTES = 2800

Companion = Annotated[str, msgspec.Meta(pattern=r"^onplan-[0-9a-f]{32}$")]


class _Link(msgspec.Struct, tag="link"):
    id: str
    approver: Approver


class Viewer(msgspec.Struct, frozen=True, tag="viewer"):
    """A signed-in person. The cookie holds this, encrypted."""

    id: str
    """The hash of the proof."""
    approver: Approver
    is_admin: bool
    tenant: str | None = None
    key_hash: str | None = None
    terms: str | None = None
    """For single sign-on, the digest of the settings under which they signed in."""
    companion: str | None = None
    """The name of the cookie that must come with this one."""

    @property
    def name(self) -> str:
        return self.approver.name

    @property
    def identity(self) -> str:
        """A digest of the name, groups, role and tenant. It stays the same when the person signs in again."""
        return digest([self.name, list(self.approver.groups), self.is_admin, self.tenant])[:32]

    @property
    def manages_servers(self) -> bool:
        """Servers are shared by all tenants."""
        return self.is_admin and self.tenant is None

    def sees(self, tenant: str | None) -> bool:
        return self.tenant in (None, tenant)

    def hold(self, tx: Transaction, hold_id: str, now: float) -> Hold:
        if (hold := tx.holds.get(hold_id, now)) is None or not self.sees(hold.tenant):
            raise not_found("hold")
        return hold

    def run(self, tx: Transaction, run_id: str) -> Run:
        if (run := tx.runs.get(run_id)) is None or not self.sees(run.owner.tenant):
            raise not_found("run")
        return run


def not_found(what: str) -> Rejected:
    """Also the answer for something of another tenant, so that its existence does not show."""
    return Rejected(404, f"There is no such {what}. Check the link, and that this is the installation that sent it.")


def one_time_link(installation: Installation, base_url: str, approver: Approver) -> str:
    """A link that signs in once. Its token is in the fragment, which no proxy logs and no link preview uses up."""
    return f"{base_url}/sign-in#{_sealed(installation, _Link(secrets.token_hex(16), approver))}"


def sign_in(installation: Installation, tx: Transaction, *, key: str | None, link: str | None) -> tuple[Viewer, str]:
    """Returns the viewer and their proof."""
    proof = secrets.token_urlsafe(32)
    viewer = _by_link(installation, tx, link, proof) if link else _by_key(tx, key or "", proof)
    installation.record(tx, "sign_in", by=viewer.name, tenant=viewer.tenant, event="link" if link else "key")
    return viewer, proof


def sign_in_person(
    installation: Installation, tx: Transaction, person: Caller, aliases: tuple[str, ...], attempt: str
) -> tuple[Viewer, str]:
    """As `sign_in`, for a person whom the issuer has authenticated."""
    settings, proof, now = installation.config.settings.auth.oidc, secrets.token_urlsafe(32), time.time()
    if settings is None or not tx.used_tickets.claim(attempt, now + ATTEMPT_SECONDS, now):
        raise Rejected(401, "That sign-in is used already. Sign in again.")
    is_admin = not set(person.groups).isdisjoint(settings.admins)
    for groups in (person.groups, _named_by_rules(installation, person.groups)):
        approver = Approver(person.user or person.agent, groups, aliases=aliases)
        viewer = Viewer(hash_of(proof), approver, is_admin, person.tenant, terms=_settings_digest(installation))
        if len(msgspec.json.encode(viewer)) <= _MAX_VIEWER_BYTES:
            installation.record(tx, "sign_in", by=viewer.name, tenant=viewer.tenant, event="oidc")
            return viewer, proof
    raise Rejected(403, "You are in more groups than a cookie can hold. Have the issuer send fewer.")


def sign_out(tx: Transaction, viewer: Viewer) -> None:
    now = time.time()
    tx.used_tickets.claim(viewer.id, now + SESSION_SECONDS, now)


def viewer_of(installation: Installation, request: HttpRequest) -> Viewer | None:
    # Not http.cookies: it gives up on the whole header if another program on this host has set an odd cookie.
    cookies = [cookie.strip().partition("=") for cookie in request.headers.get("cookie", "").split(";")]
    for name, _, value in cookies:
        if name == _cookie_name(installation) and isinstance(
            viewer := _unsealed(installation, value, SESSION_SECONDS), Viewer
        ):
            if viewer.companion and all(other != viewer.companion for other, _, _ in cookies):
                return None
            if viewer.terms and not _fits_current_settings(installation, viewer, value):
                return None
            return viewer if installation.store.peek(lambda tx: _is_still_valid(tx, viewer)) else None
    return None


def require_proof(viewer: Viewer, request: HttpRequest) -> None:
    if not hmac.compare_digest(hash_of(request.headers.get(PROOF_HEADER, "")), viewer.id):
        raise Rejected(403, "This request is not from the page that signed in. Sign out, and sign in again.")


def require_same_viewer(viewer: Viewer, request: HttpRequest) -> None:
    """Refuses a page that shows someone other than the cookie's viewer. All tabs share one cookie."""
    if request.headers.get(VIEWER_HEADER, viewer.identity) != viewer.identity:
        name = visible(viewer.name)
        raise Rejected(409, f"Nothing was done: this browser has since signed in as {name}. Reload the page.")


def cookie(installation: Installation, request: HttpRequest, viewer: Viewer | None) -> dict[str, str]:
    """The header that sets the cookie, or removes it if there is no viewer.

    With no `Path`, a browser takes the folder of the address that it asked: the console's root, under any prefix.
    """
    value, seconds = (_sealed(installation, viewer), SESSION_SECONDS) if viewer else ("", 0)
    secure = "; Secure" if request.headers.get("origin", "").startswith("https:") else ""
    return {"set-cookie": f"{_cookie_name(installation)}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"}


def _by_link(installation: Installation, tx: Transaction, token: str, proof: str) -> Viewer:
    link, now = _unsealed(installation, token, LINK_SECONDS), time.time()
    if not isinstance(link, _Link) or not tx.used_tickets.claim(link.id, now + LINK_SECONDS, now):
        raise Rejected(401, "That link is used, expired or for another installation. Run the command again.")
    return Viewer(hash_of(proof), link.approver, is_admin=True)


def _by_key(tx: Transaction, secret: str, proof: str) -> Viewer:
    key_hash = hash_of(secret.strip())
    key = tx.api_keys.find(key_hash)
    if key is None:
        raise Rejected(401, "That key is unknown or revoked. Make one with `onplan keys create NAME --role approver`.")
    if key.role == "agent":
        raise Rejected(403, "That is an agent's key, which opens nothing here. Use an approver's or an admin's.")
    if key.on_behalf:  # or its answers would pass for direct ones
        raise Rejected(403, "That key is a service's, and answers only on behalf of others. Use a key of your own.")
    return Viewer(hash_of(proof), key.approver, key.role == "admin", key.caller.tenant, key_hash)


def _is_still_valid(tx: Transaction, viewer: Viewer) -> bool:
    is_signed_out = tx.used_tickets.is_claimed(viewer.id)
    return not is_signed_out and (not viewer.key_hash or bool(tx.api_keys.find(viewer.key_hash)))


def _fits_current_settings(installation: Installation, viewer: Viewer, sealed: str) -> bool:
    settings = installation.config.settings.auth.oidc
    return (
        settings is not None
        and viewer.terms == _settings_digest(installation)
        and bool(_unsealed(installation, sealed, settings.sign_in_ttl))
    )


def _settings_digest(installation: Installation) -> str:
    """The client secret is left out, so that a new one signs nobody out."""
    settings = msgspec.json.decode(msgspec.json.encode(installation.config.settings.auth.oidc))
    return digest({**settings, "client_secret": None})[:32]


def _named_by_rules(installation: Installation, groups: tuple[str, ...]) -> tuple[str, ...]:
    globs = [glob for rule in installation.config.policy.rules if rule.requirement for glob in rule.requirement.groups]
    return tuple(group for group in groups if any(fnmatchcase(group, glob) for glob in globs))


def _cookie_name(installation: Installation) -> str:
    return installation.keys.log.origin.replace("/", "-")


def _sealed(installation: Installation, value: _Link | Viewer) -> str:
    return installation.keys.sign_ins.encrypt(msgspec.json.encode(value)).decode()


def _unsealed(installation: Installation, token: str, seconds: int) -> object:
    with suppress(InvalidToken, ValueError):
        issued = installation.keys.sign_ins.extract_timestamp(token)
        if not installation.store.peek(lambda tx: tx.metadata.predates_restore(issued, time.time())):
            return msgspec.json.decode(installation.keys.sign_ins.decrypt(token, seconds), type=_Link | Viewer)
    return None
