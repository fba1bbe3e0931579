"""Models of real drives: fitting them to measurements, and holding them to others."""
