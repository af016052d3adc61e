"""The summary of `run` and `evaluate`."""

from streamlearn.summaries.run.cautioning import cautions
from streamlearn.summaries.run.json_keys import as_json
from streamlearn.summaries.run.scores import lead, remarks, spans
from streamlearn.summaries.run.understanding import facts

__all__ = ["as_json", "cautions", "facts", "lead", "remarks", "spans"]
