"""What the tests of every tabular format share."""

import json

from streamlearn import Request
from streamlearn.inputs import open_inputs
from streamlearn.registry import installed_registry
from support.csv_files import gather


def streams(paths, spec=None, **request):
    return open_inputs(installed_registry(), list(map(str, paths)), spec, Request(**request))


def read_path(path, spec=None, **request):
    return gather(next(streams([path], spec, **request)))


def read_as(path, content, spec=None, **request):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_path(path, spec, **request)


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
