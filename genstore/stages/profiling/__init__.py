"""MetaStore's database, hardware and stages."""
