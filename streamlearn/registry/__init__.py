"""Finds plugins, and builds what a spec names."""

from streamlearn.registry.discovery import KINDS, Failure, Offer, Registry, installed_registry

__all__ = ["KINDS", "Failure", "Offer", "Registry", "installed_registry"]
