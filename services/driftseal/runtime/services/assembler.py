"""Builds the assembler, and the watch for an `envelopes` topic that was made anew."""

from driftseal.assembler import Assembler
from driftseal.assembler.topic_reset import TopicResetWatch
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.evidence.store import open_store
from driftseal.runtime.wiring import signing_as


def assembler(settings: Settings) -> Assembler:
    return Assembler(*signing_as("assembler", settings))


def topic_reset_watch(settings: Settings) -> TopicResetWatch:
    return TopicResetWatch(broker.connect(settings), open_store(settings))
