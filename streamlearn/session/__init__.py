"""The one loop that reads inputs, and the jobs that drive it. The command line starts here."""

from streamlearn.model import Coefficient
from streamlearn.model.vetting.unfamiliar import UnknownLabelsError
from streamlearn.scoring import Ledger, Residuals, Scores
from streamlearn.scoring.reward_scores import RewardScores
from streamlearn.session.comparing import CompareOptions, compare_candidates
from streamlearn.session.default_loss import DefaultLosses
from streamlearn.session.evaluating import evaluate_file
from streamlearn.session.exporting import export_file
from streamlearn.session.forecasts.backtesting import BacktestOptions, run_backtest
from streamlearn.session.forecasts.forecasting import forecast_rows
from streamlearn.session.forecasts.result import Backtest
from streamlearn.session.interrupts import stopping_on_signals
from streamlearn.session.merging import merge_files
from streamlearn.session.options import RunOptions, SavingOptions
from streamlearn.session.outcome import Outcome
from streamlearn.session.path_checks import check_paths, files_in
from streamlearn.session.predicting import predict_rows
from streamlearn.session.ranking import Ranking
from streamlearn.session.reading import Reading
from streamlearn.session.session import Progress, Session
from streamlearn.session.tracing import Trace, date_zones
from streamlearn.session.training import train
from streamlearn.store import replacing

__all__ = [
    "Backtest",
    "BacktestOptions",
    "Coefficient",
    "CompareOptions",
    "DefaultLosses",
    "Ledger",
    "Outcome",
    "Progress",
    "Ranking",
    "Reading",
    "Residuals",
    "RewardScores",
    "RunOptions",
    "SavingOptions",
    "Scores",
    "Session",
    "Trace",
    "UnknownLabelsError",
    "check_paths",
    "compare_candidates",
    "date_zones",
    "evaluate_file",
    "export_file",
    "files_in",
    "forecast_rows",
    "merge_files",
    "predict_rows",
    "replacing",
    "run_backtest",
    "stopping_on_signals",
    "train",
]
