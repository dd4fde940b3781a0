#include "core/statistics.hpp"

#include <algorithm>
#include <limits>

namespace krig::detail {

double median_of(const MatrixRef& values) {
  Vector copy = values;
  double* middle = copy.data() + copy.size() / 2;
  std::nth_element(copy.data(), middle, copy.data() + copy.size());
  return *middle;
}

double spread_of(const MatrixRef& values) {
  const double largest = values.cwiseAbs().maxCoeff();
  if (largest == 0) return 0;
  Vector scaled = (values.array() / 2 - values(0, 0) / 2) / largest;
  scaled.array() -= scaled.mean();
  const double share = 2 * std::sqrt(scaled.squaredNorm() / static_cast<double>(scaled.size()));
  return share > 4 * std::numeric_limits<double>::epsilon() ? share * largest : 0;
}

// Gram–Schmidt, twice over, keeps the columns in their order, which a pivoted QR would not.
Matrix orthonormalise(Matrix& basis) {
  Matrix r = Matrix::Zero(basis.cols(), basis.cols());
  for (Index j = 0; j < basis.cols(); ++j) {
    const double before = basis.col(j).norm();
    for (int pass = 0; pass < 2; ++pass) {
      for (Index k = 0; k < j; ++k) {
        const double share = basis.col(k).dot(basis.col(j));
        basis.col(j) -= share * basis.col(k);
        r(k, j) += share;
      }
    }
    const double after = basis.col(j).norm();
    r(j, j) = after > 1e-7 * before ? after : 0;
    basis.col(j) *= r(j, j) > 0 ? 1 / after : 0;
  }
  return r;
}

}  // namespace krig::detail
