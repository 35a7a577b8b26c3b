"""Whether the promise holds with answers of "can't tell", and with answers after a second fit.

python benchmarks/verifying.py undecided
python benchmarks/verifying.py second-round msrc-v2.mat
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import scipy.io

from cpll_core import Outputs, instance_dependent_candidates, load_run
from cpll_core.checks import UNKNOWN
from cpll_core.files.export import to_markdown
from cpll_core.models.answers import CANT_TELL, with_answers
from cpll_core.models.folder_sheet import verify_order
from cpll_core.readers.examples.mat import read_mat
from cpll_core.trials.folder_sets import folder_calibration
from cpll_core.trials.narrowed import narrow_outputs

ALPHA = 0.1
DRAWS = 200
SPLITS = 8


def hits(
    outputs: Outputs, answers: np.ndarray, probs: np.ndarray, truth: np.ndarray
) -> tuple[np.ndarray, tuple[float, float] | None]:
    """Whether each row of `probs` is covered after these answers, and the stated range."""
    calibration = folder_calibration(with_answers(outputs, answers), keep_top=False)
    sets = calibration.predictor(ALPHA).predict(probs)
    return sets[np.arange(len(truth)), truth], calibration.expected_range(ALPHA)


def undecided(dataset: str, epsilon: float, hardest: str) -> dict[str, object]:
    """Calibrate on 1,000 rows with 100 answers, and measure on the other 9,000."""
    run = load_run(dataset, "proden", epsilon=epsilon)
    candidates = instance_dependent_candidates(run.labels, run.probs, epsilon)
    true_probs = run.probs[np.arange(len(run.labels)), run.labels]
    ease = true_probs if hardest == "true label least likely" else run.probs.max(axis=1)
    is_hard = ease < np.quantile(ease, 0.1)
    rng = np.random.default_rng(0)
    draws = []
    for _ in range(DRAWS):
        own, new = np.split(rng.permutation(len(ease)), [1000])
        answers = np.where(is_hard, CANT_TELL, run.labels)[own]
        answers[100:] = UNKNOWN
        outputs = Outputs(
            probs=run.probs[own],
            labels=answers,
            class_names=run.class_names,
            candidates=candidates[own],
        )
        covered, stated = hits(outputs, answers, run.probs[new], run.labels[new])
        decidable = covered[~is_hard[new]].mean()
        draws.append(
            {
                "decidable rows": decidable,
                "in the stated range": stated[0] <= decidable <= stated[1] if stated else np.nan,
                "all rows, as stated": (1 - ALPHA) * np.mean(answers[:100] != CANT_TELL),
                "all rows, the others as misses": np.mean(covered & ~is_hard[new]),
                "all rows, by their true labels": covered.mean(),
            }
        )
    means = pd.DataFrame(draws).astype(float).mean().round(3)
    return {"run": f"{dataset}, ε = {epsilon}", "hardest": hardest, **means}


def second_round(path: Path, seed: int, folder: Path) -> Iterator[dict[str, object]]:
    """Fit on two thirds, correct 300 doubtful rows, fit again, and verify 300 rows in all."""
    from training.fitting import fit

    data = read_mat(path)
    rng = np.random.default_rng(seed)
    own, new = np.split(rng.permutation(len(data.labels)), [2 * len(data.labels) // 3])
    arrays = {"data": data.values[own], "partial_target": data.candidates[own].T.astype(float)}
    scipy.io.savemat(folder / "rows.mat", arrays)
    first = fit(folder / "rows.mat", folder / "model")
    truth = data.labels[own]
    order = verify_order(first.folder)
    doubtful = narrow_outputs(first.folder.held_out).order
    corrected = doubtful[~np.isin(doubtful, order[:100])][:300]
    names = np.array(first.class_names)[truth[corrected]]
    ids = np.array(first.folder.held_out.ids)[corrected]
    pd.DataFrame({"id": ids, "correction": names}).to_csv(folder / "fixes.csv", index=False)
    second = fit(folder / "rows.mat", folder / "model", corrections=folder / "fixes.csv")

    for _ in range(DRAWS // SPLITS):
        rows = np.concatenate([order[:100], rng.choice(order[100:], 200, replace=False)])
        for name, model in (("first fit", first), ("second fit", second)):
            outputs = model.folder.held_out
            answers = np.where(np.isin(np.arange(len(own)), rows), truth, UNKNOWN)
            of_own, _ = hits(outputs, answers, outputs.probs, truth)
            of_new, _ = hits(outputs, answers, model.probs(data.values[new]), data.labels[new])
            yield {
                "model": name,
                "split": seed,
                "answers that trained": model.folder.used_in_training[rows].sum(),
                "the fit's unverified rows": np.delete(of_own, rows).mean(),
                "new rows": of_new.mean(),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["undecided", "second-round"])
    parser.add_argument("mat", type=Path, nargs="?", help="a data set with true labels")
    arguments = parser.parse_args()
    if arguments.measure == "undecided":
        runs = [("cifar10", 0.3), ("cifar100", 0.1)]
        kinds = ["true label least likely", "least confident"]
        table = pd.DataFrame([undecided(*run, kind) for run in runs for kind in kinds])
    else:
        draws = []
        for seed in range(SPLITS):
            with TemporaryDirectory() as folder:
                draws += second_round(arguments.mat, seed, Path(folder))
        by_model = pd.DataFrame(draws).groupby(["model", "split"]).mean().groupby("model")
        table = by_model.mean().round(3).astype(str) + " ± " + by_model.sem().round(3).astype(str)
        table = table.reset_index()
    print(to_markdown(table))


if __name__ == "__main__":
    main()
