"""What the services stand on: the log, the evidence store, the database and access control."""
