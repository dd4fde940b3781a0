import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import krig

SPACE = {
    "a": (0.0, 1.0),
    "b": (0.0, 1.0),
    "rate": krig.Real(1e-5, 1, log=True),
    "layers": krig.Integer(1, 8),
    "heat": krig.Real(40, 120, step=5),
    "size": [16, 32, 64],
    "metal": ["Pd", "Ni"],
}


def test_a_campaign_resumes_from_its_file_and_its_pickle(tmp_path):
    study = krig.Study(
        SPACE, maximize="yield", minimize="cost", where=["a + b <= 1"], require=["impurity <= 2"]
    )
    for _ in range(3):
        for trial in study.ask(4):
            assert list(trial) == list(SPACE)
            assert trial["a"] + trial["b"] <= 1 and trial["heat"] % 5 == 0
            assert type(trial["layers"]) is type(trial["size"]) is int
            study.tell(trial, {"yield": trial["a"], "cost": trial["heat"], "impurity": 4 * trial["b"]})
    study.tell(study.ask()[0], None)
    assert study.trials[-1].state == "failed"
    assert all(trial["impurity"] <= 2 for trial in study.pareto_front())
    study.save(tmp_path / "study.json")
    copies = krig.Study.load(tmp_path / "study.json"), pickle.loads(pickle.dumps(study))
    assert copies[0].ask(2) == copies[1].ask(2) == study.ask(2)


def test_tables_give_the_candidates_and_the_trials():
    candidates = pd.DataFrame({"mass": [1, 2, 3, 4], "kind": ["p", "q", "p", "q"]})
    runs = pd.DataFrame({"mass": [2, 3, 4], "kind": ["q", "p", "q"], "y": [1.5, None, "failed"]})
    study = krig.Study(candidates=candidates, trials=runs, minimize="y")
    assert [trial.state for trial in study.trials] == ["complete", "pending", "failed"]
    with pytest.warns(krig.ModelWarning, match="used up"):
        (last,) = study.ask(2)
    assert (last, last.candidate) == ({"mass": 1, "kind": "p"}, 0)
    study.tell(dict(last), 0.5)
    assert study.best().inputs == last and len(study.trials) == 4
    with pytest.raises(krig.Exhausted):
        study.ask()


def test_trials_carry_over_to_another_study():
    old = krig.Study({"x": (0, 1)}, minimize="y")
    first, second, third, _ = old.ask(4)
    old.tell(first, 2.0)
    old.tell(second, "failed")
    old.withdraw(third)
    old.add({"x": 0.5, "y": 1})
    wider = krig.Study({"x": (0, 2)}, minimize="y", trials=old.trials)
    assert [trial.state for trial in wider.trials] == ["complete", "failed", "pending", "complete"]
    copy = krig.Study({"x": (0, 2)}, minimize="y")
    for trial in old.trials:
        copy.add(trial)
    assert [trial.state for trial in copy.trials] == [trial.state for trial in old.trials]
    assert copy.best() == wider.best() == {"x": 0.5, "y": 1}


def test_threads_share_a_study():
    study = krig.Study({"x": (-1, 1)}, minimize="y")

    def work(_):
        (trial,) = study.ask()
        study.tell(trial, (trial["x"] - 0.3) ** 2)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(18)))
    assert len({trial["x"] for trial in study.trials}) == 18
    assert study.best()["x"] == pytest.approx(0.3, abs=0.03)


def test_faults_are_named():
    study = krig.Study({"x": (0, 1)}, minimize=["y", "z"])
    with pytest.raises(TypeError, match="one mapping"):
        study.tell(study.ask(), {"y": 1, "z": 2})
    with pytest.raises(krig.InvalidArgument, match="each of"):
        study.tell({"x": 0.5}, 1.0)
    with pytest.raises(TypeError, match="all numbers or all text"):
        krig.Study({"x": [None, "a"]}, minimize="y")


def test_a_users_function_is_maximised_and_its_exception_comes_back():
    space = {"a": (0, 1), "b": (0, 1)}
    best = krig.suggest(lambda x: (-((x - 1) ** 2).sum(axis=1), 2 - 2 * x), space=space, where="a + b <= 1")
    np.testing.assert_allclose(best.x, [[0.5, 0.5]], atol=1e-3)
    with pytest.raises(ZeroDivisionError):
        krig.suggest(lambda x: 1 / 0, space=space)


def test_the_parts_of_an_acquisition_are_bound():
    x = np.random.default_rng(0).random((30, 2))
    first, second = (
        krig.GP(krig.rbf(lengthscale=1), krig.GaussianLikelihood(1e-4)).condition(x, y) for y in x.T
    )
    box = krig.Box([0, 0], [1, 1])
    objectives = [krig.ObjectiveModel(first), krig.ObjectiveModel(second, "minimize", reference=1)]
    best = krig.suggest(krig.log_expected_hypervolume_improvement(objectives, box, samples=8)).x
    np.testing.assert_allclose(best, [[1, 0]], atol=1e-6)
    assert krig.hypervolume([[1, 2], [2, 1]], [0, 0]) == 3
    np.testing.assert_allclose(krig.sobol_indices(first, box).total, [1, 0], atol=0.01)
    np.testing.assert_allclose(
        first.predict_sets(x[:4], 2).covariance[2:], first.predict_joint(x[2:4]).covariance
    )
    np.testing.assert_allclose(first.sets_gradient(x[:2], [1, 1], np.zeros((2, 2))), [[1, 0]] * 2, atol=0.05)
