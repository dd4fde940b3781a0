#pragma once

// A kernel lowered to plain data that either back end can run:
//   k(x, x′) = Σ_terms coefficient Π_factors profile(s),
// where s is the squared distance, or the dot product, of some of the two points' features. Features are
// made on the host, and are small enough for the difference of two to be finite.

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define KRIG_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define KRIG_HOST_DEVICE inline
#endif

namespace krig::detail {

// `power` takes a dot product and all others a squared distance. profiles.inc has the formulas, except
// matern_table's, which is below.
enum class Profile : std::int32_t {
  rbf,
  matern12,
  matern32,
  matern52,
  matern_table,
  rq,
  power,
  cosine,
  wendland,
  overlap
};

// With m = weight × ∂k/∂s for a pair of points with features z and z′, a parameter contraction adds to
//   slot:                  weight × ∂k/∂shape (for rq, power and overlap; nothing for the others)
//   slot + 1 + c:          m (z_c − z′_c)²              for c < count; not for `power`
//   slot + 1 + count + c:  m (z_c − z′_c)(t_c − t′_c)   if there are tangent features t
struct Factor {
  Profile profile;
  std::int32_t first;  // Its features are [first, first + count)
  std::int32_t count;
  std::int32_t partner;  // Where the second point's features start: `first`, unless the profile is power
  std::int32_t tangent;  // The first of `count` tangent features, or −1
  std::int32_t slot;
  std::int32_t integer;  // power, wendland: the degree; matern_table: where its table starts
  double shape;
};

// A parameter contraction adds weight × Π profile to the slot whose number is the term's own.
struct Term {
  double coefficient;
  std::int32_t first;  // Its factors are [first, first + count); a constant has none
  std::int32_t count;
};

// Features may be shared between factors. The whole kernel is symmetric, though one factor need not be.
inline constexpr int kMaxFactorsInTerm = 32;

// Pointers are in the back end's memory.
struct Program {
  const Term* terms;
  const Factor* factors;
  const double* tables;
  std::int32_t term_count;
  std::int32_t feature_count;
  std::int32_t slot_count;
  // For one term of one factor, copies that host code can read to choose a specialised pass.
  bool is_single;
  double single_coefficient;
  Factor single_factor;
};

// The table of a general Matérn, over u = log s in unit steps from kTableStart. Each step holds
// kTableOrder Chebyshev coefficients of log f + √s, then as many of log(−df/ds) + √s.
inline constexpr int kTableStart = -140;
inline constexpr int kTableSteps = 154;
inline constexpr int kTableOrder = 14;

struct TableEntry {
  double value;
  double slope;
};

KRIG_HOST_DEVICE TableEntry matern_from_table(const double* table, double s) {
  if (s == 0) return {1, 0};
  const double u = std::fmax(std::log(s) - kTableStart, 0.0);
  if (!(u < kTableSteps)) return {0, 0};
  const int step = static_cast<int>(u);
  const double t = 2 * (u - step) - 1;
  double result[2];
  for (int which = 0; which < 2; ++which) {
    const double* c = table + (2 * step + which) * kTableOrder;
    double next = 0;
    double after = 0;
    for (int k = kTableOrder - 1; k > 0; --k) {
      const double current = 2 * t * next - after + c[k];
      after = next;
      next = current;
    }
    result[which] = std::exp(t * next - after + c[0] - std::sqrt(s));
  }
  return {result[0], -result[1]};
}

}  // namespace krig::detail
