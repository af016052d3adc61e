"""`streamlearn run`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.help_page import GroupedCommand
from streamlearn_cli.messages import reporting
from streamlearn_cli.options import DEFAULT_LOSS, option
from streamlearn_cli.theory.options import take_theory, theory_options


@click.command(cls=GroupedCommand)
@option(
    "--loss",
    default=DEFAULT_LOSS,
    metavar="SPEC",
    help="Such as pinball:0.9. A file of labels gets logistic.",
)
@shared.mirror_option
@option(
    "--step",
    default="auto",
    metavar="auto|theory|NUMBER",
    help="The learning rate. auto needs no tuning; the others give textbook mirror descent.",
)
@shared.model_options
@shared.data_options
@shared.order_options
@shared.log_options
@option(
    "--simulate-bandit", is_flag=True, help="Choose a label, and learn only whether it was right."
)
@shared.json_option
@option("--predictions", metavar="FILE", help="Write each row's prediction as CSV; - is stdout.")
@shared.keep_option
@shared.report_option
@shared.save_option
@option("--resume", metavar="FILE", help="Go on from this model, after the rows it has read.")
@option(
    "--checkpoint-every",
    type=click.IntRange(min=1),
    metavar="ROWS",
    help="Also --save after every so many rows.",
)
@option(
    "--snapshots",
    type=click.IntRange(min=0),
    metavar="N",
    help="Keep N earlier versions beside the model, for `restore`. The model remembers this.",
)
@shared.fault_options
@option(
    "--second-moment",
    type=click.FloatRange(min=0),
    metavar="V",
    help="A known bound on the mean squared loss, which makes the risk interval rigorous.",
)
@option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Learn N parts (shards) of DATA at once, and merge the models.",
)
@option("--scheduler", metavar="ADDRESS", help="Learn the shards on this Dask cluster.")
@theory_options
def run(**options: Any) -> None:
    """Learn from DATA in one pass, predicting each row before learning it.

    DATA is one or more files or patterns, compressed or not, or - for standard input. Without
    DATA, rows come from --source. `streamlearn plugins` lists what a SPEC can name.
    """
    with reporting():
        from streamlearn.serving.live import recover
        from streamlearn.session import Outcome, RunOptions, stopping_on_signals, train
        from streamlearn_cli.display.progress import progress_bar
        from streamlearn_cli.results import show

        as_json, given = options.pop("as_json"), shared.given_options()
        chosen = RunOptions(
            reading=shared.take_reading(options),
            settings=shared.take_settings(options, "loss", "mirror", "step"),
            theory=take_theory(options),
            default_losses=shared.default_losses(),
            given=given,
            **options,
        )
        ending: tuple[Outcome | None, BaseException | None]
        with stopping_on_signals():
            with progress_bar(writes_to_stdout=chosen.predictions == "-") as progress:
                if chosen.scheduler or (chosen.workers or 1) > 1:
                    from streamlearn.sharding import train_shards

                    ending = train_shards(chosen, progress), None
                else:
                    ending = train(chosen, recover, progress)
            outcome, error = ending
            if outcome:
                show(outcome, "run", chosen, as_json)
        if error:
            raise error
