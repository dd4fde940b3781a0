#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "io/model_container.hpp"
#include "io/scratch.hpp"
#include "krig/krig.hpp"
#include "support/devices.hpp"

namespace krig {
namespace {

using Json = nlohmann::json;
using test::file_error_of;
using testing::HasSubstr;

Matrix sample_points() {
  return Matrix::NullaryExpr(
      16, 2, [](Index i, Index j) { return std::sin(static_cast<double>(1 + i * (3 + 4 * j))); });
}
Vector sample_targets() {
  return (2 * sample_points().col(0)).array().sin() + sample_points().col(1).array();
}

Mean own_mean() {
  return Mean::function("first column", {[](const MatrixRef& at) -> Vector { return at.col(0); }});
}

Posterior plain_posterior() {
  return ExactGP(rbf({.lengthscale = 1}), GaussianLikelihood(0.1))
      .condition(sample_points(), sample_targets());
}

void expect_round_trip(const Posterior& posterior, const Options& options = {}, double tolerance = 1e-10) {
  const std::string bytes = to_bytes(posterior);
  const Posterior loaded = from_bytes(bytes, options);
  const Prediction before = posterior.predict_noisy(posterior.x());
  const Prediction after = loaded.predict_noisy(posterior.x());
  EXPECT_LE((before.mean - after.mean).cwiseAbs().maxCoeff(), tolerance);
  EXPECT_LE((before.variance - after.variance).cwiseAbs().maxCoeff(), tolerance);
  EXPECT_NEAR(loaded.log_marginal_likelihood(), posterior.log_marginal_likelihood(), 16 * tolerance);
  EXPECT_EQ(loaded.likelihood().needs_row_noise(), posterior.likelihood().needs_row_noise());
  EXPECT_EQ(loaded.columns(), posterior.columns());
  EXPECT_EQ(loaded.summary().method, posterior.summary().method);
  EXPECT_EQ(loaded.summary().fit_rows, posterior.summary().fit_rows);
  if (posterior.summary().device == loaded.summary().device) EXPECT_EQ(to_bytes(loaded), bytes);
}

TEST(ModelFile, KeepsEachKindOfExactModel) {
  const Matrix x = sample_points();
  const Vector y = sample_targets();
  const Kernel kernel = 1.5 * matern({.nu = 1.5, .lengthscale = fixed({0.7, 1 / 3.0})});
  const GaussianLikelihood noise(fixed(0.1));
  for (const Mean& mean :
       {Mean::zero(), Mean::constant(0.1), Mean::linear(), Mean::quadratic(), own_mean()}) {
    expect_round_trip(ExactGP(kernel, noise, mean).condition(x, y), {}, 0);
  }
  expect_round_trip(ExactGP(kernel, GaussianLikelihood::per_row(y.cwiseAbs())).condition(x, y));
  expect_round_trip(ExactGP(kernel, noise).condition(x, y, {.precision = Precision::float32}));
  expect_round_trip(ExactGP(kernel, HeteroskedasticLikelihood()).fit(x, y).posterior);
  expect_round_trip(
      plain_posterior()
          .update(0.5 * x, y)
          .with_columns({{{"é\"", "date:%Y-%m-%d"}, {"b", "category", {"p", "q"}}}, {"y"}, "", {"y", "b"}}));
  expect_round_trip(plain_posterior().update(0.5 * x, y, y.cwiseAbs()));
  const StackedOutputs both = stack_outputs(x, x.array().cos().matrix());
  expect_round_trip(ExactGP(rbf() * coregional()).fit(both.x, both.y).posterior, {}, 1e-7);
}

TEST(ModelFile, KeepsEachKindOfApproximateModel) {
  const Matrix x = sample_points();
  const Vector y = sample_targets();
  const Kernel kernel = 1.5 * rbf({.lengthscale = 0.8});
  const Vector labels = (y.array() > 0).cast<double>();
  expect_round_trip(GP(kernel, StudentTLikelihood(0.1, 4)).condition(x, y));
  expect_round_trip(GP(kernel, BernoulliLikelihood()).condition(x, labels));
  expect_round_trip(GP(kernel, PoissonLikelihood()).condition(x, 3 * labels));
  expect_round_trip(SparseGP(kernel, GaussianLikelihood(0.1), 5).condition(x, y));
  expect_round_trip(ExactGP(kernel, GaussianLikelihood(0.1)).condition(x, y, {.solver = Solver::cg}), {},
                    1e-6);
}

TEST(ModelFile, PassesBetweenCpuAndCuda) {
  KRIG_SKIP_WITHOUT_GPU();
  expect_round_trip(plain_posterior(), {.device = Device::cuda()});
  expect_round_trip(from_bytes(to_bytes(plain_posterior()), {.device = Device::cuda()}),
                    {.device = Device::cpu()});
}

TEST(ModelFile, RefusesEveryTruncationAndEveryAlteredByte) {
  const std::string bytes = to_bytes(plain_posterior());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    ASSERT_THAT(file_error_of([&] { from_bytes(bytes.substr(0, i)); }), HasSubstr("truncated")) << i;
    std::string altered = bytes;
    altered[i] ^= 4;
    const char* reason = i < 5              ? "not a krig model"
                         : i >= 8 && i < 12 ? "use a newer krig"
                         : i >= 24          ? "checksum"
                                            : "the model is";
    ASSERT_THAT(file_error_of([&] { from_bytes(altered); }), HasSubstr(reason)) << i;
  }
  const test::Scratch files;
  EXPECT_THAT(file_error_of([&] { load(files.write("long", bytes + "x")); }), HasSubstr("long' is damaged"));
  EXPECT_THAT(file_error_of([&] { load("/dev/zero"); }), HasSubstr("not a krig model"));
  EXPECT_THAT(file_error_of([&] { load(files / "absent"); }), HasSubstr("No such file"));
}

TEST(ModelFile, ChecksAHeaderWhoseChecksumIsRight) {
  const std::string bytes = to_bytes(plain_posterior());
  const detail::ModelContainer container = detail::unpack_container(bytes, "");
  std::vector<double> numbers(container.count());
  container.copy_numbers(0, numbers);
  const auto load_with = [&](const char* change) {
    Json header = Json::parse(container.header);
    header.merge_patch(Json::parse(change));
    return from_bytes(detail::pack_container(1, header.dump(), {numbers}));
  };
  for (const char* change :
       {R"({"x": {"rows": 4294967296, "columns": 4294967296}})", R"({"y": {"offset": 33}})",
        R"({"y": {"rows": -1}})", R"({"y": {"rows": 3}})", R"({"kernel": 1})", R"({"kernel": "rbf("})",
        R"({"mean": null})", R"({"jitter": -1})"}) {
    EXPECT_THROW(load_with(change), FileError) << change;
  }
  EXPECT_THROW(load_with(R"({"mean": {"kind": "function", "name": "never registered"}})"), Unsupported);
  EXPECT_EQ(load_with(R"({"added_later": 1})").y(), sample_targets());
}

}  // namespace
}  // namespace krig
