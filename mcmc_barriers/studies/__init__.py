"""Studies that join theory and measurement, and the loading of saved results."""
