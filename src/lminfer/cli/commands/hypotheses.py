"""Commands about coefficients and their combinations."""

from typing import TYPE_CHECKING, Any

import lminfer as lm
from lminfer.choices import Adjustment
from lminfer.cli.options import (
    ADJUST_ACROSS,
    ALPHA,
    ALTERNATIVE,
    AT,
    AVERAGE,
    CONTROL,
    EACH,
    EXPLAIN,
    LETTERS,
    LEVEL,
    METHOD,
    NEW_ROWS,
    REFERENCE,
    REFERENCE_NAMES,
    RESAMPLING,
    SCALE,
    on_model,
)
from lminfer.cli.parsing import Option
from lminfer.cli.values import names, number, numbers, weights_by_level
from lminfer.errors import Error, counted
from lminfer.text.catalogue import usage
from lminfer.text.catalogue.contrasts import two_contrasts
from lminfer.text.catalogue.slopes import one_predictor

if TYPE_CHECKING:
    from lminfer.cli.call import Call

_GRID = (
    Option("--by", "FACTOR,...", "Within each level of other factors.", names, True),
    AT.about("A covariate's values, or some levels of a factor; repeatable."),
    AVERAGE,
    SCALE,
    LEVEL,
    EXPLAIN,
)
_MARGIN = Option("--margin", "SIZE", "Test equivalence within this distance of the null.", number)


@on_model(ALPHA, *REFERENCE, EXPLAIN, *EACH, ADJUST_ACROSS, words="[HYPOTHESIS...]")
def test(call: "Call") -> "lm.Table":
    """The F test that several hypotheses all hold.

    A bare term stands for all its coefficients. With no hypothesis, this is the overall test.

    lminfer test examples/cars.csv "mpg ~ weight + hp" "weight = 0" "hp = -0.03"
    lminfer test examples/cars.csv "mpg ~ weight + origin" origin --explain
    lminfer test examples/cars.csv "mpg ~ weight + hp" hp --by origin --adjust holm
    """
    model = call.model_or_each(only_each=["adjust"])
    return model.test(*call.words, **call.given("alpha", *REFERENCE_NAMES, "adjust"))


@on_model(
    LEVEL,
    ALTERNATIVE,
    _MARGIN,
    Option(
        "--adjust",
        "METHOD",
        "Treat the rows as a family: exact, scheffe, bonferroni, holm or fdr. The last three also work "
        "across --by or --responses, and permutation across --responses.",
        choices=Adjustment,
    ),
    *REFERENCE,
    EXPLAIN,
    *EACH,
    words="[HYPOTHESIS...]",
)
def estimate(call: "Call") -> "lm.Table":
    """A t test and a confidence interval for each hypothesis.

    A bare expression means "= 0".

    lminfer estimate examples/cars.csv "mpg ~ weight + hp" "1000*weight" "-hp"
    lminfer estimate examples/cars.csv "mpg ~ weight + hp" hp --reference bootstrap --runs 999
    lminfer estimate cars.lm "hp = -0.02" --alternative less --explain
    """
    if not call.words:
        raise call.misuse(usage.hypothesis_needed())
    model = call.model_or_each()
    return model.estimate(
        *call.words, **call.given("level", "alternative", "margin", "adjust", *REFERENCE_NAMES)
    )


@on_model(
    ALPHA,
    *NEW_ROWS,
    Option("--null", "VALUE", "With new rows, the mean response under the null.", number),
    EXPLAIN,
    words="[HYPOTHESIS...]",
)
def retention(call: "Call") -> "lm.Table":
    """The estimates that would keep each null hypothesis.

    lminfer retention examples/cars.csv "mpg ~ weight + hp" "hp = -0.03"
    lminfer retention cars.lm --at weight=3000,hp=200 --null 27
    """
    return call.model().retention(*call.words, **call.new_rows(), **call.given("null", "alpha"))


@on_model(
    LEVEL,
    Option("--contains", "VALUE,...", "Say whether the region holds this point; repeatable.", names, True),
    Option("--boundary", "N", "List N points on the region's edge.", number),
    EXPLAIN,
    words="[TERM...]",
)
def region(call: "Call") -> "lm.Table":
    """The joint confidence region of several coefficients.

    The table gives the least and the greatest value that each has in the region.

    lminfer region examples/cars.csv "mpg ~ weight + hp" weight hp
    lminfer region cars.lm weight hp --contains -0.005,-0.03 --contains 0,0
    lminfer region cars.lm weight hp --boundary 100 --output ellipse.csv
    """
    from lminfer.table.digits import percent

    found = call.model().region(*call.words, **call.given("level"))
    if call.option("contains"):
        call.refuse(["boundary"], "--contains asks another question")
        points: Any = [numbers(point, "--contains") for point in call.option("contains")]
        title, more = "Points against", {"inside": [found.contains(point) for point in points]}
    elif call.option("boundary") is not None:
        points = found.boundary(call.option("boundary"))
        title, more = f"{counted(len(points), 'point')} on the edge of", {}
    else:
        return found.to_table()
    labels = [f"`{name}`" if name in more else name for name in found.names]
    return lm.Table(
        dict(zip(labels, zip(*points, strict=True), strict=True)) | more,
        title=f"{title} the {percent(found.level)} confidence region",
        notes=found.notes,
        steps=lambda: found.explain().steps,
    )


