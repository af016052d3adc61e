"""libsvm and Vowpal Wabbit text.

The `scanner` cuts whole lines into tokens, and Python settles the few that are not plain (`heads`
and `features`). The tokens then become sparse entries, whose names stay bytes.
"""

from __future__ import annotations

from streamlearn import Request, Source, Stream
from streamlearn_plugins.sources.pieces import in_pieces

from .formats import LIBSVM, VW, Format
from .recognition import is_libsvm, is_vw

__all__ = ["libsvm", "vw"]


def libsvm(encoding: str | None = None, weights: bool | None = None) -> Source:
    """libsvm or SVMlight text: `label[:weight] [qid:n] index:value ... [# comment]`.

    Parameters
    ----------
    encoding
        Any text encoding that Python knows, such as `cp1251`.
    weights
        Whether a line that starts with `1:0.5` has a label and its weight, as in XGBoost, and not a
        feature. If not given, the first lines decide.
    """
    source = Source(
        open=lambda request: _open(request, LIBSVM, encoding, weights),
        suffixes=(".libsvm", ".svm", ".svmlight"),
        recognises=is_libsvm,
    )
    return in_pieces(source)


def vw(encoding: str | None = None) -> Source:
    """Vowpal Wabbit text: `[label [weight]] [tag]|namespace[:scale] feature[:value] ...`.

    Parameters
    ----------
    encoding
        Any text encoding that Python knows, such as `cp1251`.
    """
    source = Source(
        open=lambda request: _open(request, VW, encoding, False),
        suffixes=(".vw",),
        recognises=is_vw,
    )
    return in_pieces(source)


def _open(request: Request, form: Format, encoding: str | None, weights: bool | None) -> Stream:
    form.check(request)
    # Imported late, because it loads LLVM and every command discovers this plugin.
    from .stream import open_stream

    return open_stream(request, form, encoding, weights)
