#include "cli/gpu_check.hpp"

#include <chrono>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <random>

#include "krig/krig.hpp"

namespace krig::cli {
namespace {

// The first two rounds always run, since a GPU has its own Cholesky for matrices of up to 128 rows.
constexpr Index kFirstCheckRows = 100;
constexpr Index kMostCheckRows = 6400;  // Its matrices fit a card of 2 GB
// A round costs up to 8 times the last, and makes each call twice; so none takes over about 3 s.
constexpr double kLongRoundSeconds = 0.2;
constexpr double kCheckNoise = 0.1;

using Results = std::vector<Matrix>;

// A regression problem with a prior variance of 1, on one device.
class CheckProblem {
 public:
  CheckProblem(Index rows, Options options) : options_(std::move(options)), random_(options_.seed) {
    x_ = normal(rows, kInputs);
    y_ = x_.rowwise().sum().array().sin() + 0.5 * normal(rows, 1).col(0).array();
    x_test_ = normal(kTests, kInputs);
    candidates_ = {
        .x_new = normal(kSets * kSetSize, kInputs), .sets = kSets, .base_samples = normal(kSetSize, 2)};
    columns_ = normal(rows, kColumns);
  }

  Results likelihood() {
    posterior_ = gp_.condition(x_, y_, options_);
    const Parameters gradient = posterior_->log_marginal_likelihood_gradient();
    // As one result, since the likelihood alone may be near 0.
    Vector values(gradient.size() + 1);
    values(0) = posterior_->log_marginal_likelihood();
    std::ranges::transform(gradient, values.begin() + 1, &Parameter::value);
    return {values};
  }
  Results predict() {
    const Prediction p = posterior().predict(x_test_);
    return {p.mean, p.variance};
  }
  Results fantasize() {
    const FantasyWeights ones{.mean = Matrix::Ones(kSets * kTests, 2),
                              .variance = Vector::Ones(kSets * kTests)};
    const FantasyGradient g = posterior().fantasize(candidates_).gradient(x_test_, ones);
    return {g.prediction.mean, g.prediction.variance, g.x_new, g.x_test};
  }
  Results stream() {
    OnlinePosterior online(posterior());
    for (Index k = 0; k < kSetSize; ++k) online.add(candidates_.x_new.middleRows(k, 1), y_.segment(k, 1));
    const Prediction p = online.predict(x_test_);
    return {p.mean, p.variance};
  }
  Results multiply() { return {matrix_free_operator(gp_.kernel(), x_, options_).multiply(columns_)}; }

 private:
  static constexpr Index kInputs = 8;
  static constexpr Index kTests = 32;
  static constexpr Index kSets = 4;
  static constexpr Index kSetSize = 4;
  static constexpr Index kColumns = 16;  // Enough for a product to use tensor cores

  Matrix normal(Index rows, Index cols) {
    Matrix result(rows, cols);
    std::normal_distribution<double> draw(0, 0.5);
    std::generate_n(result.data(), result.size(), [&] { return draw(random_); });
    return result;
  }
  const Posterior& posterior() {
    if (!posterior_) posterior_ = gp_.condition(x_, y_, options_);
    return *posterior_;
  }

  Options options_;
  std::mt19937_64 random_;
  ExactGP gp_{Kernel::parse("1 * matern(nu=2.5, lengthscale=1)"), GaussianLikelihood(kCheckNoise),
              Mean::zero()};
  Matrix x_, x_test_, columns_;
  Vector y_;
  Candidates candidates_;
  std::optional<Posterior> posterior_;
};

struct CheckWork {
  const char* name;
  Results (CheckProblem::*run)();
};
constexpr CheckWork kCheckWork[] = {{"likelihood and gradient", &CheckProblem::likelihood},
                                    {"prediction", &CheckProblem::predict},
                                    {"fantasies and gradient", &CheckProblem::fantasize},
                                    {"stream of updates", &CheckProblem::stream},
                                    {"matrix-free product", &CheckProblem::multiply}};

Results run_warm(const CheckWork& work, CheckProblem& problem, double& seconds) {
  std::invoke(work.run, problem);
  const auto start = std::chrono::steady_clock::now();
  Results results = std::invoke(work.run, problem);
  seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return results;
}

double relative_difference(const Results& got, const Results& wanted) {
  double largest = 0;
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    if (!got[k].allFinite()) return HUGE_VAL;
    largest = std::max(largest, (got[k] - wanted[k]).cwiseAbs().maxCoeff() / wanted[k].cwiseAbs().maxCoeff());
  }
  return largest;
}

// Rounding grows with the condition number of K + noise, which is at most about rows / noise.
double allowed_difference(Precision precision, Index rows) {
  const double epsilon = precision == Precision::float32 ? std::numeric_limits<float>::epsilon()
                                                         : std::numeric_limits<double>::epsilon();
  return epsilon * static_cast<double>(rows) / kCheckNoise;
}

void compare_devices(Options options, GpuCheck& check) {
  CheckProblem on_gpu(check.rows, options);
  options.device = Device::cpu();
  CheckProblem on_cpu(check.rows, options);
  for (const CheckWork& work : kCheckWork) {
    Comparison comparison{.work = work.name,
                          .precision = options.precision,
                          .allowed = allowed_difference(options.precision, check.rows)};
    const Results wanted = run_warm(work, on_cpu, comparison.cpu_seconds);
    try {
      comparison.difference = relative_difference(run_warm(work, on_gpu, comparison.gpu_seconds), wanted);
    } catch (const Error& error) {
      comparison.problem = error.what();
      comparison.gpu_seconds = comparison.difference = NAN;
    }
    check.comparisons.push_back(comparison);
  }
}

}  // namespace

GpuCheck check_gpu(const Options& options) {
  Options gpu{.device = Device::cuda(options.device.index()),
              .solver = Solver::cholesky,
              .threads = options.threads,
              .seed = options.seed};
  CheckProblem(1, gpu).likelihood();  // Opens the GPU, or says why it cannot

  GpuCheck check{.gpu = system_info().gpus.at(gpu.device.index())};
  for (check.rows = kFirstCheckRows;; check.rows *= 2) {
    check.comparisons.clear();
    for (const Precision precision : {Precision::float64, Precision::float32}) {
      gpu.precision = precision;
      if (options.precision == Precision::automatic || options.precision == precision)
        compare_devices(gpu, check);
    }
    double seconds = 0;
    for (const Comparison& comparison : check.comparisons)
      seconds += comparison.cpu_seconds + comparison.gpu_seconds;
    const bool is_long = check.rows > kFirstCheckRows && seconds > kLongRoundSeconds;
    if (check.failures() > 0 || is_long || check.rows >= kMostCheckRows) return check;
  }
}

}  // namespace krig::cli
