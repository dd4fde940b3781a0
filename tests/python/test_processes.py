"""Pickles, threads, signals and the end of the interpreter."""

import copy
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import krig

T = TypeVar("T")


def again(value: T) -> T:
    return pickle.loads(pickle.dumps(value))


def python(code: str, given: bytes = b"") -> bytes:
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


@pytest.mark.parametrize(
    "text",
    [
        "GP(Kernel.parse('auto * matern(nu=2.5)'), StudentTLikelihood(0.1, Fixed(value=4.0)), Mean.zero())",
        "ExactGP(Kernel.parse('rbf()'), GaussianLikelihood((0.1, 0.2)), Mean.constant((1.0, 2.0)))",
        "SparseGP(Kernel.parse('rbf()'), HeteroskedasticLikelihood(None), 5, Mean.automatic())",
        "GaussianLikelihood.per_row(array([0.1, 0.2]))",
        "GaussianLikelihood.per_row(array([0.1, 0.2]), Fixed(value=0.3))",
        "[BernoulliLikelihood(), PoissonLikelihood(), Mean.linear(), Prior.gamma(2.0, 3.0)]",
    ],
)
def test_models_keep_their_text_through_pickles(text: str) -> None:
    assert repr(again(eval(text, {**vars(krig), "array": np.array}))) == text


@pytest.mark.filterwarnings("ignore::krig.ModelWarning")
@pytest.mark.parametrize(
    "gp",
    [
        krig.GP(mean=krig.Mean.linear()),
        krig.GP(likelihood=krig.HeteroskedasticLikelihood()),
        krig.GP(likelihood=krig.StudentTLikelihood()),
        krig.SparseGP(None, None, 8),
    ],
)
def test_pickled_fits_predict_the_same(gp: krig.GP, x: krig.Array, y: krig.Array, x_test: krig.Array) -> None:
    fit = gp.fit(x, y)
    want = fit.posterior.predict_noisy(x_test)
    assert again(fit).summary == fit.summary
    assert_allclose(again(fit).posterior.predict_noisy(x_test), want, 1e-6)
    assert_allclose(again(fit.posterior.model).condition(x, y).predict_noisy(x_test), want, 1e-6)


def test_pickled_streams_and_distributions(posterior: krig.Posterior, x_test: krig.Array) -> None:
    online = krig.OnlinePosterior(posterior, window=30)
    for twin in (again(online), copy.copy(online)):
        twin.add([[0, 0]], [9])
        assert (twin.rows, twin.snapshot().y[-1]) == (30, 9)
    assert_array_equal(online.snapshot().y, posterior.y)
    joint = posterior.predict_joint(x_test)
    assert_array_equal(again(joint).sample(3), joint.sample(3))
    assert again(joint).rounding == joint.rounding
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(posterior.fantasize([[0, 0]], [1]))


def test_mean_function_reaches_another_process(x: krig.Array, y: krig.Array) -> None:
    posterior = krig.GP(mean=krig.Mean.function("cosine", np.cos)).condition(x[:, 0], y)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict_mean([5])[0])"
    assert float(python(code, pickle.dumps(posterior))) == pytest.approx(posterior.predict_mean([5])[0])


def test_other_threads_run_during_a_call() -> None:
    # With a switch interval this long, the main thread runs only if the worker gives up the GIL itself.
    joint = krig.Gaussian(np.zeros(200), np.eye(200))
    finished: list[krig.Array] = []
    worker = threading.Thread(
        target=lambda: finished.extend(joint.sample(200) for _ in range(1000) if not seen)
    )
    seen = False
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        worker.start()
        seen = True
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert len(finished) < 1000


def test_threads_share_posteriors_and_streams(model: krig.GP, x: krig.Array, y: krig.Array) -> None:
    mean = krig.Mean.function("first", lambda points: points[:, 0])
    gp = krig.GP(model.kernel, model.likelihood, mean)
    start = gp.condition(x[:2], y[:2])
    online = krig.OnlinePosterior(start)

    def work(row: int) -> krig.Array:
        online.add(x[[row]], y[row])
        online.predict(x)
        return start.predict(x).variance

    with ThreadPoolExecutor(4) as pool:
        for variance in pool.map(work, range(2, 30)):
            assert_array_equal(variance, start.predict(x).variance)
    assert_allclose(online.predict(x), gp.condition(x, y).predict(x))


def test_ctrl_c_stops_a_fit(x: krig.Array, y: krig.Array) -> None:
    large = np.random.default_rng(0).uniform(size=(1500, 8))
    handled: list[str] = []

    def interrupt(*_: object) -> None:
        handled.append(sys._getframe(1).f_code.co_name)
        raise KeyboardInterrupt

    # Were the signal seen only after the native call, a posterior would have been made.
    made = []
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(krig.Posterior, "_holding", made.append)
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            krig.GP().fit(large, np.sin(5 * large).sum(axis=1), fit_options=krig.FitOptions(all_rows=True))
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert (handled, made) == (["fit"], [])
    assert krig.GP().fit(x, y).summary.converged


def test_exit_during_a_fit_in_a_daemon_thread() -> None:
    python("""
import threading, krig, numpy as np
started = threading.Event()
x = np.random.default_rng(0).uniform(size=(300, 3))
model = krig.GP(mean=krig.Mean.function("first", lambda points: points[:, 0]))
def work():
    while True:
        model.fit(x, np.sin(9 * x).sum(axis=1), krig.Options(progress=lambda _: started.set()))
import warnings; warnings.simplefilter("ignore")
threading.Thread(target=work, daemon=True).start()
started.wait()
""")
