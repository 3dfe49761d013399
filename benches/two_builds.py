"""Times this checkout against another that is already built, turn by turn.

python benches/two_builds.py OTHER_CHECKOUT [--turns 9] [--cells ...]

Each build runs in a process of its own. A cell's figure is the median, over the turns, of this
build's time divided by the other's.
"""

import argparse
import io
import multiprocessing
import pickle
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SECONDS_PER_TURN = 0.25


def cells() -> dict[str, Callable[[], Any]]:
    import hornbeam as hb
    from recorded_fits import mixed, numbers, word_counts

    (X, y), (frame, score), (words, count) = numbers(60_000), mixed(15_000), word_counts()
    two, seven = y > 1.7, (score * 7 // 8).astype(int)
    small, small_y = X[:500], y[:500]

    def fit(model: Any, *data: Any) -> Callable[[], Any]:
        return lambda: model.set_params(random_state=0).fit(*data)

    fits = {
        "tree": fit(hb.DecisionTreeClassifier(), X, two),
        "tree with cv": fit(hb.DecisionTreeRegressor(cp="cv"), X[:5000], y[:5000]),
        "forest": fit(hb.RandomForestClassifier(16), X, two),
        "forest on a frame": fit(hb.RandomForestClassifier(16), frame, seven),
        "entropy forest": fit(hb.RandomForestClassifier(8, criterion="entropy"), frame, seven),
        "regression forest": fit(hb.RandomForestRegressor(16), X, y),
        "sparse forest": fit(hb.RandomForestRegressor(4), words, count),
        "small forest": fit(hb.RandomForestRegressor(50), small, small_y),
        "extra trees": fit(hb.ExtraTreesRegressor(16), X, y),
        "adaboost": fit(hb.AdaBoostClassifier(30), frame, seven),
        "booster": fit(hb.GradientBoostingClassifier(60), X, two),
        "booster on a frame": fit(hb.GradientBoostingClassifier(15), frame, seven),
        "regression booster": fit(hb.GradientBoostingRegressor(60), X, y),
        "huber booster": fit(hb.GradientBoostingRegressor(20, loss="huber"), X, y),
        "small booster": fit(hb.GradientBoostingRegressor(), small, small_y),
    }
    forest, booster = fits["forest"](), fits["booster"]()
    regressor = fits["regression booster"]()
    on_frame, row = fits["booster on a frame"](), frame[:1]
    return fits | {
        "forest predicts": lambda: forest.predict_proba(X),
        "forest predicts a row": lambda: forest.predict(X[:1]),
        "booster predicts": lambda: booster.predict_proba(X),
        "booster predicts a row": lambda: booster.predict(X[:1]),
        "regressor predicts a row": lambda: regressor.predict(X[:1]),
        "frame of one row": lambda: on_frame.predict(row),
        "stages": lambda: sum(1 for _ in forest.staged_predict_proba(X)),
        "nodes": forest.to_frame,
        "shap": lambda: booster.shap_values(X[:2000]),
        "permutation": lambda: booster.importance("permutation", X[:5000], two[:5000]),
        "oob permutation": lambda: forest.importance("oob_permutation", X, two),
        "pickle": lambda: pickle.load(io.BytesIO(pickle.dumps(forest))),
    }


def serve(checkout: Path, pipe: Any) -> None:
    sys.path.insert(0, str(checkout / "python"))
    own = cells()
    pipe.send(list(own))
    while name := pipe.recv():
        call, times = own[name], []
        end = time.perf_counter() + SECONDS_PER_TURN
        while (start := time.perf_counter()) < end:
            call()
            times.append(time.perf_counter() - start)
        pipe.send(min(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--cells", nargs="+")
    options = parser.parse_args()
    context, pipes = multiprocessing.get_context("spawn"), []
    for checkout in Path(__file__).resolve().parents[1], options.other:
        own, theirs = context.Pipe()
        context.Process(target=serve, args=(checkout, theirs), daemon=True).start()
        pipes.append(own)
    names, _ = (pipe.recv() for pipe in pipes)

    def seconds(pipe: Any, name: str) -> float:
        pipe.send(name)
        return float(pipe.recv())

    for name in options.cells or names:
        turns = [[seconds(pipe, name) for pipe in pipes] for _ in range(options.turns)]
        ratio = statistics.median(own / other for own, other in turns)
        print(f"{name:24} {1000 * min(own for own, _ in turns):9.3f} ms {ratio:6.3f}", flush=True)
    for pipe in pipes:
        pipe.send(None)


if __name__ == "__main__":
    main()
