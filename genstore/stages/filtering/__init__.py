"""GenStore's two filters and the host's mapper: their indexes, hardware and stages."""
