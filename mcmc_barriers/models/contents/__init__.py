"""Checking users' arrays and tables, and making them plain. Nothing here knows any model."""
