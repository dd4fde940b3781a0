#include "core/random.hpp"

#include <boost/math/special_functions/erf.hpp>
#include <boost/random/sobol.hpp>
#include <numbers>
#include <numeric>

#include "core/memory_error.hpp"
#include "krig/fantasy.hpp"

namespace krig::detail {
namespace {

// Owen's scrambling: each digit flips by a hash of the digits above it.
double scrambled(std::uint64_t digits, std::uint64_t key) {
  constexpr int kDigits = 32;
  const std::uint64_t path = (digits >> (64 - kDigits)) | (std::uint64_t{1} << kDigits);
  std::uint64_t result = 0;
  for (int below = kDigits - 1; below >= 0; --below) {
    result = 2 * result + (((path >> below) ^ mixed_bits(key + (path >> (below + 1)))) & 1);
  }
  return (static_cast<double>(result) + 0.5) * 0x1p-32;
}

}  // namespace

std::uint64_t mixed_bits(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

double normal_quantile(double probability) {
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, InDouble());
}

double Random::normal() { return normal_quantile(uniform()); }

Matrix Random::normal(Index rows, Index cols) {
  Matrix result(rows, cols);
  for (Index i = 0; i < result.size(); ++i) result(i) = normal();
  return result;
}

std::vector<Index> Random::permutation(Index count) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (Index i = count - 1; i > 0; --i) std::swap(order[i], order[bits() % (i + 1)]);
  return order;
}

Matrix sobol_uniform(Index rows, Index count, std::uint64_t seed) {
  Matrix result(rows, count);
  if (rows == 0) return result;
  Random random(seed);
  // Rows beyond Boost's table are plain random numbers.
  const Index covered = std::min<Index>(rows, boost::random::default_sobol_table::max_dimension);
  std::vector<std::uint64_t> keys(covered);
  for (auto& key : keys) key = random.bits();
  boost::random::sobol sequence(covered);
  for (Index j = 0; j < count; ++j) {
    // Boost skips the point 0, without which the first 2^k are not balanced.
    for (Index i = 0; i < covered; ++i) result(i, j) = scrambled(j == 0 ? 0 : sequence(), keys[i]);
    for (Index i = covered; i < rows; ++i) result(i, j) = random.uniform();
  }
  return result;
}

}  // namespace krig::detail

krig::Matrix krig::sobol_normal(Index rows, Index samples, std::uint64_t seed) {
  if (rows < 0 || samples < 0) throw InvalidArgument("sobol_normal: rows and samples cannot be negative");
  return detail::guarded([&]() -> Matrix {
    return detail::sobol_uniform(rows, samples, seed).unaryExpr(&detail::normal_quantile);
  });
}
