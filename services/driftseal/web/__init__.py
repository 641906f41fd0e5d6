"""The REST API and the investigator's pages, behind one guard."""
