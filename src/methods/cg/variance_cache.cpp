#include "methods/cg/variance_cache.hpp"

#include "core/random.hpp"
#include "solvers/eigen.hpp"

namespace krig::detail {
namespace {

constexpr Size kCachePanel = 256;
constexpr Size kCheckPoints = 128;

// These rows, every other one moved part of the way to another.
Matrix cache_check_points(const CgProblem& cg, std::span<const Index> rows, Random& random) {
  const Problem& problem = cg.problem();
  Matrix points = problem.x(rows, Eigen::all);
  const std::vector<Index> partners = random.permutation(points.rows());
  for (Index i = 0; i < points.rows(); i += 2) {
    for (Index column = 0; column < points.cols(); ++column) {
      if (!problem.model.layout().is_continuous(column)) continue;
      const double other = problem.x(rows[partners[i]], column);
      points(i, column) += 0.3 * random.uniform() * (other - points(i, column));
    }
  }
  return points;
}

// Panels R_k, with their images A R_k, that are orthonormal in A's inner product.
class ConjugateBasis {
 public:
  explicit ConjugateBasis(const CgProblem& cg) : cg_(cg), backend_(cg.backend()) {}

  // Adds the directions that best reduce what the basis leaves of A⁻¹b. Returns how many were new.
  Size add(DeviceMatrix b) {
    remove(images_, panels, b);
    DeviceMatrix directions(backend_, Real::f64, b.rows, b.cols);
    cg_.system().preconditioner().solve(b, directions);
    const Vector before = cg_.rows().column_dots({{b, directions}});
    for (int pass = 0; pass < 2; ++pass) remove(panels, images_, directions);
    DeviceMatrix image = cg_.system().matrix().times(directions);
    normalise(directions, image, before);
    // Normalising magnifies what rounding left of the earlier panels.
    remove(panels, images_, directions);
    image = cg_.system().matrix().times(directions);
    normalise(directions, image, Vector::Ones(directions.cols));
    if (directions.cols == 0) return 0;
    panels.push_back(std::move(directions));
    images_.push_back(std::move(image));
    return panels.back().cols;
  }

  DeviceMatrix inner(const View& a, const View& b) const {
    DeviceMatrix result = product(backend_, a.t(), b);
    cg_.rows().sum(result);
    return result;
  }

  std::vector<DeviceMatrix> panels;

 private:
  // v −= Σ along_k measure_kᵀ v
  void remove(const std::vector<DeviceMatrix>& along, const std::vector<DeviceMatrix>& measure,
              const View& v) const {
    for (std::size_t k = 0; k < along.size(); ++k) backend_.gemm(-1, along[k], inner(measure[k], v), 1, v);
  }

  // Makes the directions orthonormal, and drops those that are rounding error beside `sizes`, their
  // squared norms before they were reduced.
  void normalise(DeviceMatrix& directions, DeviceMatrix& image, const Vector& sizes) const {
    const Size count = directions.cols;
    if (count == 0) return;
    const Vector scales =
        sizes.unaryExpr([](double size) { return size > 1e-290 ? 1 / std::sqrt(size) : 0.0; });
    const DeviceMatrix scale = uploaded(backend_, Real::f64, view_of(scales));
    DeviceMatrix gram = inner(directions, image);
    multiply_elementwise(backend_, gram, scale, gram);
    multiply_elementwise(backend_, gram, scale.t(), gram);
    Spectrum spectrum = decompose_symmetric(backend_, std::move(gram));
    cg_.rows().agree(span_of(spectrum.values));
    const Size kept = spectrum.count_above(std::max(1e-12, 1e-9 * spectrum.largest()));
    Matrix transform(count, kept);
    download(backend_, {{spectrum.leading(kept), view_of(transform)}});
    cg_.rows().agree(span_of(transform));
    transform =
        scales.asDiagonal() * transform * spectrum.values.tail(kept).cwiseSqrt().cwiseInverse().asDiagonal();
    const DeviceMatrix on_device = uploaded(backend_, Real::f64, view_of(transform));
    directions = product(backend_, directions, on_device);
    image = product(backend_, image, on_device);
  }

