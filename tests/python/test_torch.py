import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

import krig

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
kt = pytest.importorskip("krig.torch")
gradcheck = torch.autograd.gradcheck


def tensor(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).uniform(-1, 1, shape), requires_grad=True)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    has_gpu = request.param == "cpu" or any(not gpu.problem for gpu in krig.system_info().gpus)
    if not has_gpu:
        (pytest.fail if os.environ.get("KRIG_REQUIRE_GPU") else pytest.skip)("no GPU")
    return request.param


def test_a_broadcast_gradient_through_a_fantasy(model, x, y, x_test, device):
    """The gradient of a sum has a stride of 0, which cuBLAS's GER refuses."""
    place = "cuda" if device == "cuda" and torch.cuda.is_available() else "cpu"
    posterior = kt.Posterior(model.condition(x, y, krig.Options(device=device)))
    x_new = torch.tensor([[0.2, -0.3]], dtype=torch.float64, device=place, requires_grad=True)
    fantasy = posterior.fantasize(x_new, x_new.new_tensor([0.7]))
    mean = fantasy.predict(torch.tensor(x_test, device=place)).mean
    strides = []
    mean.register_hook(lambda gradient: strides.append(gradient.stride()))
    mean.sum().backward()

    def refit(at):
        return model.condition(np.r_[x, at], np.r_[y, 0.7]).predict_mean(x_test).sum()

    at = x_new.numpy(force=True)
    differences = [(refit(at + step) - refit(at - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert strides == [(0,)]
    assert x_new.grad.device.type == mean.device.type == place
    assert_allclose(x_new.grad.cpu()[0], differences, 1e-6)


def test_predictions(posterior):
    at = tensor(2, 3, 2, 2)
    own = kt.Posterior(posterior)
    assert_allclose(
        own.predict(at).variance.detach()[1, 2], posterior.predict(at.detach()[1, 2].numpy()).variance
    )
    assert_allclose(
        own.predict_joint(at).covariance.detach()[1, 2],
        posterior.predict_joint(at.detach()[1, 2].numpy()).covariance,
        atol=1e-12,
    )
    assert gradcheck(own.predict, at)
    assert gradcheck(own.predict_joint, at)
    assert own.predict(at.float()).mean.dtype == torch.float32
    assert own.predict_joint(at[:0]).covariance.shape == (0, 3, 2, 2)
    with pytest.raises(TypeError, match="floating"):
        own.predict(at.long())


@pytest.mark.parametrize("test_batch", [(), (2,), (3, 2), (3, 1), (2, 1, 1)])
def test_fantasies_are_refits(posterior, test_batch):
    x_new, y_new, at = tensor(2, 2, 2, seed=1), tensor(3, 2, 2, seed=2), tensor(*test_batch, 2, 2, seed=3)
    own = kt.Posterior(posterior)
    mean, covariance = own.fantasize(x_new, y_new).predict_joint(at)
    variance = own.fantasize(x_new, y_new).predict(at).variance
    for place in np.ndindex(*mean.shape[:-1]):
        rows, targets, points = (
            part.detach().expand(*mean.shape[:-1], *part.shape[-tail:])[place].numpy()
            for part, tail in ((x_new, 2), (y_new, 1), (at, 2))
        )
        refit = posterior.update(rows, targets).predict_joint(points)
        assert_allclose(mean.detach()[place], refit.mean, atol=1e-9)
        assert_allclose(covariance.detach()[place], refit.covariance, atol=1e-9)
        assert_allclose(variance.detach()[place], np.diag(refit.covariance), atol=1e-9)
    for method in (kt.Fantasy.predict, kt.Fantasy.predict_joint):
        assert gradcheck(lambda a, b, c, method=method: method(own.fantasize(a, b), c), (x_new, y_new, at))


def test_drawn_targets_and_a_second_step(posterior):
    own, at = kt.Posterior(posterior), tensor(2, 2, seed=4).detach()

    def look_ahead(first, base, second, targets):
        fantasy = own.fantasize(first, base_samples=base)
        return fantasy.y_samples, *fantasy.fantasize(second, targets).predict(at)

    given = tensor(1, 2, seed=1), tensor(3, 1, seed=2), tensor(3, 1, 2, seed=3), tensor(2, 3, 1, seed=5)
    drawn, mean, _ = (part.detach().numpy() for part in look_ahead(*given))
    first, _, second, targets = (part.detach().numpy() for part in given)
    assert_allclose(
        mean[1, 2],
        posterior.update(first, drawn[2]).update(second[2], targets[1, 2]).predict_mean(at.numpy()),
    )
    assert gradcheck(look_ahead, given)


def test_the_marginal_likelihood(device):
    model = krig.GP(
        "1 * matern(lengthscale=[1, 1]) + 1 * linear()", krig.GaussianLikelihood(1), krig.Mean.constant(0)
    )
    parameters = torch.tensor([1.5, 0.5, 0.8, 0.2, 0.1, -0.3], dtype=torch.float64, requires_grad=True)
    x, y = tensor(2, 5, 2), tensor(5, seed=1)
    options = krig.Options(device=device)
    values = kt.log_marginal_likelihood(model, x, y, parameters, options)
    same = krig.GP(
        "1.5 * matern(lengthscale=[0.5, 0.8]) + 0.2 * linear()",
        krig.GaussianLikelihood(0.1),
        krig.Mean.constant(-0.3),
    )
    assert values[1].item() == pytest.approx(
        same.condition(x.detach()[1].numpy(), y.detach().numpy()).log_marginal_likelihood()
    )
    assert gradcheck(
        lambda *given: kt.log_marginal_likelihood(model, *given, options),
        (x, y, parameters),
        fast_mode=device == "cuda",
    )
    with pytest.raises(krig.InvalidArgument, match="leaves numbers"):
        kt.log_marginal_likelihood(krig.GP(), x, y)
    with pytest.raises(krig.InvalidArgument, match="gives 6"):
        kt.log_marginal_likelihood(model, x, y, parameters[:2])


def test_a_second_derivative_is_an_error_and_not_zero(model, x, y):
    posterior = kt.Posterior(model.condition(x, y))
    with pytest.raises(krig.Unsupported, match="first derivatives only"):
        torch.autograd.functional.hessian(lambda at: posterior.predict(at).mean.sum(), tensor(1, 2))
