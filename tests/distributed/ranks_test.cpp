// Runs under mpirun: every rank runs every test, and compares the split answer with its own alone.

#include <future>

#include "krig/mpi.hpp"
#include "methods/iterative_support.hpp"

namespace krig::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

bool spoils_reductions = false;  // See MPI_Reduce below

int mpi_number(int (*query)(MPI_Comm, int*)) {
  int number = 0;
  query(MPI_COMM_WORLD, &number);
  return number;
}

class Ranks : public testing::Test {
 protected:
  // Every rank must have the first one's bits.
  static void expect_same_everywhere(const Vector& mine) {
    Vector first = mine;
    MPI_Bcast(first.data(), static_cast<int>(first.size()), MPI_DOUBLE, 0, MPI_COMM_WORLD);
    EXPECT_EQ(first, mine);
  }
  Posterior condition(const Options& options) const {
    return readings_model().condition(data.x, data.y, options);
  }

  const int rank = mpi_number(MPI_Comm_rank);
  const int size = mpi_number(MPI_Comm_size);
  const bool is_last = rank == size - 1;
  const Readings data{101, 1};
  const Matrix points = Readings(5, 3).x;
  const Options alone = by_cg({.device = Device::cpu(), .threads = 1},
                              {.tolerance = 1e-8, .variance_tolerance = 1e-8, .preconditioner_rank = 50});
  const Options split = mpi::split(alone);
};

TEST_F(Ranks, GiveTheAnswersOfOneProcess) {
  const Posterior one = condition(alone);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    Options options = split;
    options.precision = precision;
    const Posterior shared = condition(options);
    EXPECT_EQ(shared.summary().iterative.processes, size);
    const Prediction prediction = shared.predict(points);
    EXPECT_LT(largest_gap(prediction.mean, one.predict(points).mean), 2e-8);
    EXPECT_LT(largest_gap(prediction.variance, one.predict(points).variance), 1e-9);
    expect_same_everywhere(prediction.variance);
    EXPECT_NEAR(shared.log_marginal_likelihood(), one.log_marginal_likelihood(), 1e-3);
  }
  const Parameters gradient = condition(split).log_marginal_likelihood_gradient();
  const Parameters wanted = one.log_marginal_likelihood_gradient();
  for (std::size_t i = 0; i < wanted.size(); ++i)
    EXPECT_NEAR(gradient[i].value, wanted[i].value, 1e-6 * std::abs(wanted[i].value));
}

TEST_F(Ranks, ServeUpdatesFantasiesCachesAndFiles) {
  const Posterior exact = condition(by_cholesky());
  const Posterior shared = condition(split);
  const Readings more(2, 4);
  const Vector ones = Vector::Ones(5);
  EXPECT_LT(largest_gap(shared.update(more.x, more.y).predict_mean(points),
                        exact.update(more.x, more.y).predict_mean(points)),
            1e-8);
  EXPECT_LT(largest_gap(shared.fantasize(more.x, more.y).gradient(points, ones, ones).x_new,
                        exact.fantasize(more.x, more.y).gradient(points, ones, ones).x_new),
            1e-6);
  expect_within_tolerance(shared.with_variance_cache().predict(points), exact.predict(points), data.spread());
  EXPECT_LT(largest_gap(from_bytes(to_bytes(shared), alone).predict(points).variance,
                        from_bytes(to_bytes(shared), split).predict(points).variance),
            1e-9);
}

