"""From signed results to people: intake, storage, triage, routing, and the API and web app behind access control."""
