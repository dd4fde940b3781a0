// An operator that is too large to store, by conjugate gradients. As in a GP, float32 products are checked
// and refined by float64 ones.

#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "operators/operator_solver.hpp"
#include "solvers/cg/kernel_system.hpp"

namespace krig::detail {
namespace {

// A float32 operator on float64 vectors. Residuals shrink out of float32's range, so columns are scaled.
class WidenedOperator : public Operator {
 public:
  explicit WidenedOperator(const Operator& narrow)
      : Operator(narrow.backend(), Real::f64, narrow.size()), narrow_(narrow) {}

  void multiply(const View& v, const View& out) const override {
    const DeviceMatrix scales(backend(), Real::f64, v.cols);
    backend().column_dots(1, v, v, 0, scales);
    const Vector norms = downloaded(backend(), scales).cwiseSqrt().cwiseMax(1e-300);
    const DeviceMatrix units(backend(), narrow_.real(), v.rows, v.cols);
    backend().upload(view_of(Vector(norms.cwiseInverse())), scales);
    backend().combine(1, v, scales.t(), 0, units);
    backend().upload(view_of(norms), scales);
    backend().combine(1, narrow_.times(units), scales.t(), 0, out);
  }
  void diagonal(const View& out) const override {
    const DeviceMatrix own(backend(), narrow_.real(), size());
    narrow_.diagonal(own);
    copy(backend(), own, out);
  }

 private:
  const Operator& narrow_;
};

// Reports each product of a square root.
class WatchedOperator : public Operator {
 public:
  WatchedOperator(const Operator& a, const ProgressCallback& progress)
      : Operator(a.backend(), a.real(), a.size()), a_(a), progress_(progress) {}

  void multiply(const View& v, const View& out) const override {
    ++products_;
    // How many there will be is not known until the end.
    report(progress_,
           {"taking a square root", products_, 1 - std::exp(-static_cast<double>(products_) / 200)});
    a_.multiply(v, out);
  }
  void diagonal(const View& out) const override { a_.diagonal(out); }

 private:
  const Operator& a_;
  const ProgressCallback& progress_;
  mutable Size products_ = 0;
};

OperatorPtr float64_twin(const OperatorNode& node) {
  Placement placement = node.placement();
  placement.real = Real::f64;
  return moved(node, placement);
}

class IterativeSolver : public OperatorSolver {
 public:
  explicit IterativeSolver(const OperatorNode& node)
      : backend_(node.backend()),
        options_(node.placement().options.iterative),
        seed_(node.placement().options.seed),
        twin_(node.real() == Real::f32 ? float64_twin(node) : nullptr),
        exact_(twin_ ? *twin_ : node),
        quick_(node),
        rows_(backend_, node.size()),
        summands_(exact_.summands()) {}

  bool is_iterative() const override { return true; }

  // The diagonal summand, if it is positive, bounds the error itself in the norm of A.
  DeviceMatrix solve(const View& b, const ProgressCallback& progress) const override {
    constexpr Size kBlock = 128;
    const bool bounds_error = options_.residual_tolerance == 0 && summands_.diagonal.minCoeff() > 0;
    const double tolerance =
        options_.residual_tolerance > 0 ? options_.residual_tolerance : options_.tolerance;
    const double allowed = tolerance * tolerance;
    const auto goal = [&](Size, const CgState& state) {
      return std::max(state.squared / allowed,
                      bounds_error ? miss_ratio(state.error, allowed * state.energy) : 0);
    };
    return in_precision(
        backend_, b.real,
        solve_columns(system(progress), b, kBlock,
                      {.goal = goal, .max_iterations = options_.max_iterations, .progress = progress}));
  }

  LogDeterminant log_determinant(const ProgressCallback& progress) const override {
    return log_determinant_.get([&] {
      const Estimate estimate = estimate_log_determinant(system(progress), options_, seed_, progress);
      return LogDeterminant{estimate.value, estimate.error};
    });
  }

  DeviceMatrix inverse_diagonal() const override {
    DeviceMatrix result(backend_, Real::f64, exact_.size());
    for_each_unit_panel(backend_, Real::f64, exact_.size(), [&](Size first, const View& units) {
      backend_.column_dots(1, units, solve(units, {}), 0, result.row_range(first, units.cols));
    });
    return result;
  }

  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override {
    const WatchedOperator watched(exact_, progress);
    return in_precision(backend_, z.real,
                        detail::root_times(watched, Converted(backend_, Real::f64, z), options_.tolerance,
                                           options_.max_iterations));
  }

 private:
  CgSystem system(const ProgressCallback& progress) const {
    return {exact_, twin_ ? &quick_ : nullptr, preconditioner_.get([&] { return preconditioner(progress); }),
            rows_};
  }

  // A pivoted Cholesky factor of the largest kernel in the sum, if there is one, and the diagonal of the
  // rest.
  Preconditioner preconditioner(const ProgressCallback& progress) const {
    const Vector diagonal = downloaded(backend_, exact_.diagonal_vector());
    check_result(diagonal);
    if (Index row = 0; diagonal.minCoeff(&row) <= 0) throw_singular_operator(row);
    const Vector noise = summands_.diagonal.minCoeff() > 0 ? summands_.diagonal : Vector(1e-8 * diagonal);
    const Summands::Product* largest = nullptr;
    Vector prior = Vector::Zero(diagonal.size());
    for (const Summands::Product& term : summands_.products) {
      if (term.factors.size() > 1 || term.factors[0]->kernel_operator() == nullptr) continue;
      Vector own = term.scale * downloaded(backend_, term.factors[0]->diagonal_vector());
      if (own.sum() <= prior.sum()) continue;
      largest = &term;
      prior = std::move(own);
    }
    PivotedCholesky factor{{backend_, Real::f64, diagonal.size(), 0}, {}, prior};
    if (largest != nullptr) {
      const double scale = largest->scale;
      factor = pivoted_cholesky(
          *largest->factors[0]->kernel_operator(), prior / scale, noise / scale, rows_,
          {.rank = preconditioner_rank(options_, rows_), .seed = seed_, .progress = progress});
      backend_.combine(std::sqrt(scale), factor.factor(), {}, 0, factor.factor());
      factor.remainder *= scale;
    }
    factor.remainder = (factor.remainder + diagonal - prior - noise).cwiseMax(0);
    return {std::move(factor), prior, noise, rows_};
  }

  Backend& backend_;
  IterativeOptions options_;
  std::uint64_t seed_;
  OperatorPtr twin_;
  const OperatorNode& exact_;
  WidenedOperator quick_;
  RowSplit rows_;
  Summands summands_;
  Lazy<Preconditioner> preconditioner_;
  Lazy<LogDeterminant> log_determinant_;
};

}  // namespace

SolverPtr iterative_solver(const OperatorNode& node) {
  const IterativeOptions& options = node.placement().options.iterative;
  check_iterative_options(options);
  if (options.communicator) throw Unsupported("an operator cannot be split over processes");
  return std::make_shared<IterativeSolver>(node);
}

}  // namespace krig::detail
