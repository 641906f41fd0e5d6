"""librdkafka's errors and log lines, as Driftseal's."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from driftseal.contracts.errors import BadInput, Unavailable

log = logging.getLogger(__package__)

ANSWER_SECONDS = 15
DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
NOT_LET_IN = (KafkaError._AUTHENTICATION, KafkaError._SSL)


class _OncePerMinute(logging.Filter):
    """During an outage librdkafka reports each attempt to connect, many times a second."""

    _last = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.getMessage().startswith("FAIL"):
            return True
        if record.created - self._last < 60:
            return False
        self._last = record.created
        return True


log.addFilter(_OncePerMinute())


@contextmanager
def translating_errors() -> Iterator[None]:
    """Raises Kafka's errors as `Unavailable`, or as `BadInput` for a wrong option."""
    try:
        yield
    except (KafkaException, SystemError) as error:
        # After a fatal error the client still runs its callbacks, and each of them wraps that
        # error in a SystemError.
        origin: BaseException | None = error
        while isinstance(origin, SystemError):
            origin = origin.__cause__
        if not isinstance(origin, KafkaException):
            raise
        cause = origin.args[0]
        if not isinstance(cause, KafkaError):
            raise Unavailable(f"Kafka: {cause}") from error
        if cause.code() == KafkaError._INVALID_ARG:
            raise BadInput(f"DRIFTSEAL_KAFKA_OPTIONS: {cause.str()}") from None
        raise Unavailable(f"Kafka: {cause.str()} ({cause.name()})") from error
