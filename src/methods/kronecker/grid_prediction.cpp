#include "methods/kronecker/grid_prediction.hpp"

#include <numeric>

#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

constexpr Size kGridBlockRows = Size{1} << 20;
constexpr Size kGridEntries = Size{1} << 22;  // Of a temporary matrix

// Test points, by their place on each axis: k(X, x) = ⊗ of one column of each axis's cross-covariance.
class GridProbe {
 public:
  GridProbe(const Grid& grid, const MatrixRef& x) : x_(x) {
    const auto n = static_cast<double>(grid.order.size());
    const auto limit = static_cast<double>(std::max<Size>(kGridEntries, std::ssize(grid.order)));
    double entries = n;
    double work = 0;
    for (const Grid::Axis& axis : grid.axes) {
      const auto count = static_cast<double>(levels_.emplace_back(levels_of(x, axis.columns)).count());
      const auto length = static_cast<double>(axis.rows.size());
      work += entries * count;
      entries *= count / length;
      is_grid_ = is_grid_ && entries <= limit && count * length <= limit;
    }
    is_grid_ = is_grid_ && work <= 2 * n * static_cast<double>(x.rows());
  }

  bool is_grid() const { return is_grid_; }

  void cross_with(const GridSystem& system) {
    std::vector<Index> all(is_grid_ ? 0 : x_.rows());
    std::iota(all.begin(), all.end(), 0);
    for (std::size_t axis = 0; axis < levels_.size(); ++axis) {
      columns_.push_back(system.cross(axis, x_, is_grid_ ? levels_[axis].first_rows : all));
    }
  }

  // Each axis's columns c become (Rᵀc)², so that contracting the inverse eigenvalues gives |T k|².
  void square_in_basis(Backend& backend, const KroneckerSpectrum& spectrum) {
    for (std::size_t axis = 0; axis < columns_.size(); ++axis) {
      DeviceMatrix& columns = columns_[axis];
      columns = product(backend, spectrum.basis(axis).t(), columns);
      multiply_elementwise(backend, columns, columns, columns);
    }
  }

  // For each point, the tensor contracted with its columns.
  Vector contract(Backend& backend, const View& tensor) const {
    std::vector<View> factors(columns_.begin(), columns_.end());
    if (!is_grid_) return downloaded(backend, contract_columns(backend, factors, tensor));
    std::ranges::transform(factors, factors.begin(), &View::t);
    const Matrix cells = downloaded(backend, kronecker_product(backend, factors, tensor));
    Vector result(x_.rows());
    for (Index row = 0; row < result.size(); ++row) {
      Index cell = 0;
      for (auto axis = levels_.rbegin(); axis != levels_.rend(); ++axis) {
        cell = cell * axis->count() + axis->of_row[row];
      }
      result[row] = cells(cell, 0);
    }
    return result;
  }

 private:
  const MatrixRef& x_;
  std::vector<Levels> levels_;
  std::vector<DeviceMatrix> columns_;
  bool is_grid_ = true;
};

// Less the prior variance. A trend adds |R⁻¹h − Uᵀk|².
Vector variance_changes(const Problem& problem, const GridSystem& system, const MatrixRef& x,
                        GridProbe& probe) {
  Vector result = Vector::Zero(x.rows());
  if (const Trend* trend = system.trend()) {
    const Matrix basis = problem.model.mean.basis(x);
    for (Index j = 0; j < basis.cols(); ++j) {
      result += (basis.lazyProduct(trend->inverse_root.row(j).transpose()) -
                 probe.contract(problem.backend(), system.solved().col_range(1 + j, 1)))
                    .cwiseAbs2();
    }
  }
  probe.square_in_basis(problem.backend(), system.spectrum());
  return result - probe.contract(problem.backend(), system.spectrum().inverse_values());
}

}  // namespace

void predict_from_grid(const Problem& problem, const Grid& grid, const GridSystem& system, const MatrixRef& x,
                       Vector& mean, Vector* variance) {
  if (variance != nullptr) *variance = prior_variances_at(problem.model, x);
  const Size longest = std::ssize(grid.axes.front().rows);
  const Size chunk =
      std::clamp<Size>(kGridEntries / 4 / std::max(longest, problem.rows() / longest), 16, 8192);
  // Returns false, with nothing done, for more than a chunk of rows that are no grid.
  const auto predict = [&](Size first, Size count) {
    const MatrixRef rows = x.middleRows(first, count);
    GridProbe probe(grid, rows);
    if (!probe.is_grid() && count > chunk) return false;
    probe.cross_with(system);
    mean.segment(first, count) = probe.contract(problem.backend(), system.solved().col_range(0, 1));
    if (variance != nullptr)
      variance->segment(first, count) += variance_changes(problem, system, rows, probe);
    return true;
  };
  for (Size block = 0; block < x.rows(); block += kGridBlockRows) {
    const Size end = std::min(block + kGridBlockRows, x.rows());
    if (predict(block, end - block)) continue;
    for (Size first = block; first < end; first += chunk) predict(first, std::min(chunk, end - first));
  }
}

}  // namespace krig::detail
