"""Write a made-up shop as an SQLite file: customers, products, orders and their items.

    python scripts/make_shop.py shop.sqlite [--rows 20000]

Each customer buys at a rate of their own. Any order may be their last, and that is likelier if it was
slow, or had one of the shoddy products, which no column shows. It needs NumPy.
"""

import argparse
import sqlite3
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DAYS, ROWS_OF_A_CUSTOMER, BLOCK = 730, 20, 20_000
TABLES = """
CREATE TABLE customers (id integer primary key, country text, age integer, joined_at date);
CREATE TABLE products (id integer primary key, category text, price real);
CREATE TABLE orders (id integer primary key, customer_id references customers, placed_at date,
    channel text, waiting_days integer, total real);
CREATE TABLE items (order_id references orders, product_id references products, quantity integer);
"""


def insert(file: sqlite3.Connection, table: str, *columns: NDArray[Any]) -> None:
    rows = zip(*(column.tolist() for column in columns), strict=True)
    file.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(columns))})", rows)


def dates(days: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.datetime64("2023-01-01") + days.astype(int), str)


def write(path: Path, rows: int) -> None:
    """Of about so many `rows` in all tables."""
    random = np.random.default_rng(0)
    count = max(rows // 500, 100)
    prices, is_shoddy = random.lognormal(3, 0.7, count).round(2), random.random(count) < 0.15
    customers, next_order = rows // ROWS_OF_A_CUSTOMER, 0
    with sqlite3.connect(path) as file:
        file.executescript(TABLES)
        insert(
            file,
            "products",
            np.arange(count),
            random.choice(["food", "garden", "toys"], count),
            prices,
        )
        for first in range(0, customers, BLOCK):
            ids = np.arange(first, min(first + BLOCK, customers))
            day, age = random.uniform(0, DAYS * 0.8, len(ids)), random.integers(18, 80, len(ids))
            insert(
                file,
                "customers",
                ids,
                random.choice(["DE", "FR", "IN", "US"], len(ids)),
                age,
                dates(day),
            )
            pause = random.lognormal(3.1, 0.6, len(ids)) * (0.5 + age / 100)
            while len(ids):
                orders = np.arange(next_order, next_order + len(ids))
                next_order += len(ids)
                owner = np.repeat(np.arange(len(ids)), random.integers(1, 4, len(ids)))
                products = (count * random.random(len(owner)) ** 2).astype(int)
                quantity, waiting = (
                    random.integers(1, 4, len(owner)),
                    random.geometric(0.3, len(ids)),
                )
                total = np.bincount(owner, quantity * prices[products]).round(2)
                channel = random.choice(["app", "store", "web"], len(ids))
                insert(file, "orders", orders, ids, dates(day), channel, waiting, total)
                insert(file, "items", orders[owner], products, quantity)
                risk = 0.02 + 0.35 * (waiting > 7) + 0.3 * np.bincount(owner, is_shoddy[products])
                day = day + random.exponential(pause)
                stays = (random.random(len(ids)) > risk) & (day < DAYS)
                ids, day, pause = ids[stays], day[stays], pause[stays]
    file.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", type=Path)
    parser.add_argument("--rows", type=int, default=20_000)
    args = parser.parse_args()
    write(args.path, args.rows)
