#include "methods/variational/minibatches.hpp"

#include <numeric>
#include <utility>

#include "backend/matrices.hpp"
#include "core/random.hpp"
#include "methods/variational/site_search.hpp"
#include "methods/variational/sparse_sites.hpp"
#include "optimise/adam.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

// a ← the symmetric matrix that has its lower triangle.
void mirror_lower(Backend& backend, const View& lower_ones, const View& a) {
  DeviceMatrix lower(backend, Real::f64, a.rows, a.cols);
  multiply_elementwise(backend, a, lower_ones, lower);
  rescale(backend, 0.5, lower.diagonal());
  copy(backend, lower, a);
  add(backend, 1, lower.t(), a);
}

DeviceMatrix lower_ones_of(Backend& backend, Size r) {
  return uploaded_doubles(backend, Matrix(Matrix::Ones(r, r).triangularView<Eigen::Lower>()));
}

// The expected log likelihood of some rows, and its gradient, with q(u) = N(u, RᵀR) held. With g its slopes
// and h the sum of its curvatures, the derivative by V is u gᵀ + (I − RᵀR) V diag(h).
class RowSums {
 public:
  RowSums(const InducingBasis& basis, const View& inverse_root, const View& means)
      : basis_(basis),
        backend_(basis.kernel.backend()),
        inverse_root_(inverse_root),
        means_(means),
        narrowing_(identity(backend_, Real::f64, means.rows)),
        sums_(basis.kernel.new_sums()),
        by_features_(filled(backend_, Real::f64, means.rows, basis.kernel.feature_count(), 0)),
        gram(filled(backend_, Real::f64, means.rows, means.rows, 0)),
        pull(filled(backend_, Real::f64, means.rows, means.cols, 0)) {
    add(backend_, -1, triangular_product(backend_, inverse_root.t(), inverse_root), narrowing_);
    lifted_ = triangular_product(backend_, basis.inverse_root.t(), narrowing_);
  }

  // Each row counts `scale` times. `of_rows` gets their gradients by the likelihood and the mean.
  void add_rows(const ObservedRows& rows, const View& features, double scale, Evidence& of_rows) {
    const DeviceKernel& kernel = basis_.kernel;
    const DeviceMatrix v = basis_.project(features);
    const DeviceMatrix a = triangular_product(backend_, inverse_root_, v);
    const DeviceMatrix spreads(backend_, Real::f64, features.rows);
    kernel.diagonal(features, spreads);
    backend_.column_dots(-1, v, v, 1, spreads);
    backend_.column_dots(1, a, a, 1, spreads);
    Matrix f(features.rows, means_.cols);
    Vector variances(features.rows);
    download(backend_, {{product(backend_, v.t(), means_), view_of(f)}, {spreads, view_of(variances)}});
    const ObservedRows::Expectation expectation = rows.expect(f, variances);
    rows.differentiate(f, variances, expectation.slopes, scale, of_rows);
    value += scale * expectation.value;

    const Vector curvatures = scale * expectation.curvatures.rowwise().sum();
    const DeviceMatrix slopes = uploaded_doubles(backend_, scale * expectation.slopes);
    add_scaled_columns(backend_, v, curvatures, 0, a);
    add_gram(backend_, v, a, gram);
    backend_.gemm(1, v, slopes, 1, pull);
    const DeviceMatrix by_cross = product(backend_, a.t(), lifted_.t());
    const DeviceMatrix weights = triangular_product(backend_, basis_.inverse_root.t(), means_);
    backend_.gemm(1, slopes, weights.t(), 1, by_cross);
    kernel.contract_parameters(features, basis_.features, {by_cross}, Pairs::all, sums_);
    kernel.contract_points(features, basis_.features, {by_cross}, by_features_);
    kernel.contract_diagonal(features, uploaded_doubles(backend_, -0.5 * curvatures), sums_);
  }

