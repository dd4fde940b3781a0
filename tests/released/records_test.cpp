#include <gtest/gtest.h>

#include "krig/custom_kernel.hpp"
#include "krig/krig.hpp"

namespace krig {
namespace {

using Text = std::string;
using Texts = std::vector<std::string>;
using Ints = std::vector<int>;
using Count = std::int64_t;
using Seed = std::uint64_t;
using Priors = std::map<std::string, Prior>;
using AllBounds = std::map<std::string, Bounds>;
using MeanValue = std::function<Vector(const MatrixRef&)>;
using MeanGradient = std::function<Matrix(const MatrixRef&)>;
using OnCpu = void (*)(const CustomTile&);
using OnGpu = int (*)(const CustomTile&, void*);

static_assert(std::is_same_v<Index, Eigen::Index>);
static_assert(std::is_same_v<Matrix, Eigen::Matrix<double, -1, -1, Eigen::ColMajor | Eigen::DontAlign>>);
static_assert(std::is_same_v<Vector, Eigen::Matrix<double, -1, 1, Eigen::ColMajor | Eigen::DontAlign>>);
static_assert(std::is_same_v<MatrixRef, Eigen::Ref<const Matrix>>);
static_assert(std::is_same_v<ProgressCallback, std::function<bool(const Progress&)>>);
static_assert(kMaxCustomParameters >= 32);
static_assert(std::is_same_v<decltype(CustomTile::parameters), double[kMaxCustomParameters]>);

template <auto... kMembers>
constexpr bool count_from_zero() {
  int next = 0;
  return ((static_cast<int>(kMembers) == next++) && ...);
}
static_assert(count_from_zero<Goal::maximize, Goal::minimize>());
static_assert(count_from_zero<TestPoints::shared, TestPoints::per_set, TestPoints::per_sample>());
static_assert(count_from_zero<Objective::marginal_likelihood, Objective::leave_one_out>());
static_assert(
    count_from_zero<Likelihood::Kind::gaussian, Likelihood::Kind::heteroskedastic,
                    Likelihood::Kind::student_t, Likelihood::Kind::bernoulli, Likelihood::Kind::poisson>());
static_assert(count_from_zero<Mean::Kind::automatic, Mean::Kind::zero, Mean::Kind::constant,
                              Mean::Kind::linear, Mean::Kind::quadratic, Mean::Kind::function>());
static_assert(count_from_zero<Device::Kind::automatic, Device::Kind::cpu, Device::Kind::cuda>());
static_assert(count_from_zero<Precision::automatic, Precision::float64, Precision::float32>());
static_assert(count_from_zero<Solver::automatic, Solver::cholesky, Solver::cg, Solver::kronecker>());
static_assert(count_from_zero<Method::exact, Method::laplace, Method::sgpr>());

template <class Base, class... Derived>
constexpr bool kIsBaseOfAll = (std::derived_from<Derived, Base> && ...);
static_assert(kIsBaseOfAll<std::runtime_error, Error>);
static_assert(kIsBaseOfAll<Error, InvalidArgument, NotPositiveDefinite, NotConverged, OutOfMemory,
                           DeviceError, FileError, Unsupported, Cancelled>);
static_assert(kIsBaseOfAll<GP, ExactGP, SparseGP>);
static_assert(kIsBaseOfAll<Likelihood, GaussianLikelihood, HeteroskedasticLikelihood, StudentTLikelihood,
                           BernoulliLikelihood, PoissonLikelihood>);
static_assert(kIsBaseOfAll<std::vector<Parameter>, Parameters>);
static_assert(kIsBaseOfAll<CandidatesGradient, FantasyGradient>);

template <class... Types>
constexpr bool kAreCopyable = (std::copyable<Types> && ...);
static_assert(kAreCopyable<Kernel, Likelihood, Mean, Prior, GP, Posterior, Fantasy, Gaussian, Acquisition,
                           SamplePaths, CovarianceOperator, Device, Value>);
static_assert(std::is_nothrow_move_constructible_v<OnlinePosterior> &&
              std::is_nothrow_move_assignable_v<OnlinePosterior>);

// Compiles only if the field has exactly this type.
template <class T, std::same_as<T> Actual>
const T& field(const Actual& value) {
  return value;
}

// Whether the struct starts with these fields, in this order and with none between them.
template <class Struct, class... Fields>
bool starts_with(const Struct& value, const Fields&... fields) {
  static_assert(std::is_aggregate_v<Struct> && requires { Struct{fields...}; });
  auto next = reinterpret_cast<std::uintptr_t>(&value);
  const auto is_next = [&next](const void* address, std::size_t alignment, std::size_t size) {
    const auto start = reinterpret_cast<std::uintptr_t>(address);
    return (std::exchange(next, start + size) + alignment - 1) / alignment * alignment == start;
  };
  return (is_next(&fields, alignof(Fields), sizeof(Fields)) && ...);
}
#define KRIG_FIELDS(Struct, ...) \
  EXPECT_TRUE([](const Struct& v) { return starts_with(v, __VA_ARGS__); }({})) << #Struct

TEST(ReleasedRecords, KeepTheirFieldsInOrder) {
  KRIG_FIELDS(Box, field<Vector>(v.lower), field<Vector>(v.upper), field<Ints>(v.integers));
  KRIG_FIELDS(AcquisitionGradient, field<Vector>(v.value), field<Matrix>(v.gradient));
  KRIG_FIELDS(ExpectedImprovementArguments, field<Goal>(v.goal), field<std::optional<double>>(v.best),
              field<std::vector<Constraint>>(v.constraints), field<Matrix>(v.pending),
              field<Index>(v.samples), field<Seed>(v.seed));
  KRIG_FIELDS(ConfidenceBoundArguments, field<Goal>(v.goal), field<double>(v.deviations),
              field<Matrix>(v.pending), field<Seed>(v.seed));
  KRIG_FIELDS(KnowledgeGradientArguments, field<Goal>(v.goal), field<Matrix>(v.pending),
              field<Index>(v.samples), field<Seed>(v.seed));
  KRIG_FIELDS(VarianceReductionArguments, field<Matrix>(v.points), field<Vector>(v.weights),
              field<Matrix>(v.pending), field<Seed>(v.seed));
  KRIG_FIELDS(ThompsonArguments, field<Goal>(v.goal), field<Matrix>(v.pending), field<Index>(v.features),
              field<Seed>(v.seed));
  KRIG_FIELDS(SearchOptions, field<Index>(v.raw_samples), field<Index>(v.starts),
              field<int>(v.max_evaluations), field<ProgressCallback>(v.progress));
  KRIG_FIELDS(Suggestion, field<Matrix>(v.x), field<Vector>(v.value));
  KRIG_FIELDS(Column, field<Text>(v.name), field<Text>(v.encoding), field<Texts>(v.levels));
  KRIG_FIELDS(Columns, field<std::vector<Column>>(v.inputs), field<Texts>(v.targets), field<Text>(v.noise),
              field<Texts>(v.header));
  KRIG_FIELDS(CustomParameter, field<Text>(v.name), field<Value>(v.value), field<bool>(v.positive));
  KRIG_FIELDS(CustomTile::Array, field<double*>(v.data), field<Count>(v.column_step),
              field<Count>(v.item_step));
  KRIG_FIELDS(CustomFunctions, field<OnCpu>(v.on_cpu), field<OnGpu>(v.on_gpu));
  KRIG_FIELDS(Coverage, field<double>(v.level), field<double>(v.observed));
  KRIG_FIELDS(Score, field<double>(v.rmse), field<double>(v.nlpd), field<double>(v.coverage95),
              field<std::vector<Coverage>>(v.calibration));
  KRIG_FIELDS(Candidates, field<Matrix>(v.x_new), field<Index>(v.sets), field<Matrix>(v.y_samples),
              field<Matrix>(v.base_samples), field<Vector>(v.noise_new));
  KRIG_FIELDS(FantasyPrediction, field<Matrix>(v.mean), field<Vector>(v.variance));
  KRIG_FIELDS(FantasyJointPrediction, field<Matrix>(v.mean), field<Matrix>(v.covariance));
  KRIG_FIELDS(FantasyWeights, field<Matrix>(v.mean), field<Vector>(v.variance), field<Matrix>(v.covariance),
              field<Matrix>(v.y_samples), field<bool>(v.by_x_test));
  KRIG_FIELDS(CandidatesGradient, field<Matrix>(v.x_new), field<Matrix>(v.y_new));
  KRIG_FIELDS(GaussianLoss, field<double>(v.value), field<Vector>(v.mean_gradient),
              field<Matrix>(v.covariance_gradient));
  KRIG_FIELDS(FitOptions, field<Objective>(v.objective), field<bool>(v.default_priors),
              field<Priors>(v.priors), field<AllBounds>(v.bounds), field<bool>(v.restarts),
              field<bool>(v.all_rows), field<double>(v.tolerance), field<int>(v.max_evaluations));
  KRIG_FIELDS(GpuInfo, field<int>(v.index), field<Text>(v.name), field<int>(v.architecture),
              field<std::size_t>(v.memory), field<Text>(v.problem));
  KRIG_FIELDS(SystemInfo, field<Text>(v.version), field<Text>(v.simd), field<Text>(v.blas),
              field<int>(v.threads), field<Text>(v.cuda_architectures), field<Text>(v.cuda_problem),
              field<std::vector<GpuInfo>>(v.gpus), field<Texts>(v.warnings));
  KRIG_FIELDS(IterativeOptions, field<double>(v.tolerance), field<double>(v.variance_tolerance),
              field<double>(v.residual_tolerance), field<Count>(v.max_iterations),
              field<std::optional<Count>>(v.preconditioner_rank), field<int>(v.probes),
              field<bool>(v.estimate_likelihood), field<bool>(v.allow_unconverged),
              field<std::shared_ptr<Communicator>>(v.communicator));
  KRIG_FIELDS(IterativeSummary, field<Count>(v.iterations), field<Count>(v.preconditioner_rank),
              field<double>(v.residual), field<double>(v.mean_error),
              field<std::optional<double>>(v.log_likelihood_error), field<Count>(v.variance_cache_rank),
              field<double>(v.variance_cache_error), field<int>(v.processes));
  KRIG_FIELDS(RbfArguments, field<Value>(v.lengthscale), field<Ints>(v.dims),
              field<std::optional<int>>(v.derivative));
  KRIG_FIELDS(MaternArguments, field<double>(v.nu), field<Value>(v.lengthscale), field<Ints>(v.dims),
              field<std::optional<int>>(v.derivative));
  KRIG_FIELDS(RqArguments, field<Value>(v.lengthscale), field<Value>(v.alpha), field<Ints>(v.dims));
  KRIG_FIELDS(PeriodicArguments, field<Value>(v.lengthscale), field<Value>(v.period), field<Ints>(v.dims));
  KRIG_FIELDS(LinearArguments, field<Ints>(v.dims));
  KRIG_FIELDS(PolynomialArguments, field<int>(v.degree), field<Value>(v.offset), field<Ints>(v.dims));
  KRIG_FIELDS(ConstantArguments, field<Value>(v.value));
  KRIG_FIELDS(CosineArguments, field<Value>(v.period), field<Ints>(v.dims));
  KRIG_FIELDS(SpectralMixtureArguments, field<int>(v.components), field<Value>(v.weight),
              field<Value>(v.frequency), field<Value>(v.bandwidth), field<Ints>(v.dims));
  KRIG_FIELDS(WendlandArguments, field<int>(v.smoothness), field<Value>(v.lengthscale), field<Ints>(v.dims));
  KRIG_FIELDS(WhiteArguments, field<Ints>(v.dims));
  KRIG_FIELDS(CategoricalArguments, field<Value>(v.lengthscale), field<Ints>(v.dims));
  KRIG_FIELDS(CoregionalArguments, field<int>(v.outputs), field<int>(v.rank), field<Value>(v.w),
              field<Value>(v.kappa), field<Ints>(v.dims));
  KRIG_FIELDS(NoiseShape, field<Vector>(v.lower), field<Vector>(v.upper), field<Matrix>(v.weights));
  KRIG_FIELDS(MeanFunction, field<MeanValue>(v.value), field<MeanGradient>(v.gradient));
  KRIG_FIELDS(OperatorGradient, field<double>(v.value), field<Vector>(v.parameters), field<Matrix>(v.u),
              field<Matrix>(v.v));
  KRIG_FIELDS(LogDeterminant, field<double>(v.value), field<double>(v.standard_error));
  KRIG_FIELDS(Progress, field<Text>(v.stage), field<Count>(v.step), field<double>(v.fraction),
              field<double>(v.value));
  KRIG_FIELDS(Options, field<Device>(v.device), field<Precision>(v.precision), field<Solver>(v.solver),
              field<int>(v.threads), field<Seed>(v.seed), field<ProgressCallback>(v.progress),
              field<IterativeOptions>(v.iterative));
  KRIG_FIELDS(StackedOutputs, field<Matrix>(v.x), field<Vector>(v.y));
  KRIG_FIELDS(Parameter, field<Text>(v.name), field<double>(v.value), field<bool>(v.fixed));
  KRIG_FIELDS(Prediction, field<Vector>(v.mean), field<Vector>(v.variance));
  KRIG_FIELDS(Interval, field<Vector>(v.lower), field<Vector>(v.upper));
  KRIG_FIELDS(PredictionWithGradient, field<Vector>(v.mean), field<Vector>(v.variance),
              field<Matrix>(v.mean_gradient), field<Matrix>(v.variance_gradient));
  KRIG_FIELDS(Bounds, field<double>(v.lower), field<double>(v.upper));
  KRIG_FIELDS(Summary, field<Method>(v.method), field<Device>(v.device), field<Text>(v.device_reason),
              field<Precision>(v.precision), field<Precision>(v.requested_precision), field<Solver>(v.solver),
              field<Solver>(v.requested_solver), field<Count>(v.rows), field<double>(v.jitter),
              field<Count>(v.fit_rows), field<Count>(v.evaluations), field<bool>(v.converged),
              field<Texts>(v.warnings), field<IterativeSummary>(v.iterative));
  KRIG_FIELDS(CustomTile, field<CustomTile::Array>(v.a), field<CustomTile::Array>(v.b),
              field<CustomTile::Array>(v.out), field<Count>(v.rows), field<Count>(v.columns),
              field<Count>(v.items), field<int>(v.dimensions), field<int>(v.by_parameter),
              field<int>(v.by_coordinate), field<int>(v.parameter_count));
  KRIG_FIELDS(FantasyGradient, static_cast<const CandidatesGradient&>(v), field<Matrix>(v.x_test),
              field<FantasyPrediction>(v.prediction), field<std::vector<CandidatesGradient>>(v.earlier));

  const Vector x = Vector::LinSpaced(2, 0, 1);
  const Fit fit{GP(rbf({1}), GaussianLikelihood(1)).condition(x, x), {}};
  EXPECT_TRUE(starts_with(fit, field<Posterior>(fit.posterior), field<Summary>(fit.summary)));
  const Constraint limit{fit.posterior};
  EXPECT_TRUE(starts_with(limit, field<Posterior>(limit.posterior), field<Bounds>(limit.bounds),
                          field<int>(limit.output)));
  EXPECT_EQ(limit.output, 0);
}

TEST(ReleasedRecords, KeepTheirDefaults) {
  const Options options;
  EXPECT_TRUE(options.device == Device::automatic() && options.precision == Precision::automatic &&
              options.solver == Solver::automatic);
  EXPECT_TRUE(options.threads == 0 && options.seed == 0 && !options.progress);
  const IterativeOptions& cg = options.iterative;
  EXPECT_TRUE(cg.tolerance == 1e-3 && cg.variance_tolerance == 1e-2 && cg.residual_tolerance == 0);
  EXPECT_FALSE(cg.preconditioner_rank || cg.estimate_likelihood || cg.allow_unconverged || cg.communicator);
  const FitOptions fit;
  EXPECT_TRUE(fit.objective == Objective::marginal_likelihood && fit.default_priors && fit.restarts &&
              !fit.all_rows);
  EXPECT_TRUE(Bounds().lower == -HUGE_VAL && Bounds().upper == HUGE_VAL);

  EXPECT_EQ(MaternArguments().nu, 2.5);
  EXPECT_EQ(PolynomialArguments().degree, 2);
  EXPECT_EQ(SpectralMixtureArguments().components, 3);
  EXPECT_EQ(WendlandArguments().smoothness, 2);
  EXPECT_TRUE(CoregionalArguments().outputs == 2 && CoregionalArguments().rank == 1);
  EXPECT_TRUE(CustomParameter().positive);
  EXPECT_FALSE(Parameter().fixed);

  EXPECT_EQ(Candidates().sets, 1);
  EXPECT_TRUE(FantasyWeights().by_x_test);
  EXPECT_EQ(ConfidenceBoundArguments().deviations, 2);
  EXPECT_FALSE(ExpectedImprovementArguments().best);
  for (const Goal goal : {ExpectedImprovementArguments().goal, ConfidenceBoundArguments().goal,
                          KnowledgeGradientArguments().goal, ThompsonArguments().goal}) {
    EXPECT_EQ(goal, Goal::maximize);
  }
  for (const Seed seed :
       {ExpectedImprovementArguments().seed, ConfidenceBoundArguments().seed,
        KnowledgeGradientArguments().seed, VarianceReductionArguments().seed, ThompsonArguments().seed}) {
    EXPECT_EQ(seed, 0);
  }
}

TEST(ReleasedRecords, ErrorsKeepTheirDetails) {
  const NotPositiveDefinite singular("cause", 2, 3);
  EXPECT_TRUE(singular.item() == 2 && singular.pivot() == 3);
  EXPECT_EQ(OutOfMemory("cause", 8).bytes_needed(), 8);
  for (const Error& error : std::initializer_list<Error>{
           Error("cause"), InvalidArgument("cause"), NotConverged("cause"), DeviceError("cause"),
           FileError("cause"), Unsupported("cause"), Cancelled("cause")}) {
    EXPECT_STREQ(error.what(), "cause");
  }
}

}  // namespace
}  // namespace krig
