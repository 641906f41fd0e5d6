"""Services as running processes: wiring, the supervisor, logs, probes and diagnosis."""
