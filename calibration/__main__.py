"""Trains the weights that ship, after scoring each real set with weights that never saw it."""

import sys
import time
import zlib

import numpy as np
import pandas as pd

from calibration import scoring, simulated
from calibration.examples import Examples, examples
from calibration.learning import Learner
from calibration.real import SUITE, RealSet, real_sets
from growthcast.model.framework import tf
from growthcast.training.forecast.combiner import WEIGHTS

SEED, WINDOWS, FOLDS = 0, 6000, 5
SIMULATIONS = {
    # The maker, whether its time is dated, and its weight beside one real set's.
    "short": (lambda random: simulated.assorted(50_000, random, 3, 150), False, 5.0),
    "middling": (lambda random: simulated.assorted(12_000, random, 100, 2000), False, 2.5),
    "long": (lambda random: simulated.assorted(1200, random, 2000, 20_000), False, 0.4),
    "textbook": (lambda random: simulated.textbook(40_000, random), False, 20.0),
    "gauges": (lambda random: simulated.gauges(16_000, random), False, 6.0),
    "plateaus": (lambda random: simulated.plateaus(4000, random), False, 0.6),
    "projects": (lambda random: simulated.projects(6000, random), False, 0.8),
    "roll-outs": (lambda random: simulated.roll_outs(6000, random), False, 0.5),
    "volumes": (lambda random: simulated.volumes(20_000, random), True, 22.0),
}
CAUTION = 1.35
"""A miss counts this much more on a real set, since the next one will surprise us more, and on
plain growth and disks, whose bands the real sets would otherwise pull down."""
CAUTION_ABOVE = {"projects": 8.0, "textbook": 1.7}
"""And more above that, and above a total that rests, whose past says little of its next step."""


def seeded(name: str) -> np.random.Generator:
    return np.random.default_rng([SEED, zlib.crc32(name.encode())])


def gather(real: dict[str, RealSet]) -> dict[str, Examples]:
    """The examples of each set that can be found."""
    made = {}
    for name, each in real.items():
        try:
            windows = each.windows(WINDOWS, seeded(name), varied=True)
        except (FileNotFoundError, ImportError) as error:
            print(f"Could not find {name}: {error}")
            continue
        made[name] = examples(windows, dated=each.dated, random=seeded(name))
    if not SUITE.exists():
        print(f"Could not find the suite's sets in {SUITE}.")
    for name, (make, dated, _) in SIMULATIONS.items():
        made[name] = examples(make(seeded(name)), dated=dated, random=seeded(name))
    return made


def calibrate(
    real: dict[str, RealSet], made: dict[str, Examples], folds: int
) -> dict[str, np.ndarray]:
    weights = {name: each.weight for name, each in real.items()}
    weights |= {name: weight for name, (_, _, weight) in SIMULATIONS.items()}
    sizes = [len(each["inputs"]) for each in made.values()]
    joined = {
        key: tf.constant(np.concatenate([e[key] for e in made.values()])) for key in made["short"]
    }
    usual = [CAUTION if name in (*real, "textbook", "volumes") else 1 for name in made]
    above = [CAUTION_ABOVE.get(name, caution) for name, caution in zip(made, usual, strict=True)]
    joined["caution"] = tf.constant(np.repeat(np.c_[usual, above], sizes, axis=0), tf.float32)
    learner = Learner(joined["inputs"].shape[1])

    def learn(left_out: list[str]) -> dict[str, np.ndarray]:
        shares = [weights[name] * (name not in left_out) for name in made]
        return learner.learn(joined, np.repeat(np.divide(shares, sizes), sizes), SEED)

    scores, found = {}, [name for name in made if name in real]
    for left_out in filter(None, (found[fold::folds] for fold in range(folds))):
        with scoring.using(learn(left_out)):
            scores |= {name: scoring.score_set(name, real[name]) for name in left_out}
    if scores:
        report(pd.DataFrame(scores).T.loc[found])
    return learn([])


def report(scores: pd.DataFrame) -> None:
    print(f"Each set, with weights that never saw it:\n{scores.round(3).to_string(na_rep='')}")
    if "score ratio" in scores:
        suite = scores.dropna()
        score, error = np.exp(np.log(suite[["score ratio", "error ratio"]]).mean())
        coverage = suite["coverage"].mean()
        print(f"The suite: coverage {coverage:.1%}, score {score:.3f}, error {error:.3f}.")


def main() -> None:
    started, real = time.monotonic(), real_sets()
    made = gather(real)
    weights = calibrate(real, made, FOLDS)
    with scoring.using(weights):
        covered = scoring.fleet_coverage()
    covered.loc["all"] = covered.mean()
    print(f"Coverage of an unseen fleet, by days ahead:\n{covered.round(3).to_string()}")
    if not SUITE.exists() or real.keys() - made.keys():
        sys.exit("The shipped weights need every set, so they were left as they are.")
    np.savez_compressed(WEIGHTS, **weights)
    minutes = (time.monotonic() - started) / 60
    print(f"Wrote {WEIGHTS.stat().st_size:,} bytes of weights, in {minutes:.1f} minutes.")


if __name__ == "__main__":
    main()
