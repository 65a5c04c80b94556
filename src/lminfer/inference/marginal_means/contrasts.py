"""Comparisons between adjusted means, as families of tests."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, get_args

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.choices import Adjustment, Alternative, Average, ContrastMethod, ExactOrResampling, Scale
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.inference.explanations.t_tests import TExplanation
from lminfer.inference.families import Family, check_adjust
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means.adjusted_means import AdjustedMeans, adjusted_means
from lminfer.inference.marginal_means.axes import Names
from lminfer.inference.marginal_means.describing import (
    level_columns,
    settings,
    standard_error_notes,
    undefined_notes,
)
from lminfer.inference.marginal_means.ratios import compared_on
from lminfer.inference.marginal_means.schemes import (
    Contrasts,
    Custom,
    chosen_method,
    contrasts_of,
    differences,
    level_values,
)
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.references import NOT_ASYMPTOTIC, BlockColumns, chosen_reference
from lminfer.inference.response.scale import scale_of
from lminfer.inference.wald import TRows
from lminfer.options import check_choice, check_positive, check_probability
from lminfer.table import Step, Table
from lminfer.table.digits import percent
from lminfer.text.catalogue import contrasts as words
from lminfer.text.catalogue import marginal

_MEANING = {
    "none": "Each test and interval keeps its rate on its own; among many, some will mislead by chance.",
    "fdr": "On average, at most {alpha} of the rejections in a family are false; any one of them may be.",
}
_FAMILY_MEANING = (
    "If the model is true, a family's intervals all hold their true values in at least {level} of "
    "repeated data sets; a difference that is not rejected is not shown to be zero."
)


def contrasts(
    fit: Estimates,
    term: Names,
    *,
    method: ContrastMethod | None = None,
    control: Any = None,
    custom: Custom | None = None,
    adjust: Adjustment = "exact",
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    average: Average = "equal",
    alternative: Alternative = "two-sided",
    margin: float | None = None,
    scale: Scale = "formula",
    level: float = 0.95,
    reference: ExactOrResampling = "exact",
    runs: int | None = None,
    seed: int | None = None,
    blocks: BlockColumns = None,
    data: Data = None,
) -> Table:
    """Differences between the adjusted `means` of a factor, with tests and intervals for the whole family.

    `method` is "pairwise" (each later level less each earlier one), "control" (each level less `control`, by
    default the reference level), "consecutive", "mean" (each level less the mean of all) or "trend"
    (orthogonal polynomials). It is "pairwise" unless a control is given. `custom` gives weights by level
    instead, as {"name": {"a": -1, "b": 1}}. `adjust` is "exact" (the multivariate t: Tukey's for balanced
    pairs, Dunnett's for a control), "tukey", "scheffe", "bonferroni", "holm", "fdr" or "none". Each `by`
    group is a family of its own. With `average="observed"`, a difference is the average treatment effect.
    `alternative` and `margin` are as in `estimate`. With a resampled `reference`, as in `coefficients`,
    "exact" compares each t with the largest of its family in each draw.
    With `scale="response"`, differences of logs are ratios; after any other transform, medians are compared.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + origin", "examples/cars.csv")
    >>> model.contrasts("origin")["term"].tolist()
    ['Europe - America', 'Japan - America', 'Japan - Europe']
    """
    level, scheme = check_probability(level, "level"), chosen_method(method, control, custom)
    side, adjustment = check_choice(alternative, "alternative", get_args(Alternative)), check_adjust(adjust)
    margin = None if margin is None else check_positive(margin, "margin")
    fit = given_rows(fit, data)
    distribution = chosen_reference(fit, reference, None, runs, seed, blocks, NOT_ASYMPTOTIC)
    compared = compared_on(scale_of(fit, scale), adjusted_means(fit, term, by, at, average))
    means, margin = compared.means, compared.margin(margin)
    asked = contrasts_of(means, scheme, control, custom)
    family, estimable = tested(
        distribution,
        means,
        asked,
        adjustment,
        level=level,
        all_pairs=scheme == "pairwise",
        alternative=side,
        margin=margin,
    )

    grid, terms = means.grid, [name for group in asked for name in group.names]
    places = np.repeat([group.rows[0] for group in asked], [len(group.names) for group in asked])
    within = [f" at {place}" if place else "" for place in settings(grid, means.groups, places)]
    names = list(map(str.__add__, terms, within))
    wanting = [
        g.means_in(np.flatnonzero(~known)) for g, known in _by_group(asked, estimable) if not known.all()
    ]
    notes = [
        *means.notes(differences=compared.additive and not asked[0].totals().any()),
        *_scheme_notes(means, scheme, asked[0]),
        *_family_notes(family, means.groups),
        *undefined_notes(
            grid, "contrast" if asked[0].pairs is None else "difference", names, estimable, *wanting
        ),
        *compared.notes,
        *standard_error_notes(fit),
        *family.resampling,
    ]
    kind = {"trend": "Trends in", "custom": "Contrasts of"}.get(
        scheme, "Ratios of" if compared.ratios else "Differences in"
    )
    title = f"{kind} {compared.name} by {':'.join(means.compared)}"
    one_sided = "" if side == "two-sided" else f" one-sided ({side})"
    meaning = _MEANING.get(family.adjust, _FAMILY_MEANING).format(
        level=percent(level), alpha=percent(1 - level)
    )
    spelt_out = list(map(str.__add__, _spelt_out(means, asked, terms), within))
    table = Table(
        {**level_columns(grid, means.groups, places), "term": terms, **family.columns},
        title=f"{title}, with{one_sided} {percent(level)} confidence intervals",
        notes=notes,
        steps=TExplanation(family, spelt_out, partial(_working, scheme, means.labels(), asked), meaning),
    )
    return compared.finished(table, asked)


def tested(
    distribution: NullDistribution,
    means: AdjustedMeans,
    asked: Sequence[Contrasts],
    adjust: str,
    *,
    all_pairs: bool,
    **options: Any,
) -> tuple[TRows, Bools]:
    """The t rows of all groups' contrasts, and which can be estimated. `options` are those of `rows`."""
    parts = [group.weights(means.weights) for group in asked]
    linear = means.grid.linear(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1))
    families = [
        Family(
            len(known),
            means=len(group.means_in(np.flatnonzero(known))) if all_pairs and adjust == "tukey" else None,
            covered=_all_contrasts(means, group)
            if adjust == "scheffe" and group.matrix is not None
            else None,
        )
        for group, known in _by_group(asked, linear.estimable)
    ]
    return distribution.rows(linear, adjust=adjust, families=families, **options), linear.estimable


