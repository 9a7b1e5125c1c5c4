"""Energy functions on a space, each with the ways in which chains can run on it."""
