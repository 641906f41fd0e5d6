"""The work of `keys keep`: each monitor's evidence against the database, and lists of what holds."""

from collections import defaultdict
from contextlib import closing, suppress

from driftseal.audit import AuditReport
from driftseal.audit.database_crosscheck import witness
from driftseal.audit.revocation_review import Survey
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.evaluator import Evaluation
from driftseal.evaluator.evaluation import FAILED
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, Signed, Trust
from driftseal.infra.evidence.allowlist import OPERATORS, Kept, list_of
from driftseal.infra.evidence.documents import Manifest
from driftseal.infra.evidence.keys import find_key, keep_documents
from driftseal.infra.evidence.signing import UNWRITABLE, payload_of


def keep(
    settings: Settings, prefixes: tuple[str, ...], with_prunings: bool, dry_run: bool
) -> Survey:
    strict = Archive.open(settings)
    chosen = [find_key(strict.trust, prefix) for prefix in prefixes]
    for entry in chosen:
        if not entry.get("revoked"):  # until then its thief can add to the database
            raise BadInput(
                f"the key {entry['keyid'][:12]} is not revoked: run `driftseal keys revoke` first"
            )
    entries = [
        entry | {"revoked": None} if entry in chosen else entry for entry in strict.trust.entries
    ]
    lenient = Archive(strict.store, Trust(entries))
    evaluation = Evaluation(lenient)

    def replayed(manifest: Signed[Manifest]) -> str | None:
        # Whoever can hide a window's rows can foretell its ERROR, so that vouches for nothing.
        if (verdict := evaluation.verdict(manifest)).results[0].method != FAILED:
            with suppress(*UNWRITABLE):
                return sha256(payload_of(verdict))
        return None

    survey, kept = Survey(lenient, strict.trust, replayed, with_prunings), Kept(strict.store)
    digests, lists = defaultdict[str, list[str]](list), {}

    def write(name: str) -> None:
        if (found := digests.pop(name, None)) and not dry_run:
            lists[name] = kept.write_list(found)

    with closing(Database.open(settings)) as database:
        for monitor in lenient.monitors():
            with database.reading() as connection:
                scope = witness(connection, monitor, lenient.trust, AuditReport())
            for signed in survey.vouched_for(scope):
                digests[list_of(signed.document)].append(signed.digest)
            write(monitor)
    write(OPERATORS)
    if lists:
        keep_documents(settings, [entry["keyid"] for entry in chosen], kept.write_index(lists))
    return survey
