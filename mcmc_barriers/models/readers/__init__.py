"""Reading users' own data from files."""
