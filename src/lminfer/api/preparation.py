"""From the options of `fit` to `Estimates`: the one path that `fit` and `fit_each` both take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lminfer.choices import Cov
from lminfer.covariance import choose_estimator
from lminfer.covariance.mixed import by_reml
from lminfer.covariance.roles import with_roles
from lminfer.data.inputs import cached_between_passes
from lminfer.data.opening import Data, open_source
from lminfer.data.source import Source
from lminfer.errors import Error, type_of
from lminfer.fitting.absorbed import absorb
from lminfer.fitting.covariance import CLASSICAL, Classical, Covariance, Estimator
from lminfer.fitting.estimates import Estimates, PointEstimates
from lminfer.fitting.fill_values import fill_notes
from lminfer.fitting.first_pass import gather, request_for
from lminfer.formula.request import Request, all_columns, parsed
from lminfer.formula.syntax import normalized
from lminfer.stacks import Uneven
from lminfer.text.catalogue import fitting, mixed
from lminfer.threads import one_blas_thread_for


class Fitter(NamedTuple):
    estimator: Estimator

    @property
    def classical(self) -> bool:
        return self.estimator is Classical

    def fit(self, request: Request, source: Source) -> Estimates:
        solve = absorb if parsed(request.formula).absorbed else gather
        if self.classical:
            return self.finish(solve(request, source), source)
        with cached_between_passes(source):
            return self.finish(solve(request, source), source)

    def finish(self, solved: PointEstimates, source: Source) -> Estimates:
        """What follows least squares."""
        fit = Estimates(solved, CLASSICAL, source)
        covariance = CLASSICAL if self.classical else self._robust_covariance(fit)
        notes = (*source.notes(all_columns(fit.schema.request)), *fill_notes(solved, source))
        if notes or covariance is not CLASSICAL or not source.repeatable:
            fit = Estimates(solved, covariance, source if source.repeatable else None, notes)
        return by_reml(fit)

    def _robust_covariance(self, fit: Estimates) -> Covariance:
        if fit.stacked and not fit.rank:
            raise Uneven
        with one_blas_thread_for(np.max(fit.rows) * fit.rank**2):
            return self.estimator.estimate(fit)


def prepare(
    formula: str,
    data: Data,
    *,
    request_for: Callable[..., Request] = request_for,
    cov: Cov | None = None,
    client: object = None,
    **roles: Any,
) -> tuple[Request, Source, Fitter]:
    """What to fit, to which rows, and how. `roles` are the options that name columns or give values."""
    if not isinstance(formula, str):
        raise Error(fitting.formula_comes_first(type_of(formula)))
    source, weights, frequencies, dependence = with_roles(open_source(data, client=client), **roles)
    fitter = Fitter(choose_estimator(cov, dependence))
    if not fitter.classical and parsed(normalized(formula)).random:
        raise Error(mixed.robust_errors())
    return request_for(formula, source, weights, frequencies, dependence, grouped=True), source, fitter
