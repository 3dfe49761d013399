"""What a Dask cluster of two one-thread workers costs, against two threads in one process."""

import dask.array as da
import hornbeam as hb
import tables
from distributed import Client
from tables import DEFAULT_DATA, timed

ROUNDS = 30


def main() -> None:
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        for name in "synthetic_100k", "synthetic_1m":
            data = tables.load(DEFAULT_DATA, name, 0)
            X, y = (
                da.from_array(part, chunks=len(part) // 8).persist() for part in (data.X, data.y)
            )
            model = hb.GradientBoostingClassifier(ROUNDS, random_state=0)
            shared_seconds, shared = timed(hb.dask.fit, model, X, y, client)
            local_seconds, local = timed(model.fit, data.X, data.y)
            losses = [data.error(fit.predict_proba(data.X_test), True) for fit in (shared, local)]
            traffic = {key: n / ROUNDS for key, n in shared._fitted.records["traffic"].items()}
            print(f"{name}: {shared_seconds:.2f} s against {local_seconds:.2f} s; losses {losses}")
            print(f"  per round, from both workers together: {traffic}")

    for name in "credit_default", "california_housing":
        data = tables.load(DEFAULT_DATA, name, 0)
        forest = hb.RandomForestClassifier if data.n_classes else hb.RandomForestRegressor
        fits = [
            forest(200, max_samples=1 / k, random_state=0).fit(data.X, data.y) for k in (1, 4, 16)
        ]
        outputs = [getattr(fit, "predict_proba", fit.predict)(data.X_test) for fit in fits]
        print(name, "with 1, 4 and 16 shares:", [data.error(part, False) for part in outputs])


if __name__ == "__main__":
    main()