  const CgProblem& cg_;
  Backend& backend_;
  std::vector<DeviceMatrix> images_;
};

}  // namespace

VarianceCache::VarianceCache(const CgProblem& cg, double tolerance, const ProgressCallback& progress)
    : cg_(cg) {
  const Problem& problem = cg.problem();
  const Size n = problem.rows();
  cg.system().preconditioner({.progress = borrowed(progress)});
  report(progress, {"building the variance cache", 0, 0, 0});
  Random random(problem.options.seed + 1);
  const std::vector<Index> order = random.permutation(n);
  // The check points come from the rows that the cache reaches last, so that it is not fitted to them.
  const Matrix points = cache_check_points(cg, std::span(order).last(std::min(n, kCheckPoints)), random);
  const double check_tolerance = std::min(tolerance, 1.0) / 16;
  const Vector least = cg.variances(points, check_tolerance) / (1 + check_tolerance);
  const DeviceMatrix features = cg.embed(points);
  const DeviceMatrix cross = cg.cross(features);
  Vector cached = prior_variances(problem.kernel(), features);
  cg.rows().agree(span_of(cached));
  const Vector rounding = 1e3 * epsilon_of(Real::f64) * cached;
  const auto measure = [&] {
    error_ = 0;
    for (Index j = 0; j < cached.size(); ++j) {
      error_ = std::max(error_, error_ratio(std::max(std::abs(cached(j) - least(j)) - rounding(j), 0.0),
                                            std::max(least(j), rounding(j))));
    }
  };

  // Half the tolerance leaves room for points that are worse than any checked.
  const Size limit = std::min(n, affordable_columns(cg.rows(), 0.4) / 2);
  ConjugateBasis basis(cg);
  measure();
  const double first_error = error_;
  // A row serves again on a later pass, since what is left of its solution has changed.
  for (Size used = 0, in_vain = 0;
       in_vain < std::min(n, 4 * kCachePanel) && rank_ < limit && error_ > tolerance / 2;) {
    const Size count = std::min({kCachePanel, 32 + used, n - used % n, limit - rank_});
    const Size added =
        basis.add(cg.cross(cg.embed(problem.x(std::span(order).subspan(used % n, count), Eigen::all))));
    used += count;
    in_vain = added > 0 ? 0 : in_vain + count;
    rank_ += added;
    if (added > 0) {
      const DeviceMatrix shares = basis.inner(basis.panels.back(), cross);
      cached -= RowSplit(cg.backend(), added).column_dots({{shares, shares}});
      cg.rows().agree(span_of(cached));
      measure();
    }
    const double fraction =
        std::log(first_error / std::max(error_, tolerance / 2)) / std::log(2 * first_error / tolerance);
    report(progress, {"building the variance cache", rank_, std::clamp(fraction, 0.0, 1.0), error_});
  }
  panels_ = std::move(basis.panels);
}

DeviceMatrix VarianceCache::project(const View& points) const {
  const DeviceMatrix cross = cg_.cross(points);
  DeviceMatrix result(cg_.backend(), Real::f64, rank_, points.rows);
  Size first = 0;
  for (const DeviceMatrix& panel : panels_) {
    cg_.backend().gemm(1, panel.t(), cross, 0, result.row_range(first, panel.cols));
    first += panel.cols;
  }
  cg_.rows().sum(result);
  return result;
}

Vector VarianceCache::variances(const MatrixRef& x) const {
  Vector result(x.rows());
  const Size width = cg_.system().block_width();
  for (Size first = 0; first < x.rows(); first += width) {
    const DeviceMatrix points = cg_.embed(x.middleRows(first, std::min(width, x.rows() - first)));
    const DeviceMatrix shares = project(points);
    const DeviceMatrix out(cg_.backend(), Real::f64, points.rows);
    cg_.problem().kernel().diagonal(points, out);
    cg_.backend().column_dots(-1, shares, shares, 1, out);
    download(cg_.backend(), {{out, view_of(result).row_range(first, points.rows)}});
  }
  return result;
}

DeviceMatrix VarianceCache::weights_of(const MatrixRef& x) const {
  Backend& backend = cg_.backend();
  const DeviceMatrix shares = project(cg_.embed(x));
  const DeviceMatrix weights = filled(backend, Real::f64, cg_.rows().count(), x.rows(), 0);
  Size first = 0;
  for (const DeviceMatrix& panel : panels_) {
    backend.gemm(1, panel, shares.row_range(first, panel.cols), 1, weights);
    first += panel.cols;
  }
  DeviceMatrix storage;
  return converted(backend, cg_.problem().real(), cg_.rows().gather(weights, storage));
}

}  // namespace krig::detail
