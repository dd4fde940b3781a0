#include "backend/cuda_support.hpp"

#include <cmath>

namespace krig::test {

::testing::AssertionResult agree(const HostMatrix& actual, const HostMatrix& expected, double tolerance) {
  if (actual.rows != expected.rows || actual.cols != expected.cols) {
    return ::testing::AssertionFailure() << "the shapes differ";
  }
  const double* got = actual.values.data();
  const double* wanted = expected.values.data();
  const Size count = actual.rows * actual.cols;
  double scale = 1;
  for (Size k = 0; k < count; ++k) {
    if (std::isfinite(wanted[k]) && std::abs(wanted[k]) > scale) scale = std::abs(wanted[k]);
  }
  for (Size k = 0; k < count; ++k) {
    if (got[k] == wanted[k] || std::abs(got[k] - wanted[k]) <= tolerance * scale) continue;
    if (std::isnan(got[k]) && std::isnan(wanted[k])) continue;
    return ::testing::AssertionFailure()
           << "entry (" << k % actual.rows << ", " << k / actual.rows << ") is " << got[k] << ", not "
           << wanted[k] << " within " << tolerance * scale;
  }
  return ::testing::AssertionSuccess();
}

HostMatrix result_of(const Padded& out) {
  EXPECT_TRUE(out.padding_is_intact());
  return out.read();
}

}  // namespace krig::test
