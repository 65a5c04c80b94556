"""A null distribution that comes from draws: the wild bootstrap, or permutations."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.errors import Error
from lminfer.fitting.covariance import coefficient_q_coords
from lminfer.fitting.estimates import Estimates
from lminfer.inference.explanations.common import first_rows
from lminfer.inference.explanations.t_tests import resampled_steps
from lminfer.inference.families import Family
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.wald import FTest, TRows, f_test
from lminfer.resampling.inversion import as_extreme
from lminfer.resampling.reference import Resampled, critical_value
from lminfer.table import Step, Table
from lminfer.table.table import altered
from lminfer.text.catalogue import resampling as words
from lminfer.text.catalogue import testing


class _ResampledTest(FTest):
    drawn: Floats | None = None  # the statistic in each draw, the observed one first

    @property
    def p_value(self) -> float:
        return math.nan if self.drawn is None else float(as_extreme(self.drawn, self.drawn[0]).mean())

    def critical(self, alpha: float) -> float:
        return (
            math.nan
            if self.drawn is None or math.isnan(self.statistic)
            else critical_value(self.drawn, alpha)
        )


class ResampledDistribution(NullDistribution):
    resampled = True
    by_squares = False

    def __init__(self, fit: Estimates, draws: Resampled) -> None:
        super().__init__(fit)
        self.draws = draws

    def coefficient_rows(self, chosen: list[int] | slice, level: float) -> TRows:
        rows, q_coords = super().coefficient_rows(chosen, level), coefficient_q_coords(self.fit)[chosen]
        return self._adjusted(rows, q_coords, q_coords, "none", [Family(len(q_coords))])

    def _adjusted(
        self, rows: TRows, q_coords: Floats, root: Floats, adjust: str, families: Sequence[Family]
    ) -> TRows:
        if rows.margin_tests:
            raise Error(words.margin_not_resampled())
        if adjust == "scheffe":
            raise Error(words.scheffe_not_resampled())
        every = self.draws.rows(q_coords, rows.difference, rows.columns["std_error"], rows.alternative)
        found, sizes, least_alpha = np.full((3, len(q_coords)), np.nan), [], 1.0
        for part in np.split(np.arange(len(q_coords)), np.cumsum([f.size for f in families[:-1]], dtype=int)):
            tests = every._replace(
                curves={at: every.curves[at] for at in part.tolist() if at in every.curves}
            )
            size, alpha = len(tests.curves), 1 - rows.level
            if size < 2 or adjust == "none":
                p_value = tests.p_values()
            elif adjust in BY_P_VALUE:
                p_value, alpha = BY_P_VALUE[adjust](tests.p_values()), alpha / size
            else:
                tests = tests.as_family()
                p_value = tests.p_values()
            found[:, part] = np.vstack([p_value, tests.limits(rows.columns["estimate"], alpha)])[:, part]
            least_alpha = min(least_alpha, alpha)
            sizes.append(size)
        columns = rows.columns | dict(zip(("p_value", "lower", "upper"), found, strict=True))
        rows = rows._replace(columns=columns, sizes=sizes, resampling=self.draws.reference_notes(least_alpha))
        if adjust == "none" or (size := max(sizes)) < 2:
            return rows
        note = testing.adjusted(adjust, size) if adjust in BY_P_VALUE else words.largest_in_family(size)
        return rows._replace(adjust=adjust, notes=[note])

    def f_test(self, directions: Floats, distances: Floats) -> FTest:
        test = _ResampledTest(*f_test(self.fit, directions, distances))
        test.drawn = self.draws.statistics(directions, distances, test.statistic)
        return test

    def described(self, table: Table, alpha: float) -> Table:
        notes = self.draws.reference_notes(alpha)
        return altered(table, notes=[*table.notes, *notes], steps=partial(_f_steps, table, notes, alpha))


def _f_steps(table: Table, method: Sequence[str], alpha: float) -> list[Step]:
    tested = [row for row in table.rows() if not math.isnan(row["p_value"])]
    return first_rows(
        len(tested),
        lambda at: resampled_steps(tested[at].get("term", table.title), tested[at], alpha, method),
    )
