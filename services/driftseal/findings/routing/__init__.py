"""From the outbox to destinations: rules say where each event goes, and workers deliver it."""
