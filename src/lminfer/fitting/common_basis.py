"""Several models seen in one basis, once it is certain that they were fitted to the same rows."""

import math
from collections.abc import Sequence

import numpy as np

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.errors import Error, listed, quoted
from lminfer.fitting.absorbed import solve_absorbed
from lminfer.fitting.absorbed.factors import factor_key
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.first_pass import source_statistics
from lminfer.fitting.second_pass import own_source
from lminfer.fitting.submodels import DesignColumn, Submodels, blocks_of
from lminfer.formula.request import all_columns, parsed
from lminfer.formula.schema import Schema, Variable
from lminfer.formula.syntax import label
from lminfer.numerics.doubles import Doubles, two_sum, widen
from lminfer.numerics.layout import CONSTANT, Block, BlockSpan, divisors, entry_values
from lminfer.numerics.matrices import add_congruence
from lminfer.numerics.tiles import SCALE, SHIFT
from lminfer.text.catalogue import anova as anova_words

# Two passes over the same rows agree to about 1e-15, however they are batched.
_AGREEMENT = 1e-12


class UnmatchedError(Error):
    """The models' columns could not be matched by their names."""


def _spelt(variable: Variable) -> str:
    return f"{variable.learning}({label(variable.node)})"


class Placed:
    """A model in a host's basis. KeyError if the host lacks one of its columns."""

    def __init__(self, fit: Estimates, host: Submodels) -> None:
        self.fit, self.host, schema = fit, host, fit.schema
        self._own = BlockSpan(blocks_of(schema.terms))
        modelled = list(enumerate(host.schema.variables[: host.schema.modelled]))
        numbers = {_spelt(variable): at for at, variable in modelled}
        # Where the origin does not matter, x and scale(x) are one variable.
        any_origin = all(len(self._own.free(b)) == len(divisors(b[0])) - 1 for b in self._own.blocks)
        alike = {label(variable.node): at for at, variable in modelled}
        self.variables = [
            numbers[_spelt(v)]
            if _spelt(v) in numbers or not any_origin or at == schema.response
            else alike[label(v.node)]
            for at, v in enumerate(schema.variables[: schema.modelled])
        ]
        factors = {_unreferenced(host.schema, at): at for at in range(len(host.schema.factors))}
        self.factors = [factors[_unreferenced(schema, at)] for at in range(len(schema.factors))]
        self.response = self.variables[schema.response]
        self.span = BlockSpan(map(self._block, self._own.blocks))
        hosted = BlockSpan(
            (host.layout.monomials[c], host.layout.groupings[g] if g >= 0 else ())
            for c, g in host.layout.slots
        )
        if not all(block in hosted for block in self.span.blocks):
            raise KeyError(fit.formula)

    def _block(self, block: Block) -> Block:
        monomial, grouping = block
        return tuple(sorted(self.variables[v] for v in monomial)), tuple(
            sorted({self.factors[f] for f in grouping})
        )

    def column(self, column: DesignColumn) -> DesignColumn:
        """One of the model's columns, in the host's numbering."""
        monomial, grouping = self._block((column.monomial, column.grouping))
        places = [[self.factors[f] for f in column.grouping].index(factor) for factor in grouping]
        cells = {tuple(cell[k] for k in places): sign for cell, sign in column.cells.items()}
        return DesignColumn(
            monomial, grouping, cells, frozenset(self._block((d, ()))[0] for d in column.free)
        )

    def difference(self) -> str | None:
        """What differs between the model's cross-products and the host's, in words; None if nothing does."""
        fit, schema = self.fit, self.fit.schema
        own = Submodels(schema, fit.moments)
        blocks = [CONSTANT, ((schema.response,), ()), *self._own.blocks]
        columns = [DesignColumn(*block, {cell: 1}) for block in blocks for cell in own.members(*block)]
        shifts = fit.moments.scaling[SHIFT, 1 : schema.modelled + 1]
        mine = _cross_products(own, columns, dict(enumerate(shifts)))
        theirs = _cross_products(
            self.host, list(map(self.column, columns)), dict(zip(self.variables, shifts, strict=True))
        )
        scaling, other = fit.moments.scaling, self.host.moments.scaling
        ratios = scaling[SCALE, 1 : schema.modelled + 1] / other[SCALE, np.add(self.variables, 1)]
        weight = math.sqrt(
            scaling[SCALE, own.layout.weight_column] / other[SCALE, self.host.layout.weight_column]
        )
        with np.errstate(all="ignore"):
            gains = weight * np.array([ratios[list(column.monomial)].prod() for column in columns])
            lengths = np.sqrt(np.diagonal(mine))
            apart = ~(
                np.abs(mine - theirs * np.outer(gains, gains)) <= _AGREEMENT * np.outer(lengths, lengths)
            )
        if not apart.any():
            return None
        first = int(np.argmax(np.tril(apart).any(axis=1)))
        if first < 2:
            return f"the values of the response {quoted(schema.response_name)}" if first else "the weights"
        names = [label(schema.variables[v].node) for v in dict.fromkeys(columns[first].monomial)]
        names += [schema.factors[f].name for f in columns[first].grouping]
        return f"the values of {listed(map(quoted, names), last='or')}"


