"""A validation's page, tables and text, and the page for its coders."""
