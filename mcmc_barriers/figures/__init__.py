"""All plotting. It is imported on first use, and reads results without importing their classes."""
