"""Free-energy profiles of instances too large to enumerate."""
