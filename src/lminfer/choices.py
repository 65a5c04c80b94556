"""The values of each option that has a fixed set, for signatures, `check_choice` and the shell's completion.

It imports nothing heavy, so that `--help` stays instant.
"""

from typing import Literal, TypeAlias

# For editors and the shell. The value given is looked up in `covariance.ESTIMATORS`.
Cov: TypeAlias = Literal[
    "classical", "robust", "HC0", "HC1", "HC2", "HC3", "welch", "CR3", "CR2", "CR1", "EWC", "NW", "survey"
]

Alternative: TypeAlias = Literal["two-sided", "less", "greater"]

AnalyticReference: TypeAlias = Literal["exact", "asymptotic"]
Resampling: TypeAlias = Literal["bootstrap", "permutation"]
Reference: TypeAlias = Literal[AnalyticReference, Resampling]
ExactOrResampling: TypeAlias = Literal["exact", Resampling]

Adjustment: TypeAlias = Literal["exact", "tukey", "scheffe", "bonferroni", "holm", "fdr", "none"]
PredictionAdjustment: TypeAlias = Literal["none", "bonferroni", "scheffe"]
AdjustmentAcrossModels: TypeAlias = Literal["fdr", "holm", "bonferroni", "permutation", "none"]

PredictionInterval: TypeAlias = Literal["confidence", "prediction", "tolerance"]
CalibrationInterval: TypeAlias = Literal["prediction", "confidence"]
PlottedInterval: TypeAlias = Literal["confidence", "band", "prediction"]
Scale: TypeAlias = Literal["formula", "response"]

AnovaType: TypeAlias = Literal[1, 2, 3, "I", "II", "III"]
Average: TypeAlias = Literal["equal", "observed"]
ContrastMethod: TypeAlias = Literal["pairwise", "control", "consecutive", "mean", "trend"]

Errors: TypeAlias = Literal["normal", "heavy", "skewed", "unequal", "residuals", "clustered", "serial"]
Drawn: TypeAlias = Literal["coefficients", "response", "fitted", "residuals"]
MatrixName: TypeAlias = Literal["X", "XtX_inv", "Q", "H", "vcov"]
Distribution: TypeAlias = Literal["t", "F", "chi2", "normal"]

DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["day-first", "month-first", "year-first"]
ColumnType: TypeAlias = Literal["text", "number", DateOrder]
