"""Robust covariances from their definitions, with full matrices, and simulated rows to try them on."""

import numpy as np


def simulated(seed=0, sizes=(3, 5, 8, 13, 21, 4, 9, 30, 2, 1), levels=3):
    rng = np.random.default_rng(seed)
    cluster = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    n = len(cluster)
    x = rng.normal(size=n) + rng.normal(size=len(sizes))[cluster]
    z = rng.exponential(size=n)
    return {
        "y": 1 + x - z + rng.normal(size=len(sizes))[cluster] + rng.normal(size=n) * (1 + z),
        "x": x,
        "z": z,
        "g": np.array([f"g{level:02}" for level in rng.permutation(n) % levels]),
        "cl": cluster,
        "w": np.exp(rng.normal(size=n)),
        "f": rng.integers(1, 4, n),
    }


def design(data, *factors):
    dummies = [data[name] == level for name in factors for level in np.unique(data[name])[1:]]
    return np.column_stack([np.ones(len(data["y"])), data["x"], data["z"], *dummies])


def inverse_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-11
    return vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T


class Textbook:
    def __init__(self, X, y, cov, cluster=None, weights=None):
        n, k = X.shape
        self.X, self.w = X, np.ones(n) if weights is None else weights
        self.bread = np.linalg.inv(X.T * self.w @ X)
        self.estimate = self.bread @ (X.T * self.w) @ y
        self.residual_maker = np.eye(n) - X @ self.bread @ X.T * self.w
        residual, room = self.residual_maker @ y, np.diag(self.residual_maker)
        self.groups = [np.flatnonzero(cluster == g) for g in np.unique(cluster)] if cov[0] == "C" else None
        if self.groups:
            count = len(self.groups)
            scale = np.sqrt(count / (count - 1) * (n - 1) / (n - k))
            self.maps = [
                X[rows].T
                * self.w[rows]
                @ (self.adjustment(rows) if cov == "CR2" else scale * np.eye(len(rows)))
                for rows in self.groups
            ]
            scores = np.array([m @ residual[rows] for m, rows in zip(self.maps, self.groups, strict=True)])
        else:
            room = np.where(room < 1e-10, np.inf, room)
            times = {"HC0": 1, "HC1": n / (n - k), "HC2": 1 / room, "HC3": 1 / room**2}[cov]
            scores = X * (self.w * residual * np.sqrt(times))[:, None]
        self.vcov = self.bread @ scores.T @ scores @ self.bread
        self.std_error = np.sqrt(np.diag(self.vcov))

    def adjustment(self, rows):
        """Bell and McCaffrey's, for a working model whose variances are 1 / weight."""
        root, block = np.diag(self.w[rows] ** -0.5), self.residual_maker[rows]
        return root @ inverse_root(root @ (block / self.w @ block.T) @ root) @ root

    def wishart_df(self, L):
        L = np.atleast_2d(L)
        pairs = zip(self.maps, self.groups, strict=True)
        parts = np.array(
            [L @ self.bread @ m @ self.residual_maker[rows] / np.sqrt(self.w) for m, rows in pairs]
        )
        values, vectors = np.linalg.eigh(np.einsum("gsi,gti->st", parts, parts))
        parts = (vectors / np.sqrt(values)).T @ parts
        omega = np.einsum("gsi,hti->ghst", parts, parts)
        spread = np.einsum("ghss,ghtt", omega, omega) + np.einsum("ghst,ghts", omega, omega)
        return len(L) * (len(L) + 1) / spread

    def wald(self, L):
        distance = L @ self.estimate
        return distance @ np.linalg.solve(L @ self.vcov @ L.T, distance) / len(L)

    def hotelling(self, L):
        eta = self.wishart_df(L)
        return self.wald(L) * (eta - len(L) + 1) / eta, eta - len(L) + 1


class Mechanism:
    """v = Σ(dᵀe)², scaled and given degrees of freedom under a working covariance Ω, on rows scaled by √w.

    `maps` are the n × n matrices that take a = X(XᵀX)⁻¹c to each d.
    """

    def __init__(self, X, y, maps_of, omega=None, weights=None):
        root = np.ones(len(y)) if weights is None else np.sqrt(weights)
        X, y = X * root[:, None], y * root
        self.A = np.linalg.pinv(X)
        self.M, self.omega = np.eye(len(y)) - X @ self.A, np.eye(len(y)) if omega is None else omega
        self.estimate, self.residual, self.maps = self.A @ y, self.M @ y, maps_of(self.M)

    def parts(self, L):
        """The estimated covariance without its bias, and the Wishart degrees of freedom."""
        a = np.atleast_2d(L) @ self.A
        target = a @ self.omega @ a.T
        whiten = inverse_root(target / np.abs(target).max())
        d = np.array([whiten @ a @ m.T for m in self.maps])
        left = d @ self.M
        pairs = np.einsum("gsi,hti->ghst", left @ self.omega, left, optimize=True)
        mean = np.einsum("ggst->st", pairs) / np.abs(target).max()
        scale = inverse_root(mean)
        scores, pairs = d @ self.residual @ scale, scale @ pairs @ scale / np.abs(target).max()
        spread = np.einsum("ghss,ghtt", pairs, pairs) + np.einsum("ghst,ghts", pairs, pairs)
        back = np.linalg.inv(whiten)
        return back @ scores.T @ scores @ back, len(a) * (len(a) + 1) / spread

    def t(self, rows):
        """Standard errors and degrees of freedom."""
        variances, df = zip(*map(self.parts, rows), strict=True)
        return np.sqrt(np.ravel(variances)), np.array(df)

    def f(self, L):
        (covariance, eta), distance, q = self.parts(L), L @ self.estimate, len(L)
        return distance @ np.linalg.solve(covariance, distance) / q * (eta - q + 1) / eta, eta - q + 1


def jackknife(X, y, cluster, weights=None):
    def maps(M):
        for g in np.unique(cluster):
            block, whole = np.ix_(cluster == g, cluster == g), np.zeros_like(M)
            whole[block] = np.linalg.matrix_power(inverse_root(M[block]), 2)
            yield whole

    return Mechanism(X, y, lambda M: list(maps(M)), weights=weights)


def cosines(X, y, time, weights=None, correlation=0.7):
    t = np.unique(time, return_inverse=True)[1] + 1
    count = max(int(0.4 * t.max() ** (2 / 3)), 1)
    maps = [np.diag(np.cos(np.pi * j * (t - 0.5) / t.max())) for j in range(1, count + 1)]
    omega = correlation ** np.abs(t[:, None] - t) if correlation else None
    return Mechanism(X, y, lambda _: maps, omega, weights)


def assert_follows(model, book, columns=slice(None), joint=slice(1, 3), rtol=1e-8):
    table, each = model.coefficients(), np.eye(model.rank)
    found = [table["std_error"][columns], table["df"][columns]]
    np.testing.assert_allclose(found, book.t(each[columns]), rtol=rtol)
    test = model.test(matrix=each[joint])
    np.testing.assert_allclose([test["statistic"][0], test["df_den"][0]], book.f(each[joint]), rtol=rtol)
