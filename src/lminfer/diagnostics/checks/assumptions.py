"""The assumptions that are checked, and the form of a finding about one."""

import math
from typing import NamedTuple

from lminfer.text.catalogue import checks

# For each of five tests, so that together they fault about one sound data set in twenty.
ALPHA = 0.01
SUSPECT = 0.05  # the p-value below which a large departure is unclear


class Diagnosis(NamedTuple):
    statistic: float = math.nan
    p_value: float = math.nan
    effect: float = math.nan
    verdict: str = "not checked"
    detail: str = ""  # what was found, or why it could not be checked
    remedy: str = ""  # in place of the usual one
    endangers: str = ""  # likewise
    measure: str = ""  # likewise

    def doubted(self, reason: str) -> "Diagnosis":
        """An alarm that another fault could account for is only unclear."""
        return self._replace(verdict="unclear", detail=reason) if self.verdict == "alarm" else self

    def allowed_for(self, detail: str, remedy: str) -> "Diagnosis":
        """Under standard errors that are robust to it."""
        return self._replace(
            verdict="handled" if self.verdict == "alarm" else self.verdict, detail=detail, remedy=remedy
        )


def verdict_of(evident: bool, matters: bool) -> str:
    return "ok" if not evident else "alarm" if matters else "minor"


def unproven(finding: Diagnosis, large: bool) -> Diagnosis:
    """A large departure that is not evident is not "ok" either."""
    if finding.verdict == "ok" and large:
        return finding._replace(verdict="unclear", detail=checks.unproven(finding.detail))
    return finding


class Assumption(NamedTuple):
    """What the table and its explanation say of one check."""

    name: str  # of the departure from it
    measure: str  # what the effect is
    endangers: str
    remedy: str
    null: str
    statistic: str
    matters: str


UNEQUAL_VARIANCE = Assumption(
    "unequal variance",
    "SD spread",
    "all tests and intervals",
    checks.use_robust_errors(),
    "The errors have one variance, after any weights.",
    "χ² for the regression of the residuals' size on the fitted value, the distance from the centre, the "
    "weights or all the predictors, whichever is the strongest",
    "the errors' standard deviation varies by 15% or more",
)
NON_NORMALITY = Assumption(
    "non-normality",
    "skewness",
    "p-values, predictions",
    "transform the response, as by log()",
    "The errors are normal.",
    "z for the skewness or the kurtosis of the standardized residuals, whichever is the worse",
    "the skewness is 1 or more in size, or the excess kurtosis is outside −1.5 to 2",
)
CURVATURE = Assumption(
    "curvature",
    "partial R²",
    "estimates, predictions",
    "add a power, as by poly()",
    "No further power of a predictor, or of the fitted value, belongs in the model.",
    "t for the added power that improves the fit the most",
    "the power explains 2% or more of the residual variance",
)
SERIAL_CORRELATION = Assumption(
    "serial correlation",
    "correlation",
    "all tests and intervals",
    checks.use_time_or_clusters(),
    "The errors of neighbouring rows are uncorrelated.",
    "z = correlation × √(ν + 2), with the correlation taken from what fitting alone gives",
    "the correlation is 0.15 or more in size",
)
OUTLIERS = Assumption(
    "outliers",
    "fall in σ",
    "estimates and σ",
    "",
    "Every row follows the model.",
    "The largest studentized residual in size, a t on ν − 1 degrees of freedom",
    "without the outliers σ falls by 2% or more, or one moves the fit by half a standard error",
)
LEVERAGE = Assumption(
    "leverage",
    "leverage",
    "slopes resting on a row",
    "",
    "",
    "The largest leverage, over the average",
    "it reaches 0.8, or 0.5 in a row that is 2 standard deviations from the fit of the others",
)
COLLINEARITY = Assumption(
    "collinearity",
    "SE factor",
    "single coefficients",
    checks.test_together(),
    "",
    "The largest variance inflation among the main effects, for each degree of freedom",
    "an inflation of 10 or more leaves a term with the precision of fewer than 100 rows",
)
LACK_OF_FIT = Assumption(
    "lack of fit",
    "share of SSE",
    "estimates, predictions",
    "add powers or interactions",
    "The mean response has the model's form.",
    "F for the replicates' means about the fit, against their own scatter",
    "it accounts for 2% or more of the residual variance",
)
FILL_VALUES = Assumption(
    "fill values",
    "",
    "everything",
    "make the code missing",
    "",
    "The number of columns with a code such as -999",
    "the code lies far from the column's other values",
)
NON_NORMAL_EFFECTS = NON_NORMALITY._replace(
    endangers="predictions, variances",
    null="The effects are normal.",
    statistic="z for the skewness or the kurtosis of the standardized effects, whichever is the worse",
)
OUTLYING_EFFECTS = OUTLIERS._replace(
    measure="fall in SD",
    endangers="estimates and variances",
    null="Every level is from one population.",
    statistic="The t of the furthest standardized effect against the others",
    matters="without it their standard deviation falls by 2% or more",
)

# Those that need the residuals, and all those of any model, in the order of the table.
OF_RESIDUALS = UNEQUAL_VARIANCE, NON_NORMALITY, CURVATURE, SERIAL_CORRELATION, OUTLIERS, LEVERAGE
IN_ORDER = *OF_RESIDUALS, COLLINEARITY, LACK_OF_FIT
