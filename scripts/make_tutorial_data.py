"""Write the two tables of docs/tutorial.md. They are generated, and describe nobody.

python scripts/make_tutorial_data.py
"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "tutorial"
ACCOUNTS, PAYMENTS = 1500, 4000


def write(name: str, header: str, rows: list[tuple[str, ...]]) -> None:
    with (FOLDER / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def main() -> None:
    draw = random.Random(0)
    ids = [f"a{number:04}" for number in range(ACCOUNTS)]
    is_risky = {account: draw.random() < 0.15 for account in ids}
    risky = [account for account in ids if is_risky[account]]

    accounts: list[tuple[str, ...]] = []
    for account in ids:
        days = draw.expovariate(1 / (500 if is_risky[account] else 800))
        opened = date(2026, 1, 1) - timedelta(days=int(days))
        plan = draw.choices(["free", "plus", "business"], [6 + 3 * is_risky[account], 3, 1])[0]
        balance = draw.lognormvariate(6, 1.2)
        risk = "" if draw.random() < 0.2 else "high" if is_risky[account] else "low"
        accounts.append((account, opened.isoformat(), plan, f"{balance:.2f}", risk))
    write("accounts.csv", "id,opened,plan,balance,risk", accounts)

    # Risky accounts often pay each other, and then pay more.
    payments: list[tuple[str, ...]] = []
    for source in draw.choices(ids, k=PAYMENTS):
        is_within = is_risky[source] and draw.random() < 0.6
        target = draw.choice([other for other in (risky if is_within else ids) if other != source])
        payments.append((source, target, f"{draw.lognormvariate(4 + is_within, 1):.2f}"))
    write("payments.csv", "source,target,amount", payments)


if __name__ == "__main__":
    main()
