"""HC0 to HC3, whose meat is Σ multiplier·r²·q·qᵀ over the rows (MacKinnon and White, 1985)."""

from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.absorbing import SUSPECT_LEVERAGE, Widened, widened
from lminfer.covariance.cluster_rows import Retained, cluster_rows
from lminfer.covariance.cluster_scores import unit_residuals
from lminfer.covariance.roots import gram_root, root_of, surely_definite
from lminfer.covariance.runs import by_model
from lminfer.covariance.sandwich import Meat, Sandwich, narrowed_directions
from lminfer.covariance.units import Clustering
from lminfer.fitting.covariance import Refitting, RowMultiplier
from lminfer.fitting.directions import FULL_LEVERAGE, unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.fitting.span import Span
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles, add
from lminfer.stacks import Uneven, shared
from lminfer.text.catalogue import covariance as words

# Cross-products leave too few digits in a direction whose variance is this far below the largest.
_LEAST_SHARE = 1e-6


class RowSums(NamedTuple):
    gram: Doubles  # the meat, in the columns of the basis
    lone: Floats  # the directions of the rows that have full leverage
    lone_models: Ints  # theirs, in a stack
    suspect: bool  # whether a row has so much leverage that it may be lone once all the effects are counted

    def lone_directions(self, fit: Estimates) -> Floats:
        return self.lone[by_model(fit, self.lone_models)] if fit.stacked else self.lone


def joined_sums(parts: list[RowSums]) -> RowSums:
    grams, lone, models, suspects = zip(*parts, strict=True)
    return RowSums(
        np.asarray(reduce(add, grams)), np.concatenate(lone), np.concatenate(models), any(suspects)
    )


def weighted_squares(rows: FittedRows, values: Floats) -> Doubles:
    """Σ value·q·qᵀ in the columns of the basis, for `Solution.to_q_coords`. It overwrites the values."""
    for times in rows.weight, rows.count:
        if times is not None:
            values *= times
    return rows.cross_products(values)


def row_meats(span: Span, squares: Floats) -> Floats:
    """Σ square·q·qᵀ for each run."""
    columns = span.columns
    if span.mix is not None:
        grams = np.array([(columns.T.multiply(one) @ columns).toarray() for one in squares])
        meats: Floats = span.mix.T @ grams @ span.mix
        return meats
    meats = np.zeros((len(squares), columns.shape[1], columns.shape[1]))
    for some in slices(len(columns), columns.shape[1]):
        meats += (np.ascontiguousarray(columns[some].T) * squares[:, None, some]) @ columns[some]
    return meats


class Heteroskedastic(Sandwich):
    power = 0  # of 1 − leverage, which divides each squared residual
    counts_df = False  # whether n / (n − rank) multiplies them

    @classmethod
    def multiplier(cls, leverage: Floats, n: Floats | int, df_resid: Floats | int) -> Floats | float:
        """What multiplies each row's squared residual. HC2 and HC3 give 0 to a row of leverage 1."""
        if not cls.power:
            return n / np.maximum(df_resid, 1) if cls.counts_df else 1.0
        left = 1 - leverage
        if leverage.max(initial=0.0) >= FULL_LEVERAGE:
            left[leverage >= FULL_LEVERAGE] = np.inf
        left **= cls.power
        return np.reciprocal(left, out=left)

    @classmethod
    def row_sums(cls, rows: FittedRows) -> RowSums:
        """It overwrites the residuals, in steps that fit the cache."""
        fit = rows.fit
        n, df_resid = (fit.n, fit.df_resid) if cls.power else map(rows.by_row, (fit.n, fit.df_resid))
        for some in [slice(None)] if fit.stacked else slices(rows.size, 32):
            squares = unit_residuals(rows, some)
            squares *= squares
            np.multiply(squares, cls.multiplier(rows.leverage[some], n, df_resid), out=rows.residual[some])
        lone = np.empty((0, fit.rank))
        models: Ints = np.empty(0, np.intp)
        if rows.leverage.max(initial=0.0) >= FULL_LEVERAGE:
            full = rows.leverage >= FULL_LEVERAGE
            lone = unit_rows(rows.q_coords_at(rows.places[full]))
            models = rows.models[full] if fit.stacked else models
        suspect = fit.effects.absorbed and (rows.leverage - rows.absorbed_leverage >= SUSPECT_LEVERAGE).any()
        return RowSums(weighted_squares(rows, rows.residual), lone, models, bool(suspect))

    @classmethod
    def meat_from(cls, fit: Estimates, sums: RowSums) -> Meat:
        meat, lone = fit.solution.to_q_coords(sums.gram), sums.lone_directions(fit)
        if not lone.size and surely_definite(meat, _LEAST_SHARE):
            return Meat(root_of(meat), lone)
        variances, axes = np.linalg.eigh(np.nan_to_num(meat, posinf=0.0, neginf=0.0))
        empty = (
            0 if fit.effects.absorbed else lone.shape[-2]
        )  # taking effects out spreads a row over its level
        if empty < fit.rank and shared(variances[..., empty] < _LEAST_SHARE * variances[..., -1]):
            if fit.stacked:
                raise Uneven
            # Slower than cross-products, but it keeps its digits when variances differ by powers of ten.
            found = cluster_rows(fit, Retained(Clustering(()), factor=partial(_adjusted_residuals, cls)))
            [index] = found.by_size()
            return Meat(gram_root(found.reduced(index)[0, :, :-1]), lone)
        variances[..., :empty] = 0.0
        return Meat(axes * np.sqrt(variances)[..., None, :], lone)

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        wide, inflation, _ = widened(fit, None) if cls.power else Widened(fit)
        sums = reduce_rows(wide, cls.row_sums, joined_sums, leverage=True)
        meat = cls.meat_from(wide, sums).narrowed(fit.rank, inflation)
        return cls(meat if cls.power else meat._replace(lone=lone_rows(fit, sums)))

    def description(self, fit: Estimates) -> str:
        return words.unequal_variances(self.name)

    def row_multiplier(self) -> RowMultiplier:
        return self.multiplier

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        return row_refitting(self, type(self), fit, span)


def lone_rows(fit: Estimates, sums: RowSums) -> Floats:
    """The directions that rest on one row, given sums that left some absorbed factors' leverage out."""
    if not sums.suspect or (wide := widened(fit, None).fit) is fit:
        return sums.lone_directions(fit)
    return narrowed_directions(reduce_rows(wide, HC0.row_sums, joined_sums, leverage=True).lone, fit.rank)


def _adjusted_residuals(kind: type[Heteroskedastic], rows: FittedRows) -> Floats:
    return unit_residuals(rows) * np.sqrt(kind.multiplier(rows.leverage, rows.fit.n, rows.fit.df_resid))


def row_refitting(covariance: Sandwich, kind: type[Heteroskedastic], fit: Estimates, span: Span) -> Refitting:
    """For a covariance that has the meat of an HC type."""
    multiplier = kind.multiplier(span.leverage, fit.n, fit.df_resid)
    return Refitting(
        lambda residuals: covariance.replicates(row_meats(span, residuals**2 * multiplier)), span.columns.size
    )


class HC0(Heteroskedastic):
    name = "HC0"


class HC1(Heteroskedastic):
    name, counts_df = "HC1", True


class HC2(Heteroskedastic):
    name, power = "HC2", 1


class HC3(Heteroskedastic):
    name, power = "HC3", 2