TEST_F(Ranks, ShareVecchiasRows) {
  const Kernel kernel = readings_model().kernel();
  const Likelihood by_row = GaussianLikelihood::per_row(Vector::LinSpaced(101, 0.01, 0.1));
  for (const VecchiaGP& gp : {VecchiaGP(kernel, GaussianLikelihood(0.01), {5}, Mean::constant(1)),
                              VecchiaGP(kernel, by_row, {5}, Mean::linear())}) {
    const Options own{.device = Device::cpu(), .threads = 1};
    const Posterior one = gp.condition(data.x, data.y, own);
    const Posterior shared = gp.condition(data.x, data.y, mpi::split(own));
    if (is_last) EXPECT_LT(largest_gap(shared.predict_mean(points), one.predict_mean(points)), 1e-10);
    EXPECT_NEAR(shared.log_marginal_likelihood(), one.log_marginal_likelihood(), 1e-9);
    const Parameters gradient = shared.log_marginal_likelihood_gradient();
    const Parameters wanted = one.log_marginal_likelihood_gradient();
    for (std::size_t i = 0; i < wanted.size(); ++i) EXPECT_NEAR(gradient[i].value, wanted[i].value, 1e-8);
    for (const Index count : {1, 5})
      EXPECT_LT(largest_gap(shared.predict(points.topRows(count)).variance,
                            one.predict(points.topRows(count)).variance),
                1e-12);
    const Posterior fitted = gp.fit(data.x, data.y, mpi::split(own)).posterior;
    EXPECT_NEAR(fitted.log_marginal_likelihood(),
                gp.fit(data.x, data.y, own).posterior.log_marginal_likelihood(), 1e-2);
    expect_same_everywhere(fitted.predict(points).mean);
  }
  const VecchiaGP unequal(kernel, GaussianLikelihood(0.01), {is_last ? 5 : 6});
  if (size > 1)
    EXPECT_THROW(unequal.condition(data.x, data.y, mpi::split({.device = Device::cpu()})), InvalidArgument);
}

TEST_F(Ranks, ShareATrend) {
  const ExactGP gp(readings_model().kernel(), GaussianLikelihood(0.01), Mean::quadratic());
  const Prediction exact = gp.condition(data.x, data.y, by_cholesky()).predict(points);
  const Posterior shared = gp.condition(data.x, data.y, split);
  for (const Posterior& posterior : {shared, from_bytes(to_bytes(shared), split)}) {
    EXPECT_LT(largest_gap(posterior.predict(points).mean, exact.mean), 1e-8);
    EXPECT_LT(largest_gap(posterior.predict(points).variance, exact.variance), 1e-8);
  }
  const double alone_slope = gp.condition(data.x, data.y, alone).log_marginal_likelihood_gradient()[0].value;
  EXPECT_NEAR(shared.log_marginal_likelihood_gradient()[0].value, alone_slope, 1e-3 * std::abs(alone_slope));
}

TEST_F(Ranks, MayOutnumberTheRows) {
  const auto predict = [&](const Options& options) {
    return readings_model().condition(data.x.topRows(1), data.y.head(1), options).predict(points);
  };
  expect_within_tolerance(predict(split), predict(by_cholesky()), 1e-6);
}

TEST_F(Ranks, FitAsOneProcessDoes) {
  const auto fitted = [&](const Options& options) {
    const Parameters parameters = ExactGP().fit(data.x, data.y, options).posterior.parameters();
    Vector values(parameters.size());
    std::ranges::transform(parameters, values.begin(), &Parameter::value);
    return values;
  };
  const Vector shared = fitted(split);
  expect_same_everywhere(shared);
  EXPECT_LT(largest_gap(shared.cwiseQuotient(fitted(alone)), Vector::Ones(shared.size())), 1e-4);
}

TEST_F(Ranks, AnErrorOnOneEndsAllWithItsMessageAndLeavesThemUsable) {
  const std::string from_last = is_last ? "" : "rank " + std::to_string(size - 1) + ": ";
  Options options = split;
  options.progress = [&](const Progress& progress) {
    if (is_last && progress.stage.starts_with("solving") && progress.step == 2)
      throw DeviceError("it fell off the bus");
    return true;
  };
  EXPECT_THAT([&] { condition(options); }, ThrowsMessage<DeviceError>(from_last + "it fell off the bus"));
  options.progress = [&](const Progress&) { return rank != 0; };
  EXPECT_THROW(ExactGP().fit(data.x, data.y, options), Cancelled);

  Vector y = data.y;
  if (is_last) y(3) = NAN;
  EXPECT_THAT([&] { readings_model().condition(data.x, y, split); },
              ThrowsMessage<InvalidArgument>(testing::StartsWith(from_last + "y")));
  const auto read_then_solve = [&] {
    if (is_last) throw FileError("no such table");
    condition(split);
  };
  EXPECT_THAT([&] { mpi::together(split.iterative.communicator, read_then_solve); },
              ThrowsMessage<FileError>(from_last + "no such table"));
  EXPECT_TRUE(condition(split).summary().converged);
}