  // Back through V = L⁻¹K(Z, X) to K(Z, Z): its weights are −½ Wᵀ S W, where S mirrors the lower triangle of
  // V̄ Vᵀ. It leaves the whole of `gram` filled.
  void finish(const BoundModel& model, const View& lower_ones, Evidence& out) {
    mirror_lower(backend_, lower_ones, gram);
    DeviceMatrix weights = filled(backend_, Real::f64, gram.rows, gram.cols, 0);
    add_gram(backend_, narrowing_, gram, weights);
    backend_.gemm(-0.5, means_, pull.t(), -0.5, weights);
    mirror_lower(backend_, lower_ones, weights);
    weights = cloned(backend_, triangular_product(backend_, basis_.inverse_root.t(), weights).t());
    weights = triangular_product(backend_, basis_.inverse_root.t(), weights);
    contract_inducing(basis_.kernel, basis_.features, basis_.nugget, weights, sums_, by_features_);
    out.by_kernel = parameter_gradient(basis_.kernel, sums_);
    out.by_method = inducing_gradient(model, by_features_);
  }

 private:
  const InducingBasis& basis_;
  Backend& backend_;
  View inverse_root_;
  View means_;
  DeviceMatrix narrowing_;  // I − RᵀR
  DeviceMatrix lifted_;     // Wᵀ times that
  DeviceMatrix sums_;
  DeviceMatrix by_features_;

 public:
  double value = 0;
  DeviceMatrix gram;  // V diag(h) Vᵀ
  DeviceMatrix pull;  // V g
};

class SparseBound final : public EvidenceFunction {
 public:
  SparseBound(const Problem& problem, double tolerance) : problem_(problem), tolerance_(tolerance) {}

  bool evaluate(double /*jitter*/, Evidence& out) override {
    SparseSites system(problem_);
    const SiteSearch search(problem_, system, {}, tolerance_);
    if (search.failed()) return false;
    const DeviceMatrix means = system.inducing_means(search.means());
    RowSums sums(system.basis(), system.inverse_root(), means);
    const Size chunk = inducing_chunk(system.basis());
    for (Size first = 0; first < problem_.rows(); first += chunk) {
      std::vector<Index> rows(std::min(chunk, problem_.rows() - first));
      std::iota(rows.begin(), rows.end(), first);
      Evidence unused;
      sums.add_rows({problem_, rows, problem_.x.middleRows(first, std::ssize(rows))},
                    problem_.features.row_range(first, std::ssize(rows)), 1, unused);
    }
    sums.finish(problem_.model, lower_ones_of(problem_.backend(), means.rows), out);
    search.rows().differentiate(search.means().f, system.variances, search.slopes(), 1, out);
    out.value = search.bound();
    return true;
  }

 private:
  const Problem& problem_;
  double tolerance_;
};

class MinibatchBound final : public EvidenceFunction {
 public:
  MinibatchBound(const Problem& problem, Size batch_size)
      : problem_(problem),
        backend_(problem.backend()),
        batch_size_(std::min(batch_size, problem.rows())),
        random_(problem.options.seed),
        lower_ones_(lower_ones_of(backend_, InducingPoints::of(problem.model).rows())) {}

  RowsRead rows_read() const override { return RowsRead::none; }
  Minimum minimise(const Differentiable& function, const Vector& start, const Vector& lower,
                   const Vector& upper, const MinimiserSettings& settings) override {
    return minimise_by_adam(function, start, lower, upper, settings);
  }

  // The first call lets q(u) settle before the parameters move.
  bool evaluate(double /*jitter*/, Evidence& out) override {
    constexpr int kSettlingSteps = 15;
    const InducingBasis basis(problem_.model);
    if (basis.factorisation.failed()) return false;
    if (means_.empty()) {
      if (!begin(basis)) return false;
      for (int settling = 0; settling < kSettlingSteps; ++settling) step(basis, out);
    }
    return step(basis, out);
  }

