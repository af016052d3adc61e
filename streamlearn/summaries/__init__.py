"""The wording of results: what each command says of what it found, as text and as JSON."""

from streamlearn.summaries.inspection import describe_file, describe_model
from streamlearn.summaries.metric_names import METRIC_NAMES, worth_showing
from streamlearn.summaries.time_phrases import time_facts, time_scale
from streamlearn.summaries.weights import folded, largest_weights, multiplier, term_title

__all__ = [
    "METRIC_NAMES",
    "describe_file",
    "describe_model",
    "folded",
    "largest_weights",
    "multiplier",
    "term_title",
    "time_facts",
    "time_scale",
    "worth_showing",
]
