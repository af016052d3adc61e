"""What `streamlearn predict` does."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamlearn import Block, DataError, Request, UsageError
from streamlearn.features import records_in
from streamlearn.inputs import open_inputs
from streamlearn.model import Model, Terms, learner_of
from streamlearn.model.exact import FixedModel
from streamlearn.registry import installed_registry
from streamlearn.scoring import Answers, Ledger
from streamlearn.store import ModelFile
from streamlearn_cli.answers import answer_columns, answer_names, csv_header, csv_text
from streamlearn_cli.display.progress import progress_bar
from streamlearn_cli.display.text import some_of
from streamlearn_cli.messages import warn
from streamlearn_cli.outputs import Output, Rejects
from streamlearn_cli.paths import check_paths
from streamlearn_cli.reading import DataOptions, column_names, peeked
from streamlearn_cli.screening import screened

_LIST_WIDTH = 60
_ROWS_EXAMINED = 100
_UNNAMED = re.compile(r"column\d+")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(DataOptions):
    model: str
    keep: tuple[str, ...]
    strict: bool
    rejects: str | None

    def unlabelled_request(self) -> Request:
        request, earlier = self.request(), self.earlier
        unused = [name for name in (earlier.target, earlier.weight) if name]
        return replace(
            request,
            labelled=False,
            target=None,
            weight=None,
            drop=[*request.drop, *unused],
            optional=[*request.optional, *unused],
            carry=column_names(self.keep),
        )


def predict_rows(options: PredictOptions) -> None:
    registry = installed_registry()
    outputs = {"predictions on standard output": "-", "--rejects": options.rejects}
    check_paths([options.model, *options.paths], outputs)
    file = ModelFile(options.model)
    options = options.like(file)
    request = options.unlabelled_request()
    _, streams = peeked(open_inputs(registry, options.paths, options.spec, request))
    fit = file.fit()
    model: Model | None = None if fit else file.model(file.settings(registry))
    predictor = FixedModel(*fit) if fit else learner_of(model)  # type: ignore[arg-type]
    if clash := set(request.carry) & set(answer_names(model)):
        raise UsageError(f"--keep {clash.pop()} would give the output two columns of that name.")

    ledger, header = Ledger(options.strict), csv_header([*request.carry, *answer_names(model)])
    with contextlib.ExitStack() as stack:
        output, rejects = Output(stack, "-"), Rejects(stack, options.rejects)
        advance = stack.enter_context(progress_bar(sys.stderr.isatty() and not sys.stdout.isatty()))
        for number, stream in enumerate(streams):
            first, blocks = peeked(stream.blocks)
            _check_columns(first, file.terms[0], file.reading.target)
            output.write("" if number else header)
            rejects.begin(stream)
            for whole in blocks:
                with screened(whole, ledger, rejects) as usable:
                    block = replace(usable, target=np.full(len(usable), np.nan))
                    answers = Answers.of(block, predictor.run_block(block), np.empty(0))
                    kept = {name: block.carried[name] for name in request.carry}
                    output.write(csv_text({**kept, **answer_columns(model, answers.predictions)}))
                advance(options.share_done(stream, number, ledger.rows_read), ledger.rows_read)
    ledger.check_usable(None)


def _check_columns(block: Block | None, terms: Terms, target: str | None) -> None:
    """A table that lacks the model's columns would be answered silently, and badly."""
    if block is None:
        return
    if block.sparse is not None or block.records is not None:
        keys = {key for x in records_in(block[:_ROWS_EXAMINED]) for key in x}
        known = {*terms.columns, *terms.names.levels}
        is_known = (key in known or terms.names.known_number(key) for key in keys)
        if keys and not any(is_known) and not terms.names.is_hashing:
            warn(f"{block.origin} starts with none of the model's features, so it gets a constant.")
        return
    present: Sequence[Hashable] = [*block.names, *block.categories]
    learnt = list(dict.fromkeys([*terms.columns, *terms.names.levels]))
    absent = [name for name in learnt if name not in present]
    listed = some_of([repr(name) for name in absent], _LIST_WIDTH)
    if absent and absent == learnt and not any(map(terms.names.known_number, present)):
        found = some_of([repr(name) for name in present], _LIST_WIDTH) or "none"
        raise DataError(
            f"{block.origin} has none of the model's columns ({listed}); it has {found}. Columns "
            "are matched by name: check the header, and --format."
        )
    if target and _UNNAMED.fullmatch(target) and any(_UNNAMED.fullmatch(str(n)) for n in absent):
        raise DataError(
            f"{block.origin} has no header and fewer columns than the model learnt from, so they "
            f"cannot be matched. Keep the target's column, {target}, even if it is empty."
        )
    if absent:
        warn(f"{block.origin} lacks {listed}, which will count as missing.")
