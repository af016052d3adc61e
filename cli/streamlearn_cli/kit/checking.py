"""`streamlearn plugins check`: which plugins are meant, and what their checks found."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import click

from streamlearn import StreamlearnError, UsageError
from streamlearn.checks.suite import CheckOptions, Result, run_checks
from streamlearn.registry import KINDS, Failure, Offer, Registry, installed_registry, specs
from streamlearn_cli.display.checks import print_checked, print_failures, print_totals
from streamlearn_cli.messages import print_json


@dataclass(frozen=True, kw_only=True)
class CheckArguments:
    name: str | None
    kind: str | None
    samples: tuple[str, ...]
    targets: str | None
    allow_slow: bool
    as_json: bool


class _Subject(NamedTuple):
    kind: str
    spec: str
    offer: Offer


def check_plugins(options: CheckArguments) -> None:
    """Check the chosen plugins and print the results. Exit with 1 on a failure."""
    registry = installed_registry()
    targets = _numbers(options.targets)
    for path in options.samples:
        if not os.path.isfile(path):
            raise UsageError(f"--sample {path} is not a file.")
    with registry.temporarily():
        subjects, failures = _select(registry, options.name, options.kind)
        entries = []
        for subject in subjects:
            sample = _sample_for(registry, subject, options.samples, len(subjects) == 1)
            own = CheckOptions(targets=targets, sample=sample, allow_slow=options.allow_slow)
            entries.append(_entry(subject, run_checks(subject.kind, subject.spec, own)))
            if not options.as_json:
                print_checked(entries[-1], in_full=len(subjects) <= len(KINDS))
    failed = [asdict(failure) for failure in failures]
    # Among all that are installed, there are always formats that lack a sample.
    allowed = {"passed"} if options.name or registry.files else {"passed", "skipped"}
    has_failed = bool(failed) or any(entry["status"] not in allowed for entry in entries)
    if options.as_json:
        print_json({"ok": not has_failed, "plugins": entries, "failed": failed})
    else:
        print_failures(failed)
        print_totals(entries)
    if has_failed:
        raise click.exceptions.Exit(1)


def _entry(subject: _Subject, results: Sequence[Result]) -> dict[str, Any]:
    statuses = {result.status for result in results}
    return {
        "kind": subject.kind,
        "spec": subject.spec,
        "package": subject.offer.package,
        "version": subject.offer.version,
        "status": next(status for status in ("failed", "passed", "skipped") if status in statuses),
        "checks": [asdict(result) for result in results],
    }


def _select(
    registry: Registry, name: str | None, kind: str | None
) -> tuple[list[_Subject], list[Failure]]:
    """Give the plugins that `name` stands for, and the failures to load among them."""
    files = registry.files
    if name is not None and _is_file(name) and name not in map(os.path.basename, files):
        registry.add_file(name)
        name = os.path.basename(os.path.realpath(os.path.expanduser(name)))
    offered = [
        _Subject(each, offer.name, offer)
        for each in ([kind] if kind else KINDS)
        for offer in sorted(registry.offers[each], key=lambda offer: offer.name)
    ]
    if name is None and not files:
        return offered, list(registry.failures)
    if name is not None and (named := [s for s in offered if s.spec == specs.name_in(name)]):
        return _with_arguments(named, name), []
    packages = {_normal(package) for package in ([name] if name else map(os.path.basename, files))}
    subjects = [subject for subject in offered if _normal(subject.offer.package) in packages]
    failures = [failure for failure in registry.failures if _normal(failure.package) in packages]
    if not (subjects or failures):
        raise _unknown(registry, name, kind, offered)
    return subjects, failures


def _is_file(name: str) -> bool:
    return name.endswith(".py") and (os.path.exists(name) or ":" not in name)


def _with_arguments(named: list[_Subject], spec: str) -> list[_Subject]:
    """Give the plugins the arguments in `spec`, refusing a wrong one before any check runs."""
    kinds = list(dict.fromkeys(subject.kind for subject in named))
    for subject in named if ":" in spec else ():
        try:
            specs.arguments_in(spec, subject.offer.factory)
        except UsageError as error:
            if len(kinds) == 1:
                raise
            shared = f"{subject.spec!r} is a {' and a '.join(kinds)}: choose one with --kind."
            raise UsageError(f"{shared} As a {subject.kind}: {error}") from None
    return [subject._replace(spec=spec) for subject in named]


def _unknown(
    registry: Registry, name: str | None, kind: str | None, offered: list[_Subject]
) -> UsageError:
    if name is None:
        return UsageError(f"The files given by --plugin offer no {kind or 'plugin'}.")
    names = {text for subject in offered for text in (subject.spec, subject.offer.package)}
    error = UsageError.unknown(kind or "plugin or package", specs.name_in(name), sorted(names))
    causes = [f" {f.package} failed to load: {f.error}" for f in registry.failures]
    return UsageError(f"{error}{''.join(causes)}")


def _normal(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def _sample_for(
    registry: Registry, subject: _Subject, samples: Sequence[str], is_alone: bool
) -> str | None:
    """Choose a plugin's sample file. Among several formats, its suffix decides."""
    if subject.kind == "features" and samples and is_alone:
        return samples[0]
    if subject.kind != "source" or not samples:
        return None
    with contextlib.suppress(StreamlearnError):
        suffixes = set(registry.create("source", subject.spec).suffixes)
        for sample in samples:
            if suffixes & set(re.findall(r"\.[^.]+", os.path.basename(sample).lower())):
                return sample
    return samples[0] if is_alone else None


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise UsageError(f"--targets takes numbers, as in 0,1,20, not {text!r}.") from None
