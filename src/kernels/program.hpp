#pragma once

// A kernel lowered to plain data that either back end can run:
//   k(x, x′) = Σ_terms coefficient Π_factors profile(s),
// where s is the squared distance, or the dot product, of some of the two points' features.

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define KRIG_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define KRIG_HOST_DEVICE inline
#endif

namespace krig::detail {

// One column of the embedding of a point, computed in double whatever the precision.
struct Feature {
  enum class Kind : std::int32_t { affine, cosine, sine, cosine_tangent, sine_tangent };
  Kind kind;
  std::int32_t column;  // Of the input
  double centre;
  double scale;
  double period;
};

// affine: scale (x − centre). With φ = 2π (x − centre) / period, the next two are scale cos φ and
// scale sin φ, and the tangents are their derivatives by log period.
KRIG_HOST_DEVICE double feature_value(const Feature& feature, double x) {
  const double offset = x - feature.centre;
  if (feature.kind == Feature::Kind::affine) return feature.scale * offset;
  const double turn = 6.283185307179586476925 / feature.period;
  const double phase = turn * std::remainder(offset, feature.period);
  switch (feature.kind) {
    case Feature::Kind::cosine:
      return feature.scale * std::cos(phase);
    case Feature::Kind::sine:
      return feature.scale * std::sin(phase);
    case Feature::Kind::cosine_tangent:
      return feature.scale * turn * offset * std::sin(phase);
    default:
      return -feature.scale * turn * offset * std::cos(phase);
  }
}

// A feature in the working precision, clamped so that the difference of two is finite.
template <class T>
KRIG_HOST_DEVICE T narrow_feature(double value) {
  const double limit = sizeof(T) == 8 ? 1e307 : 1e37;
  return static_cast<T>(value > limit ? limit : value < -limit ? -limit : value);
}

// `power` takes a dot product and all others a squared distance. profiles.inc has the formulas.
enum class Profile : std::int32_t { rbf, matern12, matern32, matern52, matern_table, rq, power };

// With m = weight × ∂k/∂s for a pair of points with features z and z′, a parameter contraction adds to
//   slot:                  weight × ∂k/∂shape (rq's alpha, power's offset; nothing for the others)
//   slot + 1 + c:          m (z_c − z′_c)²              for c < count; not for `power`
//   slot + 1 + count + c:  m (z_c − z′_c)(t_c − t′_c)   if there are tangent features t
struct Factor {
  Profile profile;
  std::int32_t first;  // Its features are [first, first + count)
  std::int32_t count;
  std::int32_t tangent;  // The first of `count` tangent features, or −1
  std::int32_t slot;
  std::int32_t integer;  // power: the degree; matern_table: where its table starts
  double shape;
};

// A parameter contraction adds weight × Π profile to the slot whose number is the term's own.
struct Term {
  double coefficient;
  std::int32_t first;  // Its factors are [first, first + count); a constant has none
  std::int32_t count;
};

inline constexpr int kMaxFactorsInTerm = 32;

// Pointers are in the back end's memory.
struct Program {
  const Term* terms;
  const Factor* factors;
  const Feature* features;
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
