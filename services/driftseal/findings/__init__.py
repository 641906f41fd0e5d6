"""From signed results to cases in the database, and from their events to destinations."""
