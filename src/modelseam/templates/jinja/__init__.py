"""Jinja templates with logic in them. Only a contract that has one imports this folder, and with it Jinja."""
