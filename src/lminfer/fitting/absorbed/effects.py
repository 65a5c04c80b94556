"""The absorbed effects that a fitted model holds."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats
from lminfer.data.source import Source
from lminfer.distributions.t_and_f import f_tail
from lminfer.errors import Error
from lminfer.fitting.absorbed.level_table import AbsorbedRows, AverageRows, LevelTable
from lminfer.fitting.effects import NO_EFFECTS, Effects, WorkedRows
from lminfer.fitting.estimates import Estimates, PointEstimates
from lminfer.fitting.levels import Levels
from lminfer.fitting.rows import FittedRows, Rows
from lminfer.fitting.second_pass import own_source
from lminfer.formula.encoding import Encoding
from lminfer.formula.request import parsed
from lminfer.numerics.doubles import add_product, divide, negate
from lminfer.numerics.tiles import SQUARES, Columns
from lminfer.text.catalogue import absorbed as words
from lminfer.text.catalogue.effects import not_saved
from lminfer.text.catalogue.fitting import rows_changed

if TYPE_CHECKING:
    from lminfer.fitting.absorbed.one_factor import LevelMeans


@dataclass(frozen=True, eq=False, repr=False)
class AbsorbedEffects(Effects):
    absorbed = True

    sizes: tuple[tuple[str, int], ...]  # each term's name and number of levels
    rank: int = 0
    exact_rank: bool = True  # or else an upper bound
    levels: LevelTable | None = None  # None in a model that was saved without them
    level_means: "LevelMeans | None" = None  # for one factor, what merging needs

    @classmethod
    def of(cls, levels: LevelTable, rank: int, **rest: Any) -> "AbsorbedEffects":
        sizes = ((name, len(some.levels)) for some in levels.absorbed for name in some.factor.term_names)
        return cls(tuple(sizes), rank, levels=levels, **rest)

    def known(self) -> LevelTable:
        if self.levels is None:
            raise Error(not_saved())
        return self.levels

    def refusal(self, procedure: str) -> str | None:
        names = [name for name, _ in self.sizes if not name.endswith("]")]
        return words.refusal(procedure, names) if procedure in words.REFUSED else None

    def worked(self, rows: Rows, columns: Columns) -> WorkedRows:
        if rows.effects is NO_EFFECTS:
            return AverageRows(rows.fit, columns)
        return AbsorbedRows(self.known(), rows, columns, new=not isinstance(rows, FittedRows))

    def squares_read(self, fit: Estimates) -> Floats | float:
        whole = self.level_means and self.level_means.sufficient.moments
        return whole.summary[SQUARES] if whole else 0.0

    def columns_in(self, fit: Estimates, new: Source) -> list[str]:
        return list(parsed(fit.formula).grouping_columns)

    def unseen(self, encoding: Encoding) -> Bools | bool:
        unseen: Bools | bool = False
        for absorbed in self.known().absorbed:
            keys = absorbed.levels.spelt_alike(absorbed.factor.keys(encoding.evaluation))
            unseen |= (absorbed.levels.find(keys) < 0) & (Levels.of(keys)[1] >= 0)
        return unseen

    def prediction_notes(self, fit: Estimates, columns: list[str]) -> list[str]:
        return [] if len(self.known().absorbed) == 1 and fit.covariance.spherical else [words.no_interval()]

    def average(self, fit: Estimates) -> float:
        sums = fit.moments.gram[0, 0]
        return float(fit.solution.raw_residual_form(fit.design.plan) @ sums / sums[0])

    def with_leverage(self, fit: Estimates, *, dummies: bool = False) -> tuple[Estimates, list[str]]:
        from lminfer.fitting.absorbed.written_out import cheap_factors, written_out

        absorbed = self.known().absorbed
        smaller = [at for at, some in enumerate(absorbed) if some.first_row]
        chosen = cheap_factors(fit, smaller, range(len(absorbed)) if dummies else ())
        wide = replace(written_out(fit, chosen), covariance=fit.covariance) if chosen else fit
        return wide, [absorbed[at].factor.name for at in smaller if at not in chosen]

    def for_saving(self, solved: PointEstimates, *, levels: bool) -> PointEstimates:
        if not levels:
            return solved._replace(effects=replace(self, levels=None, level_means=None))
        self.known()
        return solved._replace(sufficient=self.level_means.sufficient) if self.level_means else solved

    def with_rows(self, fit: Estimates) -> PointEstimates:
        """The effects are found again, and must give the same fit."""
        from lminfer.fitting.absorbed import solve_absorbed

        if self.levels:
            return fit.solved
        source = own_source(fit)
        again = replace(fit, solved=solve_absorbed(fit.schema.request, source))
        old, new = fit.solution, again.solution
        same = (again.n, again.names, again.df_resid) == (fit.n, fit.names, fit.df_resid)
        noise = 1e-7 * old.total_norm
        if not (
            same and abs(new.residual_norm - old.residual_norm) <= noise and (new.kept == old.kept).all()
        ):
            raise Error(rows_changed(source.origin, None if again.n == fit.n else again.n, fit.n))
        if (np.abs(new.estimates - old.estimates) > noise * old.unscaled_errors).any():
            raise Error(rows_changed(source.origin, None, fit.n))
        return again.solved

    def summary(self, fit: Estimates) -> list[str]:
        return [words.summary(self.sizes, self.rank, self.exact_rank)]

    def stats(self, fit: Estimates, columns: dict[str, AnyArray]) -> dict[str, AnyArray]:
        """Those of the model with dummies. Only classical errors can test all the effects."""
        solution, gram, y = fit.solution, fit.moments.gram, fit.schema.response_column
        squares = add_product(gram[:, y, y], negate(gram[:, y, 0]), divide(gram[:, y, 0], gram[:, 0, 0]))[0]
        total = math.sqrt(squares) * solution.response_gain / solution.weight_root
        unexplained = np.array([min(solution.residual_norm / total, 1.0) ** 2])
        df_model, df = fit.rank + self.rank - 1, fit.df_resid or math.nan
        statistic = np.array([math.nan])
        if not fit.covariance.own_df and df_model and fit.sigma > 0:
            statistic = (1 - unexplained) / unexplained * df / df_model
        changed = {
            "r_squared": 1 - unexplained,
            "adj_r_squared": 1 - unexplained * (fit.n - 1) / df,
            "statistic": statistic,
            "p_value": f_tail(statistic, df_model, df),
        }
        pairs = list((columns | changed).items())
        pairs.insert(list(columns).index("adj_r_squared") + 1, ("within_r_squared", columns["r_squared"]))
        return dict(pairs)

    def table(self, fit: Estimates) -> tuple[dict[str, Any], list[str]]:
        known, form = self.known(), fit.solution.raw_residual_form(fit.design.plan)
        effects = known.table[:, 1 : len(form)] @ form[1:]
        for absorbed in known.absorbed:
            effects[absorbed.rows()] = absorbed.as_written(effects).ravel()
        effects[known.first_intercepts] += form[0]
        orders = [absorbed.levels.sorting() for absorbed in known.absorbed]
        links = known.strongest_links(factors := range(len(orders)))
        for link in reversed(links):
            order = orders[link.later]
            firsts = order[np.unique(link.later_sets[order], return_index=True)[1]]
            link.move(known.absorbed, effects, effects[known.absorbed[link.later].rows(0)][firsts])
        effects[known.diagonal == 0] = np.nan
        names, levels, estimates, notes = list[str](), list[AnyArray](), list[Floats](), list[str]()
        for absorbed, order in zip(known.absorbed, orders, strict=True):
            labels = absorbed.levels.take(order).labels()
            for term, name in enumerate(absorbed.factor.term_names):
                names += [name] * len(order)
                levels.append(labels)
                estimates.append(effects[absorbed.rows(term)][order])
                if count := int(np.isnan(estimates[-1]).sum()):
                    notes.append(words.open_slopes(name, count))
        if links:
            later = [known.absorbed[link.later].factor.name for link in links]
            notes.append(words.reference_levels(later, max(link.sets for link in links)))
        if self.rank < known.rank_of(factors) or not self.exact_rank:
            notes.append(words.other_constraints())
        return {
            "factor": names,
            "level": np.concatenate(levels),
            "estimate": np.concatenate(estimates),
        }, notes