 private:
  double scale() const { return static_cast<double>(problem_.rows()) / static_cast<double>(batch_size_); }

  // Rows are dealt without replacement, and then shuffled again.
  ObservedRows next_batch(Matrix& x) {
    if (dealt_ + batch_size_ > std::ssize(order_)) {
      order_ = random_.permutation(problem_.rows());
      dealt_ = 0;
    }
    const auto rows = std::span(order_).subspan(std::exchange(dealt_, dealt_ + batch_size_), batch_size_);
    x = problem_.x(rows, Eigen::all);
    return {problem_, rows, x};
  }

  bool begin(const InducingBasis& basis) {
    Matrix x;
    const ObservedRows rows = next_batch(x);
    const auto [precisions, pulls] = rows.first_sites(prior_variances_at(problem_.model, x));
    const DeviceMatrix v = basis.project(basis.kernel.embed(view_of(x)));
    precision_ = identity(backend_, Real::f64, v.rows);
    backend_.gemm(scale(), v, scaled_columns(backend_, v, precisions).t(), 1, precision_);
    inverse_root_ = inverse_root_of(backend_, precision_, &log_determinant_);
    if (inverse_root_.empty()) return false;
    means_ = covariance_times(product(backend_, v, uploaded_doubles(backend_, scale() * pulls)));
    return true;
  }

  DeviceMatrix covariance_times(const View& b) const {
    return triangular_product(backend_, inverse_root_.t(), triangular_product(backend_, inverse_root_, b));
  }

  bool step(const InducingBasis& basis, Evidence& out) {
    const ObservedRows rows = next_batch(out.rows);
    RowSums sums(basis, inverse_root_, means_);
    sums.add_rows(rows, basis.kernel.embed(view_of(out.rows)), scale(), out);
    sums.finish(problem_.model, lower_ones_, out);
    const double narrowed = narrowed_count(means_.cols);
    const double spread = total_dot(backend_, inverse_root_, inverse_root_) -
                          static_cast<double>(means_.rows) + log_determinant_;
    out.value = sums.value - 0.5 * (total_dot(backend_, means_, means_) + narrowed * spread);
    if (!std::isfinite(out.value)) return false;

    // P moves towards I + V Λ Vᵀ, less far if negative sites would leave it indefinite.
    constexpr double kLongestStep = 0.5;
    constexpr double kStepForNoisyBatches = 0.1;
    constexpr double kShortestStep = 1e-3;
    const double longest = std::clamp(1 / scale(), kStepForNoisyBatches, kLongestStep);
    for (double length = longest; length > kShortestStep; length /= 2) {
      DeviceMatrix precision = cloned(backend_, precision_);
      backend_.combine(length / narrowed, sums.gram, {}, 1 - length, precision);
      add_to_diagonal(backend_, length, precision);
      DeviceMatrix root = inverse_root_of(backend_, precision, &log_determinant_);
      if (root.empty()) continue;
      precision_ = std::move(precision);
      inverse_root_ = std::move(root);
      // Two rival classes can curve the bound narrowed / 2 times as much as the shared precision says.
      add(backend_, -1, means_, sums.pull);
      add(backend_, std::min(length, 2 / narrowed), covariance_times(sums.pull), means_);
      break;
    }
    return true;
  }

  const Problem& problem_;
  Backend& backend_;
  Size batch_size_;
  Random random_;
  std::vector<Index> order_;
  Size dealt_ = 0;
  DeviceMatrix lower_ones_;
  DeviceMatrix precision_;
  DeviceMatrix inverse_root_;
  double log_determinant_ = 0;
  DeviceMatrix means_;
};

}  // namespace

EvidencePtr sparse_bound(const Problem& problem, double tolerance) {
  return std::make_unique<SparseBound>(problem, tolerance);
}
EvidencePtr minibatch_bound(const Problem& problem, Size batch_size) {
  return std::make_unique<MinibatchBound>(problem, batch_size);
}

}  // namespace krig::detail
