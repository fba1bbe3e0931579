"""Long k-mers in sorted streams."""
