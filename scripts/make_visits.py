"""Writes a generated table of which user has visited which place, to try links at scale.

Four in five visits stay within the user's town, and a few places draw most visits.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

PLACES_IN_TOWN = 400


def make(path: Path, edges: int, ids: int, seed: int = 0) -> None:
    """All `edges` differ. Three in five of the `ids` are users."""
    rng = np.random.default_rng(seed)
    users = ids * 3 // 5
    places = ids - users
    towns = max(places // PLACES_IN_TOWN, 1)
    count = edges * 5 // 4
    user = rng.integers(users, size=count)
    town = np.where(rng.random(count) < 0.8, user % towns, rng.integers(towns, size=count))
    place = (rng.random(count) ** 2 * (places // towns)).astype(np.int64) * towns + town
    # No order of the ids tells the towns.
    table = pd.DataFrame(
        {"user_id": rng.permutation(users)[user], "place_id": rng.permutation(places)[place]}
    )
    table.drop_duplicates().head(edges).to_csv(path, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--ids", type=int, default=1_000_000)
    args = parser.parse_args()
    make(args.out, args.edges, args.ids)
