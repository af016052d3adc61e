"""The built-in sources."""

from streamlearn_plugins.sources.delimited import csv
from streamlearn_plugins.sources.river_sets import river
from streamlearn_plugins.sources.synthetic import iid, markov

__all__ = ["csv", "iid", "markov", "river"]
