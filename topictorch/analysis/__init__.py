"""Statistics on the scores of documents."""
