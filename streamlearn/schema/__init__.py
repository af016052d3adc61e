"""What a column means. Every format, and every dictionary and frame, is read by these rules."""

from streamlearn.schema.dates import Dates
from streamlearn.schema.gaps import Gaps
from streamlearn.schema.judge import Judge, Kind, Notation, is_value
from streamlearn.schema.numerals import Numbers, is_no_number, is_not_finite
from streamlearn.schema.schema import OPEN_ACTIONS, Schema
from streamlearn.schema.texts import Category, Text, label_of, level_of

__all__ = [
    "OPEN_ACTIONS",
    "Category",
    "Dates",
    "Gaps",
    "Judge",
    "Kind",
    "Notation",
    "Numbers",
    "Schema",
    "Text",
    "is_no_number",
    "is_not_finite",
    "is_value",
    "label_of",
    "level_of",
]
