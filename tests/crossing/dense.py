"""Every model from its definition, with n × n matrices: frequencies as repeated rows, effects as dummies."""

from functools import cached_property
from itertools import product

import numpy as np
from covariance.textbook import inverse_root
from crossing.cases import ABSORBED, RANDOM


def same(labels):
    return 1.0 * (labels[:, None] == labels)


def dummies(labels):
    return 1.0 * (labels[:, None] == np.unique(labels))


def are_variances(theta):
    return (theta[:3] > 0).all() and (len(theta) < 4 or theta[3] ** 2 <= theta[1] * theta[2])


class Dense:
    """Rows are whitened, so an estimate is aᵀy, the residuals are e = My, and a variance is eᵀQe."""

    interior = True

    def __init__(self, case, clean):
        self.case, self.cov = case, case.cov
        if self.cov == "classical" and case.weights == "sampling":
            self.cov = "robust"
        counts = clean["f"].to_numpy() if "frequencies" in case.options else np.ones(len(clean), int)
        self.first = np.cumsum(counts) - counts
        self.rows = rows = {name: np.repeat(clean[name].to_numpy(), counts) for name in clean.columns}
        self.n = len(rows["y"])
        self.w = rows["w"] if case.weights in ("weights", "both", "sampling") else np.ones(self.n)
        if case.weights == "sampling":
            self.w = self.w / self.w.mean()
        self.response = np.log(rows["y"]) if case.response == "log(y)" else rows["y"]
        self.names, self.design = list(self.columns(rows)), self.matrix(rows)
        self.rank = np.linalg.matrix_rank(self.design)
        self.df_resid = self.n - self.rank
        self.white = np.diag(np.sqrt(self.w))
        if case.effects in RANDOM:
            self.fit_variances()
        self.y, self.A = self.white @ self.response, np.linalg.pinv(self.white @ self.design, rcond=1e-11)
        self.M = np.eye(self.n) - self.white @ self.design @ self.A
        self.b, self.e = self.A @ self.y, self.M @ self.y
        self.sigma = np.sqrt(self.e @ self.e / self.df_resid)

    def columns(self, rows):
        levels = {f"g[{level}]": rows["g"] == level for level in "bc"}
        columns = {"Intercept": np.ones(len(rows["g"]))}
        columns |= {name: rows[name] for name in "xz" if name in self.case.terms}
        columns |= levels if "g" in self.case.terms else {}
        return columns | {f"x:{name}": rows["x"] * levels[name] for name in levels if "*" in self.case.terms}

    def matrix(self, rows):
        parts = list(self.columns(rows).values())
        if self.case.effects in ABSORBED:
            for name in ("firm", "h"):
                if name in self.case.effects:
                    parts.append(rows[name][:, None] == np.unique(self.rows[name]))
            if "[u]" in self.case.effects:
                parts.append(parts[-1] * rows["u"][:, None])
        return np.column_stack(parts).astype(float)

    def unit(self, *names):
        return np.eye(self.design.shape[1])[[self.names.index(name) for name in names]]

    def fit_variances(self):
        """REML, by Fisher scoring."""
        firm, u, X, y = same(self.rows["firm"]), self.rows["u"], self.design, self.response
        parts = [np.diag(1 / self.w), firm]
        parts += [same(self.rows["h"])] if "h" in self.case.effects else []
        parts += [firm * np.outer(u, u), firm * np.add.outer(u, u)] if "u" in self.case.effects else []
        self.parts = parts = np.array(parts)
        theta = np.array([1, 1, 1, 0][: len(parts)]) * y.var() / 8
        for _ in range(100):
            inverse = np.linalg.inv(np.tensordot(theta, parts, 1))
            self.P = P = inverse - inverse @ X @ np.linalg.solve(X.T @ inverse @ X, X.T @ inverse)
            turned, moved = P @ parts, parts @ P @ y
            expected = np.einsum("aij,bji->ab", turned, turned) / 2
            step = np.linalg.solve(expected, moved @ P @ y / 2) - theta
            # At a boundary these steps do not shrink, and the plain route is the only reference.
            if interior := np.abs(step).max() < 1e-9 * theta[0]:
                break
            while not are_variances(theta + step):
                step /= 2
            theta = theta + step
        self.interior = interior
        self.theta, self.information = theta, moved @ P @ moved.T - expected
        self.white = inverse_root(np.tensordot(theta / theta[0], parts, 1))

    def by_cluster(self, labels, power):
        """Each cluster's block of M, to the power −1 or, as Bell and McCaffrey weight it, −1/2."""
        block = self.M * same(labels)
        if power == 1:
            return np.linalg.matrix_power(inverse_root(block), 2)
        return inverse_root(block / np.outer(self.w, self.w)) / self.w[:, None]

    @cached_property
    def sandwiches(self):
        """(B, K) for each way, where v = sᵀKs for the scores s = (Ba)·e."""
        cov, n, eye = self.cov, self.n, np.eye(self.n)
        firm, t, row = self.rows["firm"], self.rows["t"], np.arange(self.n)
        periods, ways = len(set(t)), [firm, t, firm * 1000 + t][: 3 if "two-way" in cov else 1]
        if cov.startswith("HC"):
            power = {"HC2": 0.5, "HC3": 1}.get(cov, 0)
            return [(np.diag(np.diag(self.M) ** -power), eye * (n / self.df_resid if cov == "HC1" else 1))]
        if cov.endswith("CR1"):
            count = len(set(firm))
            nested = count - 1 if "firm" in self.case.effects else 0
            return [
                (eye, same(way) * count / (count - 1) * (n - 1) / (self.df_resid + nested)) for way in ways
            ]
        if cov == "robust" or "CR" in cov:
            power = 0.5 if cov == "CR2" else 1
            return [(self.by_cluster(way, power), same(way)) for way in ([row] if cov == "robust" else ways)]
        if cov == "EWC":
            waves = np.cos(np.pi * np.outer(t + 0.5, np.arange(int(0.4 * periods ** (2 / 3))) + 1) / periods)
            return [(eye, waves @ waves.T)]
        if cov == "NW":
            bartlett = np.maximum(1 - np.abs(t[:, None] - t) / 3, 0)
            return [(eye, bartlett * periods / (periods - 1) * (n - 1) / self.df_resid)]
        units, strata = firm if "clusters" in cov else row, self.rows["stratum"]
        counts = np.array([len(set(units[strata == stratum])) for stratum in strata])
        return [(eye, (same(units) - same(strata) / counts) * counts / (counts - 1))]

    @cached_property
    def omega(self):
        t = self.rows["t"]
        return 0.7 ** np.abs(t[:, None] - t) if self.cov == "EWC" else np.eye(self.n)

    def forms(self, a, way=0):
        """Q for each two rows of a."""
        if self.cov == "classical":
            return (a @ a.T)[..., None, None] * np.eye(self.n) / self.df_resid
        if self.cov == "welch":
            cells = same(self.rows["g"])
            return ((a[:, None] * a) @ cells / (cells.sum(axis=0) - 1))[..., None] * np.eye(self.n)
        B, K = self.sandwiches[way]
        Q = np.einsum("si,tj->stij", a @ B.T, a @ B.T) * K
        return (Q + Q.transpose(1, 0, 2, 3)) / 2

    def corrected(self, a, way=0):
        """Q without its bias under Ω, and the Wishart degrees of freedom."""
        N, whiten = self.M @ self.omega @ self.M, inverse_root(a @ self.omega @ a.T / np.sum(a * a))
        Q = self.forms(whiten @ a, way)
        scale = inverse_root(np.einsum("stij,ij->st", Q, N) / np.sum(a * a))
        S = self.forms(scale @ whiten @ a, way) @ N / np.sum(a * a)
        df = len(a) * (len(a) + 1) / (2 * np.einsum("stij,stji", S, S))
        return self.forms(a if self.cov == "CR2" else np.linalg.solve(whiten, scale @ whiten @ a), way), df

    def variance(self, L, e=None):
        """The covariance of Lb, for each row of residuals, and its degrees of freedom."""
        a, e, cov = L @ self.A, self.e if e is None else e, self.cov
        value = lambda Q: np.einsum("...i,st...i->...st", e, e @ Q)  # noqa: E731
        if cov == "two-way CR3":
            parts = [self.corrected(a, way) for way in range(3)]
            one, other, both = (value(Q) for Q, _ in parts)
            return max(one, other, one + other - both), min(df for _, df in parts[:2])
        if cov == "two-way CR1":
            one, other, both = (value(self.forms(a, way)) for way in range(3))
            return one + other - both, len(set(self.rows["firm"])) - 1
        if cov in ("robust", "CR2", "CR3", "EWC"):
            Q, df = self.corrected(a)
            return value(Q), df
        V = value(self.forms(a))
        if cov == "welch":
            cells = dummies(self.rows["g"])
            free = cells.sum(axis=0) - 1
            shares = (a[0] ** 2 @ cells) * (self.e**2 @ cells) / free
            return V, shares.sum() ** 2 / (shares**2 / free).sum()
        if self.case.effects in RANDOM:
            gradient = self.parts @ (a[0] @ self.white) @ (a[0] @ self.white)
            return V, 2 * V[0, 0] ** 2 / (gradient @ np.linalg.solve(self.information, gradient))
        firms = len(set(self.rows["firm"]))
        counts = {"CR1": firms - 1, "NW": len(set(self.rows["t"])) - 1, "strata": self.n - 2}
        return V, (counts | {"clusters in strata": firms - 2}).get(cov, self.df_resid)

    def t(self, L):
        """Estimates, standard errors and degrees of freedom."""
        variances, df = zip(*(self.variance(row[None]) for row in L), strict=True)
        variances = np.ravel(variances)
        return L @ self.b, np.sqrt(np.where(variances > 0, variances, np.nan)), np.array(df, float)

    def f(self, L):
        """F and its denominator's degrees of freedom; NaN for those that have a rule of their own."""
        q = len(L)
        if q > 1 and (self.cov == "welch" or "two-way" in self.cov):
            return np.nan, np.nan
        V, df = self.variance(L)
        wald = L @ self.b @ np.linalg.solve(V, L @ self.b) / q
        if self.cov in ("robust", "CR2", "CR3", "EWC"):
            return (wald * (df - q + 1) / df, df - q + 1) if df > q - 1 else (np.nan, np.nan)
        return wald, np.nan if q > 1 and self.case.effects in RANDOM else df

    def bootstrap(self, row):
        """The p-value over all the clusters' patterns of signs."""
        a, firms = row @ self.A, dummies(self.rows["firm"])
        restricted = self.e + a * (a @ self.y) / (a @ a)
        draws = np.array(list(product([1, -1], repeat=firms.shape[1]))) @ firms.T * restricted
        t = np.abs(draws @ a) / np.sqrt(self.variance(row[None], draws @ self.M)[0].ravel())
        return np.mean(t >= t[0] * (1 - 1e-9))
