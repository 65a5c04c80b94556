"""The response at given predictors."""

import numpy as np

from lminfer.arrays import Floats
from lminfer.data.opening import Data, open_source
from lminfer.engine.fit import Fit
from lminfer.engine.rows import Rows, gathered, map_rows, new_rows
from lminfer.inference import funnel
from lminfer.inference.options import check_choice, check_probability
from lminfer.table import Table


def predict(fit: Fit, new: Data = None, *, interval: str = "confidence", level: float = 0.95) -> Table:
    """The mean response at each row of `new`, or at the fitted rows, with an interval."""
    level, interval = (
        check_probability(level, "level"),
        check_choice(interval, "interval", ("confidence", "prediction")),
    )

    def work(rows: Rows) -> dict[str, Floats]:
        std_error, df = fit._covariance.of_means(fit, rows)
        if interval == "prediction":
            std_error = np.hypot(std_error, fit.sigma)
        bounds = funnel.interval(rows.mean, std_error * funnel.t_multiplier(level, df))
        return {"estimate": rows.mean, "std_error": std_error, **bounds}

    if new is None:
        parts = gathered(lambda: map_rows(fit, work))
    else:
        source = open_source(new)
        parts = gathered(
            lambda: source.map(fit._schema.predictor_columns, lambda batch: work(new_rows(fit, batch)))
        )
    return Table({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
