"""The geometry of a fit: projections, the residual space and normal draws."""
