"""The roles and kinds of a model's columns."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from streamlearn.errors import DataError, warn
from streamlearn.schema.dates import Dates
from streamlearn.schema.gaps import Gaps, gaps_of
from streamlearn.schema.judge import Judge, Kind, Notation, require_alike
from streamlearn.schema.numerals import BOOLEANS, Numbers
from streamlearn.schema.texts import Text

# What the target is called for a model that learnt from arrays or dictionaries.
DEFAULT_TARGET = "y"
# A bandit's columns. The first two may be given other names.
DEFAULT_ACTION, DEFAULT_PROPENSITY, OPEN_ACTIONS = "action", "propensity", "open_actions"
_KINDS: dict[str, Any] = {"numbers": Numbers, "dates": Dates, "text": Text}
_ROLES = ("target", "weight", "drop", "categorical", "identifiers", "numeric")
_STORED_AS_THEY_ARE = (*_ROLES, "missing", "time", "delay", "id", "wait", "otherwise", "series")
# A dictionary's keys may be endless. Past this many, each cell is judged by itself.
_MOST_KEYS = 1000
# Several words and no digit can be nothing but text, nor can more words than any date has. Judging
# takes longer than learning.
_PROSE = re.compile(r"(?s)\s*+(?:\S++\s++){11}\S.*|(?=\s*(?:\S+\s+){3}\S)\D*")


@dataclass
class Schema:
    """What each column means. It is saved with the model, and holds for all later input.

    Attributes
    ----------
    target, weight, drop, categorical, numeric
        The columns that were given those roles.
    time, id
        The columns that say when a row came, and which row a late label is for.
    series
        The columns that together say which series a row belongs to, if the rows are a panel.
    delay
        How long each target is held back: in seconds, or without a `time` in rows.
    wait, otherwise
        Under `id`: how long a row waits, in the units of `delay`, and the label that it then gets.
    action, propensity
        For a bandit, the columns of a log's action and of the chance that it had.
    is_simulated
        Whether a bandit's target is a label, of which it learns only whether it chose that.
    missing
        The spellings and codes that mean no value, or None for the usual ones.
    identifiers
        The columns that are read, but are no features: identifiers that a batch fit left out, the
        row numbers of a sorted file, or a dropped time.
    kinds
        Whether each column holds `Numbers`, `Dates` or `Text`, and how it writes them.
    conventions
        Whatever else a source wants to remember; see `Request`.
    """

    target: str | None = None
    weight: str | None = None
    drop: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    identifiers: list[Hashable] = field(default_factory=list)
    kinds: dict[Hashable, Kind] = field(default_factory=dict)
    conventions: dict[str, str] = field(default_factory=dict)
    numeric: list[str] = field(default_factory=list)
    missing: list[str] | None = None
    time: str | None = None
    delay: float | None = None
    id: str | None = None
    series: list[str] = field(default_factory=list)
    wait: float | None = None
    otherwise: str | None = None
    action: str | None = None
    propensity: str | None = None
    is_simulated: bool = False
    # While a model is young: for each key of its dictionaries, the text in each row so far.
    _samples: dict[Hashable, dict[int, str]] = field(default_factory=dict, repr=False)

    @property
    def gaps(self) -> Gaps:
        """The `Gaps` that apply `missing` to cells."""
        return gaps_of(None if self.missing is None else tuple(self.missing))

    @property
    def propensity_column(self) -> str:
        """The column of a log's propensities. Unless it was named, a log may lack it."""
        return self.propensity or DEFAULT_PROPENSITY

    @property
    def _choice_columns(self) -> list[str]:
        """The columns that tell a bandit of its actions."""
        return [OPEN_ACTIONS, *([self.action, self.propensity_column] if self.action else [])]

    @property
    def _is_bandit(self) -> bool:
        return bool(self.action or self.is_simulated)

    def _name_choices(
        self, action: str | None = None, propensity: str | None = None, simulates: bool = False
    ) -> None:
        """Set a bandit's columns apart from the features. What is not named stays as it was."""
        self.is_simulated = simulates or (self.is_simulated and not action)
        self.action = None if self.is_simulated else action or self.action or DEFAULT_ACTION
        self.propensity = None if self.is_simulated else propensity or self.propensity
        self.identifiers = list(dict.fromkeys([*self.identifiers, *self._choice_columns]))

    @property
    def _coded(self) -> list[str]:
        """The columns that are categories, even if they hold numbers."""
        return [*self.categorical, *self.series]

    def columns_of(self, *kinds: type) -> list[str]:
        """Give the names of the features that are of one of the `kinds`, such as `Text`."""
        found = (name for name, kind in self.kinds.items() if isinstance(kind, kinds))
        return [n for n in found if isinstance(n, str) and n not in (self.target, self.weight)]

    def _note(self, numeric: Iterable[Hashable], text: Iterable[Hashable]) -> None:
        """Record the columns that a model has learnt, which need not have been judged."""
        for name in numeric:
            if not isinstance(self.kinds.get(name), Numbers | Dates):
                self.kinds[name] = Numbers(unit=None)
        # A key that was found among the numbers is still read as one, as it was for its bookmarks.
        found = set(self.series).difference(self.categorical)
        self.kinds.update({name: Text() for name in text if name not in found})

    def _note_time(self, name: Hashable, kind: Dates | None) -> bool:
        """Record a column of dates or times from a dictionary or a frame. Say if it is new."""
        known = self.kinds.get(name)
        is_new = known == Numbers(unit=None) or (known is None and len(self.kinds) < _MOST_KEYS)
        if is_new and kind:
            self.kinds[name] = kind
        return is_new and kind is not None

    def _judge_cells(
        self, name: Hashable, cells: Sequence[str], is_numeric: bool, is_typed: bool
    ) -> Kind | None:
        """Judge the kind of some text from Python, or give None if it cannot be told yet.

        If the rows are `is_typed`, they hold real numbers too. Whole numbers were then left as text
        on purpose, and are codes.
        """
        if name in self._coded:
            return Text()
        is_numeric = is_numeric or name in self.numeric
        if is_typed and not is_numeric and all(cell.isdecimal() for cell in cells):
            return Text()
        if not is_numeric and self.missing is None and all(map(_PROSE.fullmatch, cells)):
            return Text(cells[0].strip())
        judge = Judge(Notation(), {}, numeric=[name] if is_numeric else (), gaps=self.gaps)
        try:
            return judge.kinds({name: cells}).get(name)
        except DataError as error:
            warn(f"{error} Until a value shows which, it counts as missing.")
            return None

    def _judge_cell(
        self, name: Hashable, text: str, young_row: int | None, is_numeric: bool, is_typed: bool
    ) -> Kind | None:
        """Judge a learnt dictionary's text, with that of earlier rows while the model is young."""
        cells = [text]
        if young_row is not None and (name in self._samples or not is_numeric):
            earlier = self._samples.setdefault(name, {})
            # A word that comes again cannot turn a column of text into numbers.
            is_repeat = text.isalpha() and text in earlier.values() and text.lower() not in BOOLEANS
            earlier[young_row] = text
            if is_repeat and isinstance(known := self.kinds.get(name), Text):
                return known
            cells, is_numeric = list(self._samples[name].values()), False
        kind = self._judge_cells(name, cells, is_numeric, is_typed)
        if kind and (name in self.kinds or len(self.kinds) < _MOST_KEYS):
            self.kinds[name] = kind
        return kind

    def _absorb(self, other: Schema) -> None:
        """Take in the columns of a model that is being merged with this one."""
        if other.series:
            if self.series and set(self.series) != set(other.series):
                raise DataError(
                    f"These models cannot be merged: the series of one go by {self.series}, and "
                    f"those of another by {other.series}. Learn them with the same --series."
                )
            self.series, self.time = self.series or list(other.series), self.time or other.time
        if other.id:
            joining = other.id, other.time, other.wait, other.otherwise
            if self.id and joining != (self.id, self.time, self.wait, self.otherwise):
                raise DataError(
                    "These models cannot be merged: they differ in --id, --time, --wait or "
                    "--otherwise."
                )
            self.id, self.wait, self.otherwise = other.id, other.wait, other.otherwise
            self.time = other.time or self.time
        self.target, self.weight = self.target or other.target, self.weight or other.weight
        self.drop = list(dict.fromkeys([*self.drop, *other.drop]))
        self.categorical = list(dict.fromkeys([*self.categorical, *other.categorical]))
        self.numeric = list(dict.fromkeys([*self.numeric, *other.numeric]))
        self.identifiers = list(dict.fromkeys([*self.identifiers, *other.identifiers]))
        self.series = self.series or list(other.series)
        self.missing = other.missing if self.missing is None else self.missing
        for name, kind in other.kinds.items():
            known = self.kinds.setdefault(name, kind)
            if not isinstance(known, Text) and not isinstance(kind, Text):
                require_alike(name, known, kind, "These models cannot be merged")
        self.conventions = other.conventions | self.conventions

    def _export(self) -> dict[str, Any]:
        kinds = [
            {"name": name, "kind": type(kind).__name__.lower()}
            | ({} if isinstance(kind, Text) else asdict(kind))
            for name, kind in self.kinds.items()
        ]
        return {
            **{name: _copied(getattr(self, name)) for name in _STORED_AS_THEY_ARE},
            "choices": [self.action, self.propensity, self.is_simulated],
            "kinds": kinds,
            "conventions": [list(item) for item in self.conventions.items()],
            "samples": [[name, list(map(list, s.items()))] for name, s in self._samples.items()],
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        for name in _STORED_AS_THEY_ARE:
            setattr(self, name, _copied(state[name]))
        self.conventions = dict(state["conventions"])
        self.action, self.propensity, self.is_simulated = state.get("choices", (None, None, False))
        self._samples = {name: dict(cells) for name, cells in state["samples"]}
        self.kinds = {}
        for saved in map(dict, state["kinds"]):
            name, kind = saved.pop("name"), _KINDS[saved.pop("kind")]
            self.kinds[name] = kind(**saved)


def _copied(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else value
