"""Mean hitting times that are too long to simulate."""
