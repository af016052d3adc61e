"""The one loop that reads inputs, and the jobs that drive it. The command line starts here."""

from streamlearn.model import Term
from streamlearn.scoring import Ledger, Residuals, Scores
from streamlearn.scoring.names import METRIC_NAMES, worth_showing
from streamlearn.session.comparing import CompareOptions, compare_candidates
from streamlearn.session.default_loss import DefaultLosses
from streamlearn.session.evaluating import evaluate_file
from streamlearn.session.inspection import describe_file, merge_files
from streamlearn.session.interrupts import stopping_on_signals
from streamlearn.session.options import RunOptions, SavingOptions
from streamlearn.session.outcome import Outcome, multiplier
from streamlearn.session.paths import check_paths, files_in
from streamlearn.session.predicting import predict_rows
from streamlearn.session.ranking import Ranking
from streamlearn.session.reading import Reading
from streamlearn.session.session import Progress, Session
from streamlearn.session.time_phrases import time_facts, time_scale
from streamlearn.session.training import train
from streamlearn.store import replacing

__all__ = [
    "METRIC_NAMES",
    "CompareOptions",
    "DefaultLosses",
    "Ledger",
    "Outcome",
    "Progress",
    "Ranking",
    "Reading",
    "Residuals",
    "RunOptions",
    "SavingOptions",
    "Scores",
    "Session",
    "Term",
    "check_paths",
    "compare_candidates",
    "describe_file",
    "evaluate_file",
    "files_in",
    "merge_files",
    "multiplier",
    "predict_rows",
    "replacing",
    "stopping_on_signals",
    "time_facts",
    "time_scale",
    "train",
    "worth_showing",
]
