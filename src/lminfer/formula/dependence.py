"""What the user says about how the rows depend on each other, and how they were sampled."""

from typing import NamedTuple

# Of clustering. The work doubles with each way.
MOST_WAYS = 4


class Dependence(NamedTuple):
    # Each way of clustering, as the columns whose combinations are its clusters.
    clusters: tuple[tuple[str, ...], ...] = ()
    time: str | None = None
    lags: int | None = None
    strata: str | None = None
    sampling: bool = False  # whether the weights are sampling weights
    weight_unit: float = 1.0  # divides the weights, so that sampling weights average 1

    @property
    def columns(self) -> tuple[str, ...]:
        """A row that lacks one of these is dropped."""
        names = (*(name for way in self.clusters for name in way), self.time, self.strata)
        return tuple(name for name in dict.fromkeys(names) if name is not None)

    @property
    def ways(self) -> list[str]:
        """Each way of clustering, as the user writes it."""
        return [":".join(way) for way in self.clusters]

    @property
    def options(self) -> set[str]:
        """The options that were given. "ways" stands for clusters in more ways than one."""
        given = {
            "cluster": bool(self.clusters),
            "ways": len(self.clusters) > 1,
            "time": self.time is not None,
            "lags": self.lags is not None,
            "strata": self.strata is not None,
            "sampling_weights": self.sampling,
        }
        return {name for name, is_given in given.items() if is_given}


INDEPENDENT = Dependence()
