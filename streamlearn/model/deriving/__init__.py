"""Runs a model's feature plugins, and adds their columns to blocks and to mappings."""

from streamlearn.model.deriving.block_table import BlockTable
from streamlearn.model.deriving.derivation import Derivation

__all__ = ["BlockTable", "Derivation"]
