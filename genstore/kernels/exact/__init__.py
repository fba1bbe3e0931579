"""Exact matches of whole reads."""
