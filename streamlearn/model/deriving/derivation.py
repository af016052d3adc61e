"""Calls a model's feature plugins, and keeps their states."""

from __future__ import annotations

import copy
import itertools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories, Deriver, Removed
from streamlearn.errors import PluginError, StreamlearnError, UsageError, warn
from streamlearn.features.reading import RowReader
from streamlearn.inputs.blocks import has_target
from streamlearn.model.deriving.block_table import BlockTable
from streamlearn.model.deriving.columns import add_cells, as_column, fits, only_item, with_columns
from streamlearn.model.deriving.row_table import RowTable
from streamlearn.model.deriving.zones import LearntZones
from streamlearn.schema import Dates
from streamlearn.schema.values import TIMES, require_mapping

_ROWS_BEFORE_SHORTCUTS = 32
_MOST_COLUMNS_WATCHED = 1000
# Only `update` can end a probation, and a shortcut does not call it.
_ROWS_BETWEEN_REVIEWS = 1024
_NO_ZONES = LearntZones()
_NO_ROW: tuple[tuple[Any, ...], Any] = (), None


@dataclass
class _Plugin:
    """A deriver, with its state and the names of the columns that it has added."""

    deriver: Deriver
    title: str
    state: dict[str, Any] = field(default_factory=dict)
    columns: dict[Hashable, None] = field(default_factory=dict)

    def call(self, function: Callable[..., Any], *given: Any) -> Any:
        """Call one of its functions, with its state last."""
        try:
            return function(*given, self.state)
        except StreamlearnError:
            raise
        except Exception as error:
            raise PluginError(
                f"The feature plugin {self.title} failed: {type(error).__name__}: {error}"
            ) from error

    @np.errstate(all="ignore")
    def derive(self, table: BlockTable) -> Mapping[Hashable, Any]:
        """Give its columns for a table."""
        table.shows_target = self.deriver.needs_order
        found = self.call(self.deriver.derive, table)
        while table.unknown:
            self._report(table.unknown.pop(), table)
        rows = itertools.repeat(len(table))
        if not (isinstance(found, Mapping) and all(map(fits, found.values(), rows))):
            raise PluginError(
                f"The feature plugin {self.title} must give, under each name, an item for each row."
            )
        return found

    @np.errstate(all="ignore")
    def update(self, table: BlockTable) -> None:
        """Have it take in the rows of a table."""
        if self.deriver.update:
            table.shows_target = True
            self.call(self.deriver.update, table)

    def _report(self, unknown: Hashable, table: BlockTable) -> None:
        """Name a column that a first table lacks. One mapping may lack a key by chance."""
        known = [*map(str, table.block.feature_names()), str(table.target)]
        error = f"--derive {self.title}: {UsageError.unknown('column', str(unknown), known)}"
        if len(table) > 1:
            raise UsageError(error)
        warn(f"{error} Until it comes, it counts as missing.")