def _unreferenced(schema: Schema, factor: int) -> str:
    """A factor's label without factor(), which changes no cell."""
    node = schema.factors[factor].node
    while node[:2] == ("call", "factor"):
        node = node.children[0]
    return label(node)


def _cross_products(models: Submodels, columns: Sequence[DesignColumn], origins: dict[int, float]) -> Floats:
    """Of some columns, with each variable measured from an origin and in the moments' scale."""
    scaling, layout, entries = models.moments.scaling, models.layout, models.entries(columns)
    displacement: Doubles = widen(np.zeros(layout.column_count))
    numbers = np.add(list(origins), 1)
    with np.errstate(all="ignore"):
        displacement[:, numbers] = two_sum(scaling[SHIFT, numbers], -np.array(list(origins.values())))
        displacement[:, numbers] *= scaling[SCALE, numbers]
        values = np.empty((2, len(entries)))
        entry_values(layout.products, entries, displacement, values)
    out, needed = np.zeros((2, len(columns), len(columns))), values[0] != 0
    add_congruence(entries[needed], np.ascontiguousarray(values[:, needed]), models.moments.gram, out)
    high: Floats = out[0]
    return high


def offset_change(first: Estimates, second: Estimates) -> Variable | None:
    """How two models' offsets differ, as a variable."""
    offsets = [{label(node) for node in fit.schema.offsets} for fit in (first, second)]
    if offsets[0] == offsets[1]:
        return None
    added = "".join(f" + ({text})" for text in sorted(offsets[0] - offsets[1]))
    taken = "".join(f" - ({text})" for text in sorted(offsets[1] - offsets[0]))
    node = parsed(f"0{added}{taken} ~ 1").response
    assert node is not None
    return Variable(node)


def _union_formula(fits: Sequence[Estimates]) -> str:
    terms = ["1"]
    for fit, following in zip(fits, [*fits[1:], fits[-1]], strict=True):
        schema, change = fit.schema, offset_change(fit, following)
        for monomial, grouping in BlockSpan(blocks_of(schema.terms)).blocks:
            parts = [f"factor({_unreferenced(schema, factor)})" for factor in grouping]
            if monomial:
                parts.append(f"I({' * '.join(_spelt(schema.variables[v]) for v in monomial)})")
            terms.append(":".join(parts) or "1")
        if schema.offsets:
            terms.append(f"I({_spelt(schema.variables[schema.response])})")
        if change:
            terms.append(f"I({_spelt(change)})")
    formula = f"{label(fits[-1].schema.response_node)} ~ {' + '.join(dict.fromkeys(terms))}"
    absorbed = [
        ":".join([*map(label, term.factors), *([f"numeric({label(term.slope)})"] if term.slope else [])])
        for term in parsed(fits[-1].formula).absorbed
    ]
    return f"{formula} | {' + '.join(absorbed)}" if absorbed else formula


def absorbed_terms(fit: Estimates) -> dict[tuple[frozenset[str], str], str]:
    """Each absorbed term's factors and slope, however they are spelt, with its name."""
    terms = parsed(fit.formula).absorbed
    return {(factor_key(term.factors), label(term.slope) if term.slope else ""): term.name for term in terms}


def _read_together(fits: Sequence[Estimates], data: Data) -> Submodels:
    """One pass for the cross-products of all the models' columns."""
    learnt = {call[0]: call for fit in fits for call in fit.schema.request.learnt}
    lacking: list[str] = []
    for fit in reversed(fits):
        if data is None and fit.source is None:
            continue
        request = fit.schema.request._replace(
            formula=_union_formula(fits), dot=(), learnt=tuple(learnt.values())
        )
        source = own_source(fit, data)
        if not (lacking := [name for name in all_columns(request) if not source.matches(name)]):
            if fits[-1].effects.absorbed:
                sufficient = solve_absorbed(request, source).sufficient
            else:
                sufficient = source_statistics(request, source, precise=True)
            if not (sufficient.schema and sufficient.moments and round(sufficient.moments.count) == fit.n):
                raise Error(anova_words.other_rows_complete(source.origin))
            return Submodels(sufficient.schema, sufficient.moments)

    raise UnmatchedError(anova_words.nesting_needs_rows(lacking))


def place_together(fits: Sequence[Estimates], data: Data) -> list[Placed]:
    """The models in the basis of the last, or else in one that is read from the rows."""
    last = fits[-1]
    if not any(offset_change(fit, last) for fit in fits):
        host = Submodels(last.schema, last.moments)
        try:
            return [Placed(fit, host) for fit in fits]
        except KeyError:
            pass
    host = _read_together(fits, data)
    return [Placed(fit, host) for fit in fits]


def block_of(variable: Variable, host: Submodels) -> Block:
    return ([_spelt(known) for known in host.schema.variables].index(_spelt(variable)),), ()
