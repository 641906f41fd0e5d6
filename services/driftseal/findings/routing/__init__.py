"""From the outbox to destinations: rules say where each event goes, and one courier a destination takes it there."""
