// The k-d tree against brute force, on points with and without ties.

#include "methods/vecchia/kd_tree.hpp"

#include "support/cases.hpp"

namespace krig::test {
namespace {

using detail::RowNumber;

// Whole numbers tie everywhere, and repeat.
std::vector<Matrix> clouds() {
  return {uniform(2, 150, 1),
          uniform(5, 150, 2),
          (3 * uniform(2, 150, 3)).array().round(),
          (2 * uniform(1, 70, 4)).array().round(),
          Matrix::Ones(3, 60),
          uniform(2, 1, 5)};
}

double squared_gap(const Matrix& points, Index i, const double* other) {
  double sum = 0;
  for (Index c = 0; c < points.rows(); ++c) sum += (points(c, i) - other[c]) * (points(c, i) - other[c]);
  return sum;
}

TEST(KdTree, FindsTheNearestEarlierPointsAndTheLowerOfEquals) {
  for (const Matrix& points : clouds()) {
    const detail::KdTree tree(points);
    detail::Nearest nearest(7);
    for (RowNumber i = 0; i < points.cols(); ++i) {
      std::vector<std::pair<double, RowNumber>> want(i);
      for (RowNumber j = 0; j < i; ++j) want[j] = {squared_gap(points, j, &points(0, i)), j};
      std::ranges::sort(want);
      want.resize(std::min(i, 7));
      nearest.clear();
      tree.search(&points(0, i), i, nearest);
      std::vector<std::pair<double, RowNumber>> got;
      for (const auto& entry : nearest.found()) got.emplace_back(entry.distance, tree.numbers()[entry.place]);
      ASSERT_EQ(got, want) << i;
    }
  }
}

TEST(KdTree, OrdersByMaximin) {
  for (const Matrix& points : clouds()) {
    const Index n = points.cols();
    const std::vector<RowNumber> got = detail::KdTree(points).maximin_order();
    const Vector centroid = points.rowwise().mean();
    for (Index j = 0; j < n; ++j)
      EXPECT_LE(squared_gap(points, got[0], centroid.data()),
                squared_gap(points, j, centroid.data()) + 1e-12);
    std::vector<double> far(n, HUGE_VAL);
    for (Index k = 1; k < n; ++k) {
      for (Index j = 0; j < n; ++j) far[j] = std::min(far[j], squared_gap(points, j, &points(0, got[k - 1])));
      far[got[k - 1]] = -1;
      ASSERT_EQ(got[k], std::ranges::max_element(far) - far.begin()) << k;
    }
  }
}

}  // namespace
}  // namespace krig::test
