"""Expectile regression for streamlearn."""

from streamlearn import hookimpl

from streamlearn_expectile import features, loss, mirror, pairs, solver, source


@hookimpl
def streamlearn_losses():
    return {"expectile": loss.expectile}


@hookimpl
def streamlearn_features():
    return {"distance": features.distance}


@hookimpl
def streamlearn_mirrors():
    return {"shrink": mirror.shrink}


@hookimpl
def streamlearn_sources():
    return {"deliveries": pairs.deliveries, "fan": source.fan}


@hookimpl
def streamlearn_solvers():
    return {"expectile": solver.expectile}
