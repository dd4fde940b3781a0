// A large model's file keeps its weights, so that loading and means need no factor.

#include <nlohmann/json.hpp>

#include "backend/select.hpp"
#include "io/model_container.hpp"
#include "methods/agreement.hpp"

namespace krig::test {
namespace {

constexpr Index kSavedRows = 1001;
const Options kOnCpu{.device = Device::cpu()};

// Whether the work allocates anything as large as a factor.
bool factorises(const std::function<void()>& work) {
  detail::cpu_backend().take_peak_memory();
  const std::size_t before = detail::cpu_backend().take_peak_memory();
  work();
  return detail::cpu_backend().take_peak_memory() - before >= sizeof(float) * kSavedRows * kSavedRows;
}

TEST(SavedWeights, ServeMeansAndTheRestIsMadeOnFirstUse) {
  const Matrix x = uniform(kSavedRows, 2, 1);
  const Vector y = wave(x, 0.3) + 3 * x.col(0);
  const Matrix x_test = 2 * uniform(4, 2, 2);
  const Kernel kernel = matern({.lengthscale = 0.5});
  const GP trend(kernel, GaussianLikelihood(0.1), Mean::linear());
  // The update keeps the basis of its first rows, and the loaded model makes its own.
  const std::vector posteriors{
      trend.condition(x.topRows(900), y.head(900), kOnCpu).update(x.bottomRows(101), y.tail(101)),
      GP(kernel, BernoulliLikelihood()).condition(x, (y.array() > 0).cast<double>().matrix(), kOnCpu),
      SparseGP(kernel, GaussianLikelihood(0.1), 20).condition(x, y, kOnCpu)};
  for (const Posterior& posterior : posteriors) {
    SCOPED_TRACE(to_string(posterior.summary().method));
    const std::string bytes = to_bytes(posterior);
    EXPECT_EQ(bytes[8], 1);  // An older reader is right without them
    EXPECT_FALSE(factorises([&] {
      const Posterior loaded = from_bytes(bytes, kOnCpu);
      EXPECT_TRUE(near(loaded.predict_mean(x_test), posterior.predict_mean(x_test), 1e-11));
      EXPECT_EQ(loaded.log_marginal_likelihood(), posterior.log_marginal_likelihood());
      EXPECT_EQ(to_bytes(loaded).size(), bytes.size());
    }));
    const Posterior loaded = from_bytes(bytes, kOnCpu);
    if (posterior.model().inducing_count() == 0) EXPECT_TRUE(factorises([&] { loaded.predict(x_test); }));
    EXPECT_FALSE(factorises([&] { expect_same_predictions(loaded, posterior, x_test, 1e-9); }));
    const Vector ones = Vector::Ones(4);
    EXPECT_TRUE(near(from_bytes(bytes, kOnCpu).update(x_test, ones).predict(-x_test),
                     posterior.update(x_test, ones).predict(-x_test), 1e-9));
  }
  const Posterior loaded = from_bytes(to_bytes(posteriors[0]), kOnCpu);
  EXPECT_TRUE(near(OnlinePosterior(loaded).predict(x_test), posteriors[0].predict(x_test), 1e-9));
}

TEST(SavedWeights, KeepJitterAndWarningsAndAreDroppedWhereTheyDoNotFit) {
  const Matrix x = uniform(kSavedRows, 2, 1);
  const Posterior singular = GP(rbf({1.0}), GaussianLikelihood(0)).condition(x, x.col(0), kOnCpu);
  const std::string bytes = to_bytes(singular);
  EXPECT_FALSE(factorises(
      [&] { EXPECT_EQ(from_bytes(bytes, kOnCpu).summary().warnings, singular.summary().warnings); }));
  EXPECT_EQ(from_bytes(bytes, kOnCpu).predict(x.topRows(3)).variance,
            singular.predict(x.topRows(3)).variance);
  EXPECT_TRUE(
      factorises([&] { from_bytes(bytes, {.device = Device::cpu(), .precision = Precision::float32}); }));

  // As when a user's kernel has changed under its name.
  const detail::ModelContainer container = detail::unpack_container(bytes, "bytes");
  std::vector<double> numbers(container.count());
  container.copy_numbers(0, numbers);
  nlohmann::json header = nlohmann::json::parse(container.header);
  header["kernel"] = "matern(nu=0.5, lengthscale=1)";
  const Posterior changed = from_bytes(detail::pack_container(1, header.dump(), {numbers}), kOnCpu);
  EXPECT_TRUE(near(changed.predict_mean(x), x.col(0), 1e-6));
}

}  // namespace
}  // namespace krig::test
