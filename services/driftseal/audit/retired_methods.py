"""Methods that this release no longer has, each with the last release that replays it."""

RETIRED_METHODS = {
    "coverage/1": "0.1.0",
    "input/1": "0.1.0",
    "output/1": "0.1.0",
    "topk/1": "0.1.0",
    "embedding/1": "0.1.0",
    "ood/1": "0.1.0",
    "ood/2": "0.1.0",
}
