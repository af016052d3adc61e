"""Expectile regression for streamlearn."""

from streamlearn import hookimpl

from streamlearn_expectile import loss, mirror, solver, source


@hookimpl
def streamlearn_losses():
    return {"expectile": loss.expectile}


@hookimpl
def streamlearn_mirrors():
    return {"shrink": mirror.shrink}


@hookimpl
def streamlearn_sources():
    return {"fan": source.fan}


@hookimpl
def streamlearn_solvers():
    return {"expectile": solver.expectile}
