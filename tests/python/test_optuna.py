import math
import pickle

import pytest

optuna = pytest.importorskip("optuna", reason="Optuna is not installed")
KrigSampler = pytest.importorskip("krig.optuna").KrigSampler
optuna.logging.set_verbosity(optuna.logging.ERROR)


def bowl(trial):
    return (trial.suggest_float("a <= b", -1, 1) - 0.3) ** 2 + trial.suggest_float("b", -1, 1) ** 2


def test_every_distribution():
    def objective(trial):
        return (
            (math.log10(trial.suggest_float("rate", 1e-5, 1, log=True)) + 3) ** 2
            + (trial.suggest_float("heat", 0, 1, step=0.25) - 0.75) ** 2
            + (trial.suggest_int("even", 0, 8, step=2) - 4) ** 2 / 16
            + math.log(trial.suggest_int("width", 1, 64, log=True)) / 4
            + (trial.suggest_categorical("kind", [None, 1.5, "text"]) is not None)
            + trial.suggest_int("one", 0, 0)
            + (0 * trial.suggest_float("rare", 0, 1) if trial.number % 3 == 1 else 0)
        )

    study = optuna.create_study(sampler=KrigSampler(seed=0))
    study.optimize(objective, 45)
    assert study.best_value < 0.3  # One random trial in 1,000 does as well
    assert all(type(trial.params["even"]) is int for trial in study.trials)


def test_a_seed_repeats_and_a_pickle_goes_on():
    studies = [optuna.create_study(sampler=KrigSampler(seed=1)) for _ in range(2)]
    studies[1].optimize(bowl, 8)
    studies[1] = pickle.loads(pickle.dumps(studies[1]))
    for study in studies:
        study.optimize(bowl, 20 - len(study.trials))
    assert studies[0].best_params == studies[1].best_params
    assert studies[0].best_value < 1e-3


@pytest.mark.parametrize("by_function", [False, True])
def test_constraints(by_function):
    def objective(trial):
        value = -bowl(trial)
        if not by_function:
            trial.set_constraint("least b", 0.5 - trial.params["b"])
        return value

    sampler = KrigSampler(
        seed=0, constraints_func=(lambda trial: [0.5 - trial.params["b"]]) if by_function else None
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, 25)
    assert study.best_value == pytest.approx(-0.25, abs=0.02)


def test_two_objectives():
    def objective(trial):
        a, b = trial.suggest_float("a", 0, 1), trial.suggest_float("b", 0, 1)
        return a**2 + b, a - b

    study = optuna.create_study(directions=["minimize", "maximize"], sampler=KrigSampler(seed=0))
    study.optimize(objective, 20)
    assert sum(trial.params["b"] < 0.02 for trial in study.best_trials) >= 8


def test_failed_and_pruned_trials_are_avoided():
    def objective(trial):
        value = bowl(trial)
        if trial.params["b"] > 0.4:
            raise ArithmeticError
        if trial.params["b"] < -0.4:
            raise optuna.TrialPruned
        return value if trial.number != 4 else math.inf

    study = optuna.create_study(sampler=KrigSampler(seed=0))
    study.enqueue_trial({"a <= b": 0.9, "b": 0})
    study.optimize(objective, 35, catch=ArithmeticError)
    assert sum(trial.state.name != "COMPLETE" for trial in study.trials[15:]) <= 5
    assert study.best_value < 0.01


def test_running_trials_get_other_points_and_a_finite_space_may_run_out():
    study = optuna.create_study(sampler=KrigSampler(seed=0, n_startup_trials=3))
    study.optimize(lambda trial: (trial.suggest_int("k", 0, 9) - 4) ** 2 + trial.suggest_int("j", 0, 1), 4)
    running = [study.ask() for _ in range(16)]
    for trial in running:
        trial.suggest_int("k", 0, 9)
    for trial in running:
        trial.suggest_int("j", 0, 1)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 20
    assert 0 <= study.ask().suggest_int("k", 0, 9) <= 9


def test_a_huge_penalty_counts_as_a_failure():
    study = optuna.create_study(sampler=KrigSampler(seed=0, n_startup_trials=4))
    study.optimize(lambda trial: 1e308 if (a := trial.suggest_float("a", 0, 1)) > 0.5 else (a - 0.2) ** 2, 12)
    assert study.best_value < 0.01
