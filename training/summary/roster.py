"""What a table says of each series apart from its rows, matched by name across a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from growthcast.model.arrays import Columns, Floats, Ints
from growthcast.training.summary.cluster import Cluster
from growthcast.training.table import Table


@dataclass(frozen=True)
class Roster:
    """The fields are as in `Table`."""

    names: Sequence[str]
    skipped: Ints
    joints: Ints
    capacities: Floats | None

    @classmethod
    def of(cls, table: Table) -> Self:
        """Once the table has been read."""
        names = table.series
        joints = table.joints if names else np.zeros((0, len(table.by) - 1), np.intp)
        return cls(names, table.skipped, joints, table.capacities)

    @property
    def capacity(self) -> Floats | None:
        return None if self.capacities is None else self.capacities[:, 1].copy()

    def pooled(self, cluster: Cluster) -> tuple[Self, Ints]:
        """The whole cluster's roster, and the place in it of each of this member's series."""
        mine: Columns = {"names": np.array(self.names, dtype=object)}
        mine |= {"skipped": self.skipped, "joints": self.joints}
        if self.capacities is not None:
            mine["capacities"] = self.capacities
        members = cluster.gather(mine)

        names = list(dict.fromkeys(name for member in members for name in member["names"]))
        number_of = {name: number for number, name in enumerate(names)}
        skipped = np.zeros(len(names), np.intp)
        joints = np.zeros((len(names), self.joints.shape[1]), np.intp)
        capacities = np.full((len(names), 2), np.nan)
        for member in members:
            numbers = np.array([number_of[name] for name in member["names"]], np.intp)
            skipped[numbers] += member["skipped"]
            joints[numbers] = member["joints"]
            if (given := member.get("capacities")) is not None:
                newer = ~np.isnan(given[:, 1]) & ~(given[:, 0] < capacities[numbers, 0])
                capacities[numbers[newer]] = given[newer]
        asked = any("capacities" in member for member in members)
        whole = type(self)(names, skipped, joints, capacities if asked else None)
        return whole, np.array([number_of[name] for name in self.names], np.intp)