class Derivation:
    """A model's feature plugins. Each sees the rows as they came, and not what another added."""

    def __init__(self, derivers: Sequence[Deriver], titles: Sequence[str]):
        self._plugins = list(itertools.starmap(_Plugin, zip(derivers, titles, strict=True)))
        self._seen = 0
        # The columns that come from earlier rows. Learners hold this very set.
        self.lags: set[Hashable] = set()
        # The input's own columns of text that were taken out, as for their words.
        self.replaced: list[Hashable] = []
        self._zones: dict[Hashable, LearntZones] = {}
        # The keys and the values that `apply_to_row` last took, and what it gave.
        self._last_row = _NO_ROW
        # Whether some plugin watches for columns of text or dates, and those that it was shown.
        self._is_watching = any(deriver.is_undecided for deriver in derivers)
        self._shown: set[Hashable] = set()
        self._wake()

    @property
    def is_awake(self) -> bool:
        """Whether any plugin is still called."""
        return bool(self._awake)

    @property
    def needs_order(self) -> bool:
        """Whether any plugin looks at earlier rows."""
        return any(plugin.deriver.needs_order for plugin in self._plugins)

    @property
    def reveals(self) -> bool:
        """Whether any plugin takes in the labels that come under `--id`."""
        return any(plugin.deriver.reveal for plugin in self._plugins)

    @property
    def columns(self) -> list[Hashable]:
        """The names of the columns that were added."""
        return list({name: None for plugin in self._plugins for name in plugin.columns})

    def fork(self) -> Derivation:
        """Give a copy that may move on by itself."""
        fork = copy.copy(self)
        fork._plugins = [replace(own, state=copy.deepcopy(own.state)) for own in self._plugins]
        fork._shown = set(self._shown)
        fork._wake()
        return fork

    def wake_for_block(self, block: Block, reader: RowReader) -> None:
        """Wake the plugins that watch for columns of text or dates, if a block may bring one."""
        if self._is_watching and len(self._awake) < len(self._plugins):
            kinds = reader.schema.kinds
            dates = (name for name in block.names if type(kinds.get(name)) is Dates)
            if any(map(self._is_new, itertools.chain(block.categories, block.times, dates))):
                self._wake(has_news=True)

    def wake_for_row(self, x: Mapping[Any, Any], reader: RowReader) -> list[Hashable]:
        """Wake those plugins if a mapping brings such columns, and name the columns."""
        gaps = reader.schema.gaps
        names = [
            name
            for name, cell in x.items()
            if self._is_new(name)
            and (not gaps.has(cell) if isinstance(cell, str) else isinstance(cell, TIMES))
            and cell == cell
        ]
        if names:
            self._wake(has_news=True)
        return names

    def table_of(self, block: Block, reader: RowReader) -> BlockTable:
        """Show a block as plugins see it."""
        return BlockTable(block, reader, self._seen, self.replaced)

    def apply(
        self,
        block: Block,
        reader: RowReader,
        hidden: Any = None,
        is_learnt: bool = False,
        revealed: tuple[BlockTable, Integers] | None = None,
    ) -> tuple[Block, BlockTable]:
        """Give a block with its new columns, and the table that `update` takes."""
        table = self.table_of(block, reader)
        table.revealed = revealed
        if is_learnt and table.is_joined and self.reveals and has_target(block).any():
            # These rows are learnt as they come, as by `learn_many`.
            table.revealed = self.table_of(block, reader), np.arange(1, len(block) + 1)
        table.read_in(self._zones_for(table, is_learnt))
        if hidden is not None:
            table.hidden = hidden
        for at, plugin in self._awake.items():
            table.found[at] = plugin.derive(table)
        return with_columns(block, self._gathered(table)), table

    def apply_to_row(
        self,
        x: Mapping[Any, Any],
        reader: RowReader,
        is_learnt: bool = False,
        new_columns: Sequence[Hashable] = (),
    ) -> tuple[Any, RowTable]:
        """Give a mapping with its new cells, and the table that `update` takes."""
        if type(x) is not dict:
            require_mapping(x)
            x = dict(x.items())
        # A row is usually predicted and then learnt, with the very same keys and values.
        items, (old_items, last) = (*x, *x.values()), self._last_row
        if last and len(items) == len(old_items) and all(map(operator.is_, items, old_items)):
            return last  # type: ignore[no-any-return]
        table = RowTable(x, reader, self._seen, self.replaced)
        for name, zone in table.zones.items():
            if not self._zones.get(name, _NO_ZONES).is_settled_on(zone):
                table.read_in(self._zones_for(table, is_learnt))
                break
        if is_learnt and (new_columns or not table.is_settled):
            table.new_columns = new_columns or self.wake_for_row(x, reader)
        takes_shortcuts = self._seen >= _ROWS_BEFORE_SHORTCUTS and not table.new_columns
        if self._is_on_probation and self._seen % _ROWS_BETWEEN_REVIEWS == 0:
            takes_shortcuts = False
        for at, plugin in self._awake.items():
            shortcut = takes_shortcuts and plugin.deriver.derive_row
            if shortcut and (found := plugin.call(shortcut, table.cells, table.zones)) is not None:
                table.shortcuts.append(at)
            else:
                found = {name: only_item(cells) for name, cells in plugin.derive(table).items()}
            table.found[at] = found
        row = dict(x)
        if table.is_settled:
            # Its dates need not be read again, and none of its values can change.
            for name in table.zones:
                row[name] = table.cells[name]
        add_cells(row, self._gathered(table))
        # A new zone may be read otherwise once its row is to be learnt.
        is_sure = table.is_settled and not table.written_zones
        self._last_row = (items, (row, table)) if is_sure else _NO_ROW
        return row, table

    def update(self, table: BlockTable, is_learnt: bool = True) -> None:
        """Move on, after the rows of a table have been used."""
        for at, found in table.found.items():
            plugin = self._plugins[at]
            if at not in table.shortcuts:
                plugin.update(table)
            for name, cells in found.items() if is_learnt else ():
                if type(cells) is not Removed:
                    plugin.columns[name] = None
                elif name not in (*self.replaced, *table.key) and name in table.texts():
                    self.replaced.append(name)
        for name, written in table.written_zones.items() if is_learnt else ():
            self._zones[name] = self._zones.get(name, _NO_ZONES).after(written[: len(table)])
        if table.revealed:
            self.reveal(table.revealed[0])
        elif isinstance(table, RowTable) and table.is_joined:
            self.reveal(table)
        if is_learnt and self._is_watching and len(self._shown) < _MOST_COLUMNS_WATCHED:
            self._shown.update(table.columns_shown(self._shown))
        self._seen, self._last_row = self._seen + len(table), _NO_ROW
        if self._is_on_probation:
            self._wake()

    def reveal(self, table: BlockTable) -> None:
        """Have the plugins take in some earlier rows, whose labels have come."""
        table.shows_target, self._last_row = True, _NO_ROW
        for plugin in self._plugins:
            if plugin.deriver.reveal:
                plugin.call(plugin.deriver.reveal, table)

    def parts_of(self, column: Hashable, block: Block, reader: RowReader) -> dict[Hashable, Any]:
        """Derive only the learnt columns that are named `column.something`. Nothing changes."""
        table = BlockTable(block, reader, self._seen)
        parts: dict[Hashable, Any] = {}
        for plugin in self._plugins:
            names = [name for name in plugin.columns if str(name).startswith(f"{column}.")]
            if names and not plugin.deriver.needs_order:
                found = plugin.derive(table)
                parts |= {name: as_column(found[name]) for name in names if name in found}
        return {name: c for name, c in parts.items() if isinstance(c, np.ndarray | Categories)}

    def zones_of(self, column: Hashable) -> LearntZones:
        """Give the zones in which a column's learnt dates were written."""
        return self._zones.get(column, _NO_ZONES)

    def absorb(self, other: Derivation) -> None:
        """Take in a part of a merged model, which goes on from the last that derived anything."""
        for plugin, part in zip(self._plugins, other._plugins, strict=False):
            if part.columns or not plugin.columns:
                plugin.columns, plugin.state = dict(part.columns), copy.deepcopy(part.state)
        self.replaced = list(dict.fromkeys([*self.replaced, *other.replaced]))
        self._seen, self._zones = self._seen + other._seen, self._zones | other._zones
        self._wake()

    def export(self) -> dict[str, Any]:
        """Copy all that is saved, as plain containers."""
        return {
            "seen": self._seen,
            "states": [copy.deepcopy(plugin.state) for plugin in self._plugins],
            "columns": [list(plugin.columns) for plugin in self._plugins],
            "replaced": list(self.replaced),
            "zones": [[name, list(z.zones), z.latest, z.rows] for name, z in self._zones.items()],
        }

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Take on what `export` gave."""
        if not len(saved["states"]) == len(saved["columns"]) == len(self._plugins):
            raise ValueError("the feature plugins do not fit their states")
        self._seen, self.replaced = saved["seen"], list(saved.get("replaced", ()))
        for name, zones, latest, rows in saved.get("zones", ()):
            self._zones[name] = LearntZones(tuple(zones), latest, rows)
        for plugin, state, names in zip(
            self._plugins, saved["states"], saved["columns"], strict=True
        ):
            plugin.state, plugin.columns = copy.deepcopy(state), dict.fromkeys(names)
            if plugin.deriver.migrate:
                plugin.call(plugin.deriver.migrate)
            if plugin.deriver.needs_order:
                self.lags.update(names)
        self._wake()

    def _zones_for(self, table: BlockTable, is_learnt: bool) -> dict[Hashable, Floats]:
        """Give the zone in which to read each of a table's dates, and note how it was written."""
        table.written_zones = dict(table.dates())
        return {
            name: self._zones.get(name, _NO_ZONES).applied(written, is_learnt)
            for name, written in table.written_zones.items()
        }

    def _gathered(self, table: BlockTable) -> dict[Hashable, Any]:
        """Join what the plugins found, and note the lags. A later column replaces its namesake."""
        columns: dict[Hashable, Any] = {}
        for at, found in table.found.items():
            columns |= found
            if self._plugins[at].deriver.needs_order:
                self.lags.update(found)
        for name in table.key:
            # Whatever a plugin makes of the key, the learner needs it as it came.
            columns.pop(name, None)
        return columns

    def _is_new(self, column: Hashable) -> bool:
        has_room = self._is_watching and len(self._shown) < _MOST_COLUMNS_WATCHED
        return has_room and column not in self._shown

    def _wake(self, has_news: bool = False) -> None:
        """Choose the plugins to call for the next rows, which may bring a new column."""
        self._last_row, self._awake, self._is_on_probation = _NO_ROW, {}, False
        for at, plugin in enumerate(self._plugins):
            rows, is_undecided = plugin.deriver.probation, plugin.deriver.is_undecided
            if plugin.columns or rows is None:
                self._awake[at] = plugin
            elif self._seen < rows or (is_undecided and (has_news or plugin.call(is_undecided))):
                self._awake[at], self._is_on_probation = plugin, True
