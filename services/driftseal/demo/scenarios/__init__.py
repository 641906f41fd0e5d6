"""The demo's scenarios. Each publishes one monitor's policy, and sends its traffic."""

from driftseal.demo.scenarios import assistant, checkout, deliveries, search

SCENARIOS = {
    "assistant": assistant.run,
    "checkout": checkout.run,
    "deliveries": deliveries.run,
    "search": search.run,
}
