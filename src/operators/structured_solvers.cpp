// Solves with diagonal + Kronecker product + low rank, in float64, and the choice of an operator's solver.

#include <optional>

#include "core/checks.hpp"
#include "operators/operator_solver.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/kronecker/kronecker_spectrum.hpp"

namespace krig::detail {
namespace {

// A solver that knows its eigenvalues, up to a scaling of the rows.
class SpectralSolver : public FactorisedCovariance {
 public:
  virtual bool is_singular() const = 0;
  virtual const Vector& values() const = 0;

 protected:
  void require_inverse() const {
    Index pivot = 0;
    if (!is_singular()) return;
    values().minCoeff(&pivot);
    throw_singular_operator(pivot);
  }
};

class DiagonalSolver : public SpectralSolver {
 public:
  DiagonalSolver(Backend& backend, const Vector& diagonal)
      : backend_(backend),
        diagonal_(diagonal),
        is_singular_(diagonal.minCoeff() == 0),
        inverse_(uploaded(backend, Real::f64, view_of(Vector(diagonal.cwiseInverse())))) {}

  bool is_singular() const override { return is_singular_; }
  const Vector& values() const override { return diagonal_; }
  DeviceMatrix solve(const View& b, const ProgressCallback& /*progress*/) const override {
    require_inverse();
    DeviceMatrix result(backend_, b.real, b.rows, b.cols);
    multiply_elementwise(backend_, inverse_, b, result);
    return result;
  }
  LogDeterminant log_determinant(const ProgressCallback& /*progress*/) const override {
    require_inverse();
    return {diagonal_.array().log().sum()};
  }
  DeviceMatrix inverse_diagonal() const override {
    require_inverse();
    return cloned(backend_, inverse_);
  }

 private:
  Backend& backend_;
  Vector diagonal_;
  bool is_singular_;
  DeviceMatrix inverse_;
};

class KroneckerSumSolver : public SpectralSolver {
 public:
  KroneckerSumSolver(Backend& backend, KroneckerSpectrum spectrum)
      : backend_(backend), spectrum_(std::move(spectrum)) {}

  bool is_singular() const override { return spectrum_.is_singular(); }
  const Vector& values() const override { return spectrum_.values(); }
  DeviceMatrix solve(const View& b, const ProgressCallback& /*progress*/) const override {
    require_inverse();
    return in_precision(backend_, b.real, spectrum_.unwhitened(spectrum_.whitened(b)));
  }
  LogDeterminant log_determinant(const ProgressCallback& /*progress*/) const override {
    require_inverse();
    return {spectrum_.log_determinant()};
  }
  DeviceMatrix inverse_diagonal() const override {
    require_inverse();
    return spectrum_.inverse_diagonal();
  }

 private:
  Backend& backend_;
  KroneckerSpectrum spectrum_;
};

// (B + U Uᵀ)⁻¹ = B⁻¹ − Z Zᵀ, where Z = B⁻¹U L⁻ᵀ and L Lᵀ = I + UᵀB⁻¹U.
class WoodburySolver : public FactorisedCovariance {
 public:
  WoodburySolver(Backend& backend, std::shared_ptr<const SpectralSolver> base, const View& root)
      : backend_(backend), base_(std::move(base)) {
    const DeviceMatrix solved = base_->solve(root, {});
    const DeviceMatrix inner = identity(backend, Real::f64, root.cols);
    backend.gemm(1, root.t(), solved, 1, inner);
    inner_ = try_cholesky(backend, inner);
    if (inner_.failed()) return;
    transposed_ = cloned(backend, solved.t());
    backend.solve_triangular(inner, transposed_);
  }

  // The subtraction loses as many digits as UᵀB⁻¹U is large. That is no more than the sum's own conditioning
  // costs, unless B has r or fewer small eigenvalues, which U may fill in.
  bool is_accurate() const {
    if (inner_.failed() || !(inner_.trace() * epsilon_of(Real::f64) < 1e-2)) return false;
    if (inner_.trace() < 1e5) return true;
    const Vector& values = base_->values();
    return (values.array() <= 100 * values.minCoeff()).count() > transposed_.rows;
  }

  DeviceMatrix solve(const View& b, const ProgressCallback& /*progress*/) const override {
    const Converted wide(backend_, Real::f64, b);
    DeviceMatrix result = base_->solve(wide, {});
    backend_.gemm(-1, transposed_.t(), product(backend_, transposed_, wide), 1, result);
    return in_precision(backend_, b.real, std::move(result));
  }
  LogDeterminant log_determinant(const ProgressCallback& /*progress*/) const override {
    return {base_->log_determinant({}).value + inner_.log_determinant()};
  }
  DeviceMatrix inverse_diagonal() const override {
    DeviceMatrix result = base_->inverse_diagonal();
    backend_.column_dots(-1, transposed_, transposed_, 1, result);
    return result;
  }

