import pytest

import krig

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
pytest.importorskip("botorch", reason="BoTorch is not installed")

import gpytorch  # noqa: E402
from botorch import acquisition  # noqa: E402
from botorch.models import SingleTaskGP  # noqa: E402
from botorch.optim import optimize_acqf  # noqa: E402
from botorch.sampling import SobolQMCNormalSampler  # noqa: E402

from krig.botorch import KrigModel  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::botorch.exceptions.BotorchWarning")
BOUNDS = torch.tensor([[0, 0], [1, 1]], dtype=torch.float64)


def points(*shape, seed):
    return torch.rand(*shape, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


X = points(12, seed=0)
Y = torch.stack([torch.sin(5 * X[:, 0]) * X[:, 1], X.sum(-1)], -1)


@pytest.fixture(params=[False, True], ids=["one noise", "known noise"])
def twins(request):
    noise = 0.01 + 0.02 * X[:, :1] if request.param else None
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(ard_num_dims=2))
    theirs = SingleTaskGP(X, Y[:, :1], noise, covar_module=kernel, outcome_transform=None).eval()
    kernel.outputscale, kernel.base_kernel.lengthscale = X.new_tensor(0.5), X.new_tensor([0.25, 0.75])
    theirs.mean_module.constant = X.new_tensor(0.125)
    if noise is None:
        theirs.likelihood.noise = X.new_tensor(0.02)
    same = krig.GP(
        "0.5 * matern(lengthscale=[0.25, 0.75])", krig.GaussianLikelihood(0.02), krig.Mean.constant(0.125)
    )
    return KrigModel(X, Y[:, :1], noise, model=same, optimize=False), theirs


def sampler(count):
    return SobolQMCNormalSampler(torch.Size([count]), seed=1)


@pytest.mark.parametrize(
    ("make", "q"),
    [
        (lambda model: acquisition.LogExpectedImprovement(model, 0.5), 1),
        (
            lambda model: acquisition.qLogNoisyExpectedImprovement(
                model, X, sampler(32), X_pending=points(1, seed=3), prune_baseline=False, cache_root=False
            ),
            2,
        ),
        (lambda model: acquisition.qKnowledgeGradient(model, 4, sampler(4)), 2 + 4),
        (lambda model: acquisition.qNegIntegratedPosteriorVariance(model, points(6, seed=2)), 2),
    ],
    ids=["LogEI", "qLogNEI", "qKG", "qNIPV"],
)
def test_values_and_gradients_are_single_task_gps(twins, make, q):
    results = []
    for model in twins:
        at = points(3, q, seed=1).requires_grad_()
        with gpytorch.settings.fast_pred_var(False), gpytorch.settings.detach_test_caches(False):
            value = make(model)(at)
        results.append((value, *torch.autograd.grad(value.sum(), at)))
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-7)


def test_conditioning(twins):
    new, noise, at = points(2, seed=5), X.new_full((2, 1), 0.05), points(3, 4, seed=6)
    known = {"noise": noise} if twins[0].posteriors[0].likelihood.is_per_row else {}
    results = []
    for model in twins:
        model.posterior(at)
        after = model.condition_on_observations(new, new[:, :1], **known).posterior(
            at, observation_noise=noise[:1].expand(3, 4, 1)
        )
        results.append((after.mean, after.distribution.covariance_matrix))
    torch.testing.assert_close(*results, rtol=1e-6, atol=1e-8)


@pytest.mark.filterwarnings("ignore:noise ended at its lower bound")
def test_optimize_acqf_runs_on_fitted_models():
    torch.manual_seed(0)
    model = KrigModel(X, Y)
    rising = model.subset_output([1])
    for function in (
        acquisition.qLogNoisyExpectedImprovement(rising, X, sampler(16)),
        acquisition.qKnowledgeGradient(rising, 4),
        acquisition.qLogNoisyExpectedImprovement(
            model, X, sampler(8), posterior_transform=acquisition.ScalarizedPosteriorTransform(BOUNDS[1])
        ),
    ):
        best, value = optimize_acqf(function, BOUNDS, 1, 2, 16, {"maxiter": 15})
        assert best.shape == (1, 2)
        assert value.isfinite()
    best, _ = optimize_acqf(
        acquisition.PosteriorMean(KrigModel.from_posterior(model.posteriors[1])), BOUNDS, 1, 2, 16
    )
    torch.testing.assert_close(best[0], BOUNDS[1])
    with pytest.raises(krig.InvalidArgument, match="n x outputs"):
        KrigModel(X, Y[:, 0])


def test_a_checkpoint_is_refused_rather_than_empty():
    model = KrigModel(X, Y, optimize=False)
    for call in (model.state_dict, lambda: model.load_state_dict({})):
        with pytest.raises(krig.Unsupported, match="krig.save"):
            call()


@pytest.mark.parametrize("batch", [(), (3,), (2, 3)])
@pytest.mark.parametrize("is_shared", [False, True])
def test_samples_are_gpytorchs_whatever_the_base_samples(twins, batch, is_shared):
    x = points(*batch, 4, seed=2).requires_grad_()
    z = torch.randn(5, *batch, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(3))
    if is_shared:
        z = z.reshape(5, -1, 4)[:, 0].reshape(5, *[1] * len(batch), 4).expand_as(z)
    ours, theirs = (model.posterior(x).rsample_from_base_samples(torch.Size([5]), z) for model in twins)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), x)[0] for each in (ours, theirs)))


@pytest.mark.filterwarnings("ignore:A not p.d.")
def test_a_repeated_point_is_still_sampled(twins):
    samples = sampler(8)(twins[0].posterior(points(1, seed=4).expand(3, 6, 2)))
    assert (samples - samples[..., :1, :]).abs().max() < 1e-2
