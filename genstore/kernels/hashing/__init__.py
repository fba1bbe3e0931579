"""Minhash sketches, their hash tables, and the calls that they lead to."""
