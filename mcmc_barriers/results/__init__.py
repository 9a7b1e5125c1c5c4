"""What all results share: estimates, tables of text, and the file format."""
