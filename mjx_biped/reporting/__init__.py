"""Turns runs into one HTML page and PNG figures. `write_report` is the way in."""

from mjx_biped.reporting.build import write_report
from mjx_biped.reporting.page import Section, Table

__all__ = ["Section", "Table", "write_report"]
