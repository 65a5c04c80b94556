"""Methods for the geometry of a fit, and for simulating from it."""

from lminfer.engine.fit import Fit
from lminfer.inference import adjusting, drawing, reflecting
from lminfer.inference.simulation import simulating


class Geometry(Fit):
    adjusted = adjusting.adjusted
    independent_residuals = reflecting.independent_residuals
    draw = drawing.draw
    simulate = simulating.simulate