def _is_in(formula: str, name: str) -> bool:
    from lminfer.formula.request import outline
    from lminfer.formula.syntax import normalized

    names = outline(normalized(f"y {formula[formula.find('~') :]}"))
    return names.has_dot or "(" in name or name.casefold() in map(str.casefold, names.mentioned)


def model_and_by(call: "Call") -> "tuple[lm.Model | lm.Models, list[str] | None]":
    """--by names a factor of the model or, if the formula lacks the column, groups with a model each."""
    by = call.gathered("by")
    groups = [name for name in by if call.formulas and not _is_in(call.formulas[0], name)]
    return call.model_or_each(by=groups), [name for name in by if name not in groups] or None


def _grid_call(call: "Call") -> "tuple[lm.Model | lm.Models, dict[str, Any]]":
    if not call.words:
        raise call.misuse(usage.factor_needed())
    model, by = model_and_by(call)
    return model, {"term": call.words, "by": by, "at": call.at()} | call.given("level", "average", "scale")


@on_model(
    *_GRID,
    LETTERS,
    Option("--adjust", "METHOD", "For --letters, as in contrasts.", choices=Adjustment),
    EACH[1],
    words="FACTOR...",
)
def means(call: "Call") -> "lm.Table":
    """Adjusted means at each level of a factor.

    Other factors' levels get equal weight, and covariates are held at their means. Several factors give
    every combination.

    lminfer means examples/cars.csv "mpg ~ weight + origin" origin
    lminfer means examples/cars.csv "mpg ~ weight * origin" origin --at weight=2500,3500
    """
    model, options = _grid_call(call)
    return model.means(**options, **call.given("letters", "adjust"))


@on_model(
    METHOD,
    CONTROL,
    Option("--custom", "WEIGHTS", 'As "NAME: LEVEL=WEIGHT,..."; repeatable.', weights_by_level, True),
    ALTERNATIVE,
    _MARGIN,
    Option(
        "--adjust",
        "METHOD",
        "exact (default), tukey, scheffe, bonferroni, holm, fdr or none.",
        choices=Adjustment,
    ),
    *RESAMPLING,
    *_GRID,
    EACH[1],
    words="FACTOR...",
)
def contrasts(call: "Call") -> "lm.Table":
    """Differences between adjusted means, tested as a family.

    lminfer contrasts examples/cars.csv "mpg ~ weight + origin" origin
    lminfer contrasts examples/cars.csv "mpg ~ weight + origin" origin --control Europe --adjust holm
    lminfer contrasts examples/cars.csv "mpg ~ origin" origin --custom "US: America=2,Europe=-1,Japan=-1"
    """
    model, options = _grid_call(call)
    if custom := call.option("custom"):
        options["custom"], given = dict(custom), [name for name, _ in custom]
        if len(options["custom"]) < len(given):
            raise Error(two_contrasts(max(given, key=given.count)))
    return model.contrasts(
        **options, **call.given("method", "control", "adjust", "alternative", "margin", *REFERENCE_NAMES)
    )


@on_model(
    Option("--by", "COLUMN,...", "Average within each group of rows.", names, True),
    AT.about("Values of a predictor to put into every row; repeatable."),
    LEVEL,
    EXPLAIN,
    words="PREDICTOR",
)
def slopes(call: "Call") -> "lm.Table":
    """The average slope of the mean response in one predictor.

    It is the exact derivative, through logs, powers, splines and interactions, averaged over the rows used.

    lminfer slopes examples/cars.csv "mpg ~ origin * log(weight)" weight --by origin
    lminfer slopes examples/cars.csv "mpg ~ spline(weight, 3)" weight --at weight=2500,3500
    """
    if len(call.words) != 1:
        raise call.misuse(one_predictor(" ".join(call.words)))
    options = {"by": call.gathered("by") or None, "at": call.at(), **call.given("level")}
    return call.model().slopes(call.words[0], **options)
