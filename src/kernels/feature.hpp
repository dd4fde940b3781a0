#pragma once

#include <array>
#include <span>

#include "core/view.hpp"

namespace krig::detail {

// One column of the embedding of a point, computed in double whatever the precision. With u = x − centre
// and φ = 2πu / period, it is `scale` times:
struct Feature {
  enum class Kind {
    affine,          // u
    one,             // 1
    cosine,          // cos φ
    sine,            // sin φ
    cosine_tangent,  // d cos φ / d log period
    sine_tangent,    // d sin φ / d log period
    lookup,          // table[first_entry + x]
    turned,          // Σ_k direction_k (x_k − origin_k), over `columns`
    sphere           // direction · (the place on the unit sphere at the two `columns` − origin)
  };
  Kind kind = Kind::affine;
  int column = 0;
  double centre = 0;
  double scale = 1;
  double period = 1;
  int group = -1;  // If at least 0, the feature is 0 on the rows of any other group
  int first_entry = 0;
  std::array<int, 3> columns{};
  std::array<double, 3> origin{};
  std::array<double, 3> direction{};

  bool mixes_columns() const { return kind == Kind::turned || kind == Kind::sphere; }
};

// out (m × 1) = the feature of x (m × d), clamped to ±limit. All on the host.
void evaluate_feature(const Feature& feature, const View& x, int index_column, std::span<const double> table,
                      double limit, double* out);
// by_x (m × d) += by_feature (m × 1) times the feature's derivative by x.
void pull_back_feature(const Feature& feature, const View& x, int index_column, const double* by_feature,
                       const View& by_x);

}  // namespace krig::detail
