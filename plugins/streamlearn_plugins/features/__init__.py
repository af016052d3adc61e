"""The built-in feature plugins."""

from streamlearn_plugins.features.automatic import auto
from streamlearn_plugins.features.calendars import calendar
from streamlearn_plugins.features.crosses import cross
from streamlearn_plugins.features.lags import lag
from streamlearn_plugins.features.public_holidays import holidays
from streamlearn_plugins.features.words import text

__all__ = ["auto", "calendar", "cross", "holidays", "lag", "text"]
