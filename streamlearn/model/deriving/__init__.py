"""Runs a model's feature plugins, and adds their columns to blocks and to mappings."""

from streamlearn.model.deriving.derivation import Derivation
from streamlearn.model.deriving.tables import BlockTable, HostTable, RowTable

__all__ = ["BlockTable", "Derivation", "HostTable", "RowTable"]
