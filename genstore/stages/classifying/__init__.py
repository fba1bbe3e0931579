"""The GPU classifier's database, back ends and stages."""
