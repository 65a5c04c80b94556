"""Linear mixed models by REML: y = Xβ + Zb + e, where b has covariance σ²Ψ and y has σ²V = σ²(I + ZΨZᵀ)."""
