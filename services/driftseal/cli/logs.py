"""How services log."""

import logging


def start_logging(level: int = logging.INFO) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(threadName)s: %(message)s")
    logging.getLogger("driftseal").setLevel(level)
