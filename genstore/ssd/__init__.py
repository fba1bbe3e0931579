"""The drive as SimPy processes, for your own environment too. It knows no genomics."""

from genstore.ssd.config import SsdConfig
from genstore.ssd.drive import Drive

__all__ = ["Drive", "SsdConfig"]