def _by_group(asked: Sequence[Contrasts], flags: Bools) -> list[tuple[Contrasts, Bools]]:
    return list(zip(asked, np.split(flags, np.cumsum([len(group.names) for group in asked])), strict=False))


def _all_contrasts(means: AdjustedMeans, group: Contrasts) -> Floats:
    """The Q coordinates of differences that span the contrasts among a group's levels."""
    base = np.full_like(group.rows, group.means_in(np.array([0]))[0])
    linear = means.grid.linear(differences(means.weights, group.rows, base))
    return linear.q_coords[linear.estimable]


def _spelt_out(means: AdjustedMeans, asked: Sequence[Contrasts], terms: list[str]) -> list[str]:
    """Names for use in equations, where a difference of numbered levels would read "2 - 1 = 0"."""
    if len(means.compared) > 1 or level_values(means) is None or asked[0].matrix is not None:
        return terms
    levels = [f"{means.compared[0]}[{label}]" for label in means.labels()]
    pairs = [group.pairs for group in asked if group.pairs is not None]
    if not pairs:
        return [f"{levels[row]} - mean" for group in asked for row in group.rows]
    return [f"{levels[later]} - {levels[earlier]}" for later, earlier in np.hstack(pairs).T.tolist()]


def _scheme_notes(means: AdjustedMeans, scheme: str, first: Contrasts) -> list[str]:
    if scheme == "trend":
        labels, by_value = means.labels(), level_values(means) is not None
        return [words.trend(means.compared[0], [labels[row] for row in first.rows], by_value=by_value)]
    totals = zip(first.names, first.totals().tolist(), strict=True)
    return [words.not_summing_to_zero(name, total) for name, total in totals if total]


def _family_notes(family: TRows, groups: Sequence[str]) -> list[str]:
    notes, sizes = list(family.notes), [size for size in family.sizes if size > 1]
    if family.adjust == "none":
        tests = sum(family.sizes)
        return [*notes, marginal.not_adjusted(tests, ":".join(groups))] if tests > 1 else notes
    if len(set(sizes)) > 1:
        notes.append(marginal.smaller_families(min(sizes)))
    if len(family.sizes) > 1:
        notes.append(marginal.family_for_each(":".join(groups)))
    return notes


def _working(scheme: str, labels: Sequence[str], asked: Sequence[Contrasts], row: int) -> list[Step]:
    steps = [Step("Estimate", words.how_estimated(scheme))]
    weighted = (
        (group.rows, weights) for group in asked if group.matrix is not None for weights in group.matrix
    )
    for means, weights in islice(weighted, row, row + 1):
        used = words.weights_used([labels[at] for at in means[weights != 0]], weights[weights != 0].tolist())
        steps.append(Step("Weights", used))
    return steps
