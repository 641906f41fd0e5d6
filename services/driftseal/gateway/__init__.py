"""HTTP in, envelopes out, for callers that have no Kafka client or may not write to the topic."""
