"""The inner loops of INSIDER's applications."""