 private:
  Backend& backend_;
  std::shared_ptr<const SpectralSolver> base_;
  Factorisation inner_;
  DeviceMatrix transposed_;  // Zᵀ
};

// The diagonal as a product of one vector for each axis, if it is one.
std::optional<SeparableNoise> separated(const Vector& diagonal, const Shape& shape) {
  SeparableNoise noise{diagonal[0], std::vector<Vector>(shape.size())};
  if (diagonal.minCoeff() == diagonal.maxCoeff()) return noise;
  if (diagonal.minCoeff() == 0) return std::nullopt;
  Size step = 1;
  for (std::size_t axis = 0; axis < shape.size(); step *= shape[axis++]) {
    noise.profiles[axis] = diagonal(Eigen::seqN(0, shape[axis], step)) / noise.level;
  }
  const double rounding = 8 * static_cast<double>(shape.size()) * epsilon_of(Real::f64);
  const Vector product = noise.level * outer_product(noise.profiles);
  if (((product - diagonal).array().abs() <= rounding * diagonal.array()).all()) return noise;
  return std::nullopt;
}

// For everything but the low-rank terms; null if that has no structure.
std::shared_ptr<const SpectralSolver> base_solver(const OperatorNode& node, const Summands& sum) {
  Backend& backend = node.backend();
  if (sum.products.empty()) return std::make_shared<DiagonalSolver>(backend, sum.diagonal);
  const Summands::Product& term = sum.products[0];
  if (sum.products.size() > 1 || term.factors.size() == 1 || node.is_matrix_free()) return nullptr;
  Shape shape;
  for (const OperatorNode* factor : term.factors) shape.push_back(factor->size());
  const std::optional<SeparableNoise> noise = separated(sum.diagonal, shape);
  if (!noise) return nullptr;
  std::vector<DeviceMatrix> factors;
  factors.reserve(shape.size());
  for (const OperatorNode* factor : term.factors) {
    const Summands own = factor->summands();
    // The eigensolver needs about four matrices.
    if (!own.is_diagonal() && !fits_in_memory(backend, factor->size(), 4 * size_of(Real::f64)))
      return nullptr;
    factors.push_back(own.is_diagonal() ? uploaded(backend, Real::f64, view_of(own.diagonal))
                                        : in_precision(backend, Real::f64, factor->dense()));
  }
  rescale(backend, term.scale, factors[0]);
  return std::make_shared<KroneckerSumSolver>(
      backend, KroneckerSpectrum(backend, std::move(factors), *noise, node.real()));
}

// Null if the sum has no structure that can be used accurately.
FactorisedPtr structured_solver(const OperatorNode& node, const Summands& sum) {
  Size rank = 0;
  for (const Summands::LowRank& term : sum.low_rank) rank += term.root.cols;
  if (rank >= node.size()) return nullptr;
  const std::shared_ptr<const SpectralSolver> base = base_solver(node, sum);
  if (base == nullptr || rank == 0) return base;
  // With more zeros than the rank can fill in, the base's own error is the right one.
  if (base->is_singular()) return (base->values().array() == 0).count() > rank ? base : nullptr;
  const DeviceMatrix root(node.backend(), Real::f64, node.size(), rank);
  Size first = 0;
  for (const Summands::LowRank& term : sum.low_rank) {
    copy_scaled(node.backend(), std::sqrt(term.scale), term.root, root.col_range(first, term.root.cols));
    first += term.root.cols;
  }
  const auto woodbury = std::make_shared<WoodburySolver>(node.backend(), base, root);
  return woodbury->is_accurate() ? woodbury : nullptr;
}

}  // namespace

bool fits_in_memory(const Backend& backend, Size size, Size bytes_for_entry) {
  return std::pow(static_cast<double>(size), 2) * static_cast<double>(bytes_for_entry) <=
         0.5 * static_cast<double>(backend.total_memory());
}

FactorisedPtr solver_for(const OperatorNode& node) {
  const Summands sum = node.summands();
  check_result(sum.diagonal);
  if (FactorisedPtr solver = structured_solver(node, sum)) return solver;
  const Solver asked = node.placement().options.solver;
  const bool must_not_store =
      node.is_matrix_free() || !fits_in_memory(node.backend(), node.size(), size_of(node.real()));
  if (asked == Solver::cg || (asked != Solver::cholesky && must_not_store)) return iterative_solver(node);
  return dense_solver(node);
}

}  // namespace krig::detail
