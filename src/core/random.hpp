#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "krig/matrix.hpp"

namespace krig::detail {

// Seeded numbers that are the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  // In (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  double normal();
  Matrix normal(Index rows, Index cols);
  // 0 … count − 1 in random order.
  std::vector<Index> permutation(Index count);

 private:
  std::mt19937_64 engine_;
};

// rows × count points of a scrambled Sobol sequence in (0, 1)^rows, a point to a column.
Matrix sobol_uniform(Index rows, Index count, std::uint64_t seed);

// A hash in which every bit depends on every bit of the value.
std::uint64_t mixed_bits(std::uint64_t value);

double normal_quantile(double probability);

}  // namespace krig::detail
