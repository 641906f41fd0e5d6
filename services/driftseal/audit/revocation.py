"""The work of `keys keep`: an allowlist of the sound documents that revoked keys signed."""

from collections.abc import Sequence
from contextlib import closing

from driftseal.audit.database_crosscheck import crosschecked_span
from driftseal.audit.revocation_review import RevocationReview
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, Trust
from driftseal.infra.evidence.allowlist import POLICY_KEY_LIST, Allowlists, list_of
from driftseal.infra.evidence.keys import add_allowlist, find_key


def allowlist_documents(
    settings: Settings, key_prefixes: Sequence[str], with_prunings: bool, dry_run: bool
) -> RevocationReview:
    """Trusts again what these keys signed and other evidence confirms. Returns the counts.

    Raises `BadInput` unless each prefix names one revoked key.
    """
    current = Archive.open(settings)
    keyids = [_revoked_keyid(current.trust, prefix) for prefix in key_prefixes]
    archive = Archive(current.store, _as_if_not_revoked(current.trust, keyids))
    review = RevocationReview(archive, current.trust, with_prunings)

    allowlist = Allowlists(current.store)
    lists = {}  # the digest of each written list, by its name
    signed_by_operator = []
    with closing(Database.open(settings)) as database:
        for monitor in archive.monitors():
            with database.reading() as connection:
                span = crosschecked_span(connection, monitor)
            own = []
            for signed in review.confirmed_documents(span):
                if list_of(signed.document) == POLICY_KEY_LIST:
                    signed_by_operator.append(signed.digest)
                else:
                    own.append(signed.digest)
            if own and not dry_run:
                lists[monitor] = allowlist.write_list(own)
    if signed_by_operator and not dry_run:
        lists[POLICY_KEY_LIST] = allowlist.write_list(signed_by_operator)
    if lists:
        add_allowlist(settings, keyids, allowlist.write_index(lists))
    return review


def _revoked_keyid(trust: Trust, prefix: str) -> str:
    entry = find_key(trust, prefix)
    keyid: str = entry["keyid"]
    if not entry.get("revoked"):  # until then its thief can add to the database
        raise BadInput(f"the key {keyid[:12]} is not revoked: run `driftseal keys revoke` first")
    return keyid


def _as_if_not_revoked(trust: Trust, keyids: list[str]) -> Trust:
    entries = [dict(entry) for entry in trust.entries]
    for entry in entries:
        if entry["keyid"] in keyids:
            entry["revoked"] = None
    return Trust(entries)
