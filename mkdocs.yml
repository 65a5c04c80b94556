site_name: lminfer
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - tools/reference.py
nav:
  - index.md
  - Jobs:
      - tutorial.md
      - experiments.md
      - panels.md
      - time-series.md
      - ab-test.md
      - calibration.md
  - Learn:
      - intervals.md
      - why.md
      - switching.md
  - Data and models:
      - fitting.md
      - formulas.md
      - fixed-effects.md
      - random-effects.md
      - files.md
      - large-data.md
      - many-models.md
      - saved-models.md
  - Inference:
      - hypotheses.md
      - prediction.md
      - anova.md
      - comparisons.md
      - robust.md
      - diagnostics.md
      - simulation.md
  - Results:
      - tables.md
      - plots.md
      - reports.md
  - Reference:
      - api.md
      - command-line.md
      - methods.md
      - benchmarks.md
      - architecture.md