TEST_F(Ranks, NoticeWhenTheyDisagree) {
  Vector y = data.y;
  if (is_last) y(3) += 1;
  EXPECT_THAT([&] { readings_model().condition(data.x, y, split); },
              ThrowsMessage<InvalidArgument>(HasSubstr("different data")));
  EXPECT_THAT(
      [&] { readings_model(GaussianLikelihood(is_last ? 0.1 : 0.2)).condition(data.x, data.y, split); },
      ThrowsMessage<InvalidArgument>(HasSubstr("different models")));
  const Posterior shared = condition(split);
  EXPECT_THAT([&] { is_last ? shared.predict(points) : shared.leave_one_out(); },
              ThrowsMessage<InvalidArgument>(HasSubstr("different")));
  EXPECT_THAT([&] { shared.predict(is_last ? Matrix(2 * points) : points); },
              ThrowsMessage<InvalidArgument>(HasSubstr("different points")));
}

TEST_F(Ranks, AnErrorOfMpisOwnIsThrownAndLeavesTheCallersHandler) {
  spoils_reductions = true;
  EXPECT_THAT([&] { condition(split); }, ThrowsMessage<DeviceError>(HasSubstr("MPI failed: ")));
  spoils_reductions = false;
  EXPECT_THAT([&] { condition(split); }, ThrowsMessage<DeviceError>(HasSubstr("an earlier call")));
  EXPECT_TRUE(condition(mpi::split(alone)).summary().converged);

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
}

TEST_F(Ranks, AnotherThreadMayCallOnlyIfMpiAllowsIt) {
  const Posterior shared = condition(split);
  auto variances = std::async(std::launch::async, [&] { return shared.predict(points).variance; });
  variances.wait();
  auto joined = std::async(std::launch::async, [] { return mpi::communicator(); });
  joined.wait();
  int level = 0;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_SERIALIZED) {
    EXPECT_EQ(variances.get(), shared.predict(points).variance);
    EXPECT_NE(joined.get(), nullptr);
  } else {
    const auto names_the_remedy = ThrowsMessage<InvalidArgument>(HasSubstr("MPI_THREAD_SERIALIZED"));
    EXPECT_THAT([result = variances.share()] { result.get(); }, names_the_remedy);
    EXPECT_THAT([result = joined.share()] { result.get(); }, names_the_remedy);
    expect_same_everywhere(shared.predict(points).variance);
  }
}

TEST_F(Ranks, MixCudaAndCpu) {
  KRIG_SKIP_WITHOUT_GPU();
  Options options = split;
  options.iterative.tolerance = options.iterative.variance_tolerance = 1e-3;
  if (is_last) options.device = Device::cuda();
  expect_within_tolerance(condition(options).predict(points), condition(by_cholesky()).predict(points),
                          data.spread());
}

}  // namespace
}  // namespace krig::test

// Through MPI's profiling interface. A root that does not exist is an error of MPI's own, on every rank.
extern "C" int MPI_Reduce(const void* mine, void* result, int count, MPI_Datatype type, MPI_Op operation,
                          int root, MPI_Comm ranks) {
  if (krig::test::spoils_reductions) MPI_Comm_size(ranks, &root);
  return PMPI_Reduce(mine, result, count, type, operation, root, ranks);
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  EXPECT_THROW(krig::mpi::communicator(), krig::InvalidArgument);
  if (argc > 1 && std::string(argv[1]) == "--serialized") {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  } else {
    MPI_Init(&argc, &argv);
  }
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
