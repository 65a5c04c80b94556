"""Merging models that were fitted apart."""

import os
from collections.abc import Iterable
from dataclasses import replace

from lminfer.atomic import FilePath
from lminfer.data.agreement import file_identity
from lminfer.data.paths import expand_path
from lminfer.errors import Error, type_of
from lminfer.fitting.estimates import estimates_of
from lminfer.lineage import inherit, tracked
from lminfer.model import Model
from lminfer.storage.combining import merged
from lminfer.storage.record import restored
from lminfer.text.catalogue import arguments, opening


@tracked
def merge(models: Iterable[Model | FilePath] | FilePath) -> Model:
    """The model of all the rows of some models of one formula, which may be given as saved files or a glob.

    The result is that of one fit to all the rows, whichever levels each part holds. A model or file that
    comes twice is refused, but rows that two tables share count twice.

    >>> import lminfer as lm
    >>> north = lm.fit("y ~ x", {"x": [1, 2], "y": [2.1, 3.9]})
    >>> south = lm.fit("y ~ x", {"x": [3, 4], "y": [6.2, 7.8]})
    >>> lm.merge([north, south]).coefficients()["estimate"]
    array([0.15, 1.94])
    """
    if isinstance(models, str | os.PathLike):
        models = expand_path(models)
    if hasattr(models, "keys") and hasattr(models, "__getitem__"):  # a dict, or what fit_each gives
        models = [models[key] for key in models]
    if not isinstance(models, Iterable):
        raise Error(arguments.merge_needs_a_list(type_of(models)))
    fits, given = {}, dict[object, str]()
    for number, model in enumerate(models):
        if isinstance(model, str | os.PathLike):
            name = f"models[{number}] ({os.fspath(model)})"
            fit, identity = restored(model), file_identity(model)
        elif isinstance(model, Model):
            inherit(model)
            name, fit, identity = f"models[{number}]", estimates_of(model), model
        else:
            raise Error(arguments.cannot_merge(number, type_of(model)))
        if given.setdefault(identity, name) != name:
            raise Error(opening.reached_twice(given[identity], name))
        fits[name] = fit
    if not fits:
        raise Error(arguments.nothing_to_merge())
    return Model(replace(merged(fits), source=None))
