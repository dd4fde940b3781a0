#include <gmock/gmock.h>

#include <cmath>

#include "kernels.hpp"
#include "krig/custom_kernel.hpp"
#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

// Every pass: fills, the product, and both contractions, alone and in batches.
std::vector<double> results_of(const Kernel& factor, Index n, const Options& options) {
  const Kernel kernel = 1.5 * factor * rbf({.lengthscale = 2.0}) + 0.3 * linear();
  const Posterior posterior =
      ExactGP(kernel, GaussianLikelihood(0.1)).condition(uniform(n, 2, 1), uniform(n, 1, 2), options);
  EXPECT_EQ(posterior.summary().device, options.device);
  const Matrix x_test = uniform(5, 2, 3);
  std::vector<double> all{posterior.log_marginal_likelihood()};
  for (const Parameter& slope : posterior.log_marginal_likelihood_gradient()) {
    if (!slope.fixed) all.push_back(slope.value);
  }
  const auto append = [&](const auto&... parts) {
    (all.insert(all.end(), parts.data(), parts.data() + parts.size()), ...);
  };
  const PredictionWithGradient p = posterior.predict_with_gradient(x_test);
  append(posterior.predict_mean(x_test), p.variance, p.mean_gradient, p.variance_gradient);
  const Fantasy fantasy =
      posterior.fantasize({.x_new = uniform(6, 2, 4), .sets = 3, .base_samples = uniform(2, 2, 5)});
  const FantasyGradient g = fantasy.gradient(x_test, uniform(15, 2, 6), uniform(15, 1, 7));
  append(fantasy.predict(x_test).mean, g.x_new, g.y_new, g.x_test);
  return all;
}

void expect_near(const std::vector<double>& actual, const std::vector<double>& expected, Index n) {
  const double condition = 2.2 * static_cast<double>(n + 2) / 0.1;  // trace / noise
  EXPECT_THAT(actual, ::testing::Pointwise(
                          ::testing::DoubleNear(10 * tolerance(Precision::float64, condition)), expected));
}

const Options kOnCpu{.device = Device::cpu()};
const Options kOnGpu{.device = Device::cuda()};

TEST(NvccFunctor, OnTheCpuEqualsTheBuiltInKernel) {
  std::vector<double> expected =
      results_of(rq({.lengthscale = 0.8 / std::sqrt(2), .alpha = fixed(1.0)}), 30, kOnCpu);
  expected[2] /= std::sqrt(2);  // The slope by the lengthscale
  expect_near(results_of(gpu_cauchy(0.8), 30, kOnCpu), expected, 30);
}

TEST(CudaFunctor, MatchesTheCpu) {
  KRIG_SKIP_WITHOUT_GPU();
  for (const Index n : {1, 2, 63, 65, 257}) {
    expect_near(results_of(gpu_cauchy(0.8), n, kOnGpu), results_of(gpu_cauchy(0.8), n, kOnCpu), n);
  }
}

TEST(CudaFunctor, AnIndefiniteMatrixIsNamedByItemAndPivotAsOnTheCpu) {
  KRIG_SKIP_WITHOUT_GPU();
  const ExactGP gp(gpu_indefinite(), GaussianLikelihood(0.1));
  const auto names = [](Index item, Index pivot) {
    return ::testing::Throws<NotPositiveDefinite>(
        ::testing::AllOf(::testing::Property(&NotPositiveDefinite::item, item),
                         ::testing::Property(&NotPositiveDefinite::pivot, pivot)));
  };
  for (const Options& options : {kOnCpu, kOnGpu}) {
    const Posterior good = gp.condition(uniform(9, 1, 1), uniform(9, 1, 2), options);
    for (const Index size : {4, 131}) {
      Matrix x = uniform(3 * size, 1, 3);
      x(2 * size - 2) = 9;
      const Matrix y = uniform(size, 1, 4);
      EXPECT_THAT([&] { gp.condition(x.middleRows(size, size), y, options); }, names(0, size - 2));
      EXPECT_THAT([&] { good.fantasize({.x_new = x, .sets = 3, .y_samples = y}); }, names(1, size - 2));
    }
  }
}

struct HostOnly {
  template <class T>
  T operator()(Numbers<T> a, Numbers<T> b, Numbers<T> /*parameters*/) const {
    return a[0] * b[0];
  }
};

TEST(CudaFunctor, WithoutGpuCodeOnlyAutomaticTakesTheCpu) {
  KRIG_SKIP_WITHOUT_GPU();
  const ExactGP gp(custom_kernel<HostOnly>("host_only", {}), GaussianLikelihood(0.1));
  const Matrix x = uniform(5, 1, 1);
  EXPECT_THAT(gp.condition(x, x).summary().device_reason, ::testing::HasSubstr("cuda_custom_kernel"));
  EXPECT_THROW(gp.condition(x, x, kOnGpu), Unsupported);
}

}  // namespace
}  // namespace krig::test
