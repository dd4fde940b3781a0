#include "backend/oracle.hpp"

#include <hwy/targets.h>

#include <complex>
#include <set>

#include "backend/cpu/simd.hpp"

namespace krig::test {
namespace {

using Exact = long double;
using Complex = std::complex<Exact>;
constexpr Exact kComplexStep = 1e-40L;

template <class T>
T whole_power(T base, int exponent) {
  T result = 1;
  for (int k = 0; k < exponent; ++k) result *= base;
  return result;
}

// As in Rasmussen and Williams, equation 4.21.
template <class T>
T textbook_wendland(T r, int q, int exponent) {
  if (std::real(r) >= 1) return 0;
  const Exact j = exponent - q;
  const T base = whole_power(1.0L - r, exponent);
  if (q == 0) return base;
  if (q == 1) return base * ((j + 1) * r + 1.0L);
  if (q == 2) return base * ((j * j + 4 * j + 3) * r * r + (3 * j + 6) * r + 3.0L) / 3.0L;
  return base *
         ((j * j * j + 9 * j * j + 23 * j + 15) * r * r * r + (6 * j * j + 36 * j + 45) * r * r +
          (15 * j + 45) * r + 15.0L) /
         15.0L;
}

template <class T>
T textbook_profile(const detail::Factor& factor, T s, T shape) {
  using enum detail::Profile;
  if (factor.profile == power) return whole_power(s + shape, factor.integer);
  if (factor.profile == rbf) return std::exp(-s);
  if (factor.profile == cosine) return 1.0L - s;
  if (factor.profile == overlap) return std::real(s) == 0 ? T(1) : shape;
  if (factor.profile == rq) return std::pow(1.0L + s * Exact(factor.shape) / shape, -shape);  // s ∝ 1/α
  const T z = std::sqrt(s);
  if (factor.profile == wendland) return textbook_wendland(z, static_cast<int>(factor.shape), factor.integer);
  if (factor.profile == matern12) return std::exp(-z);
  if (factor.profile == matern32) return (1.0L + z) * std::exp(-z);
  if (factor.profile == matern52) return (1.0L + z + s / 3.0L) * std::exp(-z);
  static_assert(kTableNu == 3.5);
  return (1.0L + z + 0.4L * s + z * s / 15.0L) * std::exp(-z);
}

// One point's features.
struct Row {
  Row(const HostMatrix& z, Size i) : data(z.values.data() + (z.values.empty() ? 0 : i)), ld(z.rows) {}
  const double* data;
  Size ld;
};
#define KRIG_AT(row, feature) static_cast<Exact>((row).data[(feature) * (row).ld])

Exact argument_of(const detail::Factor& factor, Row a, Row b) {
  Exact s = 0;
  for (int c = 0; c < factor.count; ++c) {
    const Exact x = KRIG_AT(a, factor.first + c);
    const Exact y = KRIG_AT(b, factor.partner + c);
    s += factor.profile == detail::Profile::power ? x * y : (x - y) * (x - y);
  }
  return s;
}

// Sums of weight × derivative × x. A derivative is only as exact as a kernel value of about 1 is.
class WeightedSums {
 public:
  WeightedSums(Size rows, Size cols)
      : rows_(rows), cols_(cols), sums_(2 * rows * cols), data_(sums_.data()) {}
  void add(Size index, Exact weight, Exact weight_size, Exact derivative, Exact x) {
    data_[2 * index] += weight * derivative * x;
    data_[2 * index + 1] += weight_size * (__builtin_fabsl(derivative) + 1) * __builtin_fabsl(x);
  }
  Expected result() const {
    Expected expected(rows_, cols_);
    for (Size k = 0; k < rows_ * cols_; ++k) {
      expected.value.values[k] = static_cast<double>(data_[2 * k]);
      expected.size.values[k] = static_cast<double>(data_[2 * k + 1]);
    }
    return expected;
  }

 private:
  Size rows_;
  Size cols_;
  std::vector<Exact> sums_;
  Exact* data_;
};

void add_pair(const KernelCase& kernel, Row a, Row b, Size j, Exact weight, Exact size, WeightedSums& slots,
              WeightedSums& points) {
  for (std::size_t t = 0; t < kernel.terms.size(); ++t) {
    const detail::Term& term = kernel.terms[t];
    const detail::Factor* factors = kernel.factors.data() + term.first;
    Exact s[detail::kMaxFactorsInTerm];
    Exact values[detail::kMaxFactorsInTerm];
    Exact product = 1;
    for (int f = 0; f < term.count; ++f) {
      s[f] = argument_of(factors[f], a, b);
      product *= values[f] = textbook_profile<Exact>(factors[f], s[f], factors[f].shape);
    }
    slots.add(static_cast<Size>(t), weight, size, product, 1);
    for (int f = 0; f < term.count; ++f) {
      const detail::Factor& factor = factors[f];
      Exact others = term.coefficient;
      for (int g = 0; g < term.count; ++g) others *= g == f ? 1 : values[g];
      const auto derivative = [&](Complex argument, Complex shape) {
        return others * textbook_profile(factor, argument, shape).imag() / kComplexStep;
      };
      const bool dot = factor.profile == detail::Profile::power;
      slots.add(factor.slot, weight, size, derivative(s[f], {factor.shape, kComplexStep}), 1);
      const Exact m = s[f] == 0 && !dot ? 0 : derivative({s[f], kComplexStep}, factor.shape);
      for (int c = 0; c < factor.count; ++c) {
        const Exact x = KRIG_AT(a, factor.first + c);
        const Exact step = x - KRIG_AT(b, factor.first + c);
        points.add(j + (factor.partner + c) * b.ld, weight, size, m, dot ? x : -2 * step);
        if (!dot) slots.add(factor.slot + 1 + c, weight, size, m, step * step);
        if (factor.tangent < 0) continue;
        const Exact along = KRIG_AT(a, factor.tangent + c) - KRIG_AT(b, factor.tangent + c);
        slots.add(factor.slot + 1 + factor.count + c, weight, size, m, step * along);
      }
    }
  }
}

}  // namespace

::testing::AssertionResult within(const HostMatrix& actual, const Expected& expected, Real real,
                                  double units) {
  if (actual.rows != expected.value.rows || actual.cols != expected.value.cols) {
    return ::testing::AssertionFailure() << "the shapes differ";
  }
  const double unit = detail::epsilon_of(real);
  const double* got = actual.values.data();
  const double* value = expected.value.values.data();
  const double* size = expected.size.values.data();
  for (Size k = 0; k < actual.rows * actual.cols; ++k) {
    const double error = __builtin_fabs(got[k] - value[k]);
    if (error <= units * unit * size[k] || std::isnan(size[k])) continue;
    return ::testing::AssertionFailure()
           << "entry (" << k % actual.rows << ", " << k / actual.rows << ") is " << got[k] << ", not "
           << value[k] << ": off by " << error / (unit * size[k]) << " units";
  }
  return ::testing::AssertionSuccess();
}

HostMatrix transposed(const HostMatrix& a, Size batch) {
  const Size cols = a.cols / batch;
  HostMatrix result(cols, a.rows * batch);
  for (Size j = 0; j < a.cols; ++j) {
    for (Size i = 0; i < a.rows; ++i) result(j % cols, j / cols * a.rows + i) = a(i, j);
  }
  return result;
}

Expected expected_product(double alpha, const HostMatrix& a, const HostMatrix& b, Size batch, double beta,
                          const HostMatrix& c) {
  Expected result(a.rows, b.cols);
  const Size depth = b.rows;
  const HostMatrix rows = transposed(a, batch);
  for (Size j = 0; j < b.cols; ++j) {
    const double* column = b.values.data() + j * depth;
    for (Size i = 0; i < a.rows; ++i) {
      const double* row = rows.values.data() + (j / (b.cols / batch) * a.rows + i) * depth;
      Exact sum = 0;
      double size = 0;
      for (Size k = 0; k < depth; ++k) {
        sum += static_cast<Exact>(row[k]) * column[k];
        size += __builtin_fabs(row[k] * column[k]);
      }
      const double before = beta == 0 ? 0 : beta * c(i, j);
      result.value(i, j) = static_cast<double>(alpha * sum + before);
      result.size(i, j) = std::abs(alpha) * size + std::abs(before);
    }
  }
  return result;
}

Exact kernel_value(const KernelCase& kernel, const HostMatrix& a, Size i, const HostMatrix& b, Size j) {
  Exact sum = 0;
  for (const detail::Term& term : kernel.terms) {
    Exact product = term.coefficient;
    for (int f = term.first; f < term.first + term.count; ++f) {
      const detail::Factor& factor = kernel.factors[f];
      product *= textbook_profile<Exact>(factor, argument_of(factor, {a, i}, {b, j}), factor.shape);
    }
    sum += product;
  }
  return sum;
}

Expected expected_kernel(const KernelCase& kernel, const HostMatrix& a, const HostMatrix& b, Size batch) {
  Expected result(a.rows, b.rows * batch);
  const Size count = kernel.feature_count;
  for (Size item = 0; item < batch; ++item) {
    const HostMatrix left = a.columns(a.cols == count ? 0 : item * count, count);
    const HostMatrix right = b.columns(b.cols == count ? 0 : item * count, count);
    for (Size j = 0; j < b.rows; ++j) {
      for (Size i = 0; i < a.rows; ++i) {
        const auto value = static_cast<double>(kernel_value(kernel, left, i, right, j));
        result.value(i, item * b.rows + j) = value;
        result.size(i, item * b.rows + j) = 1 + std::abs(value);
      }
    }
  }
  return result;
}

ExpectedGradients expected_gradients(const KernelCase& kernel, const HostMatrix& a, const HostMatrix& b,
                                     const Expected& weights) {
  WeightedSums slots(kernel.slot_count, 1);
  WeightedSums points(b.rows, kernel.feature_count);
  for (Size j = 0; j < b.rows; ++j) {
    for (Size i = 0; i < a.rows; ++i) {
      if (weights.size(i, j) == 0) continue;
      add_pair(kernel, {a, i}, {b, j}, j, weights.value(i, j), weights.size(i, j), slots, points);
    }
  }
  return {slots.result(), points.result()};
}

void on_every_simd_target(const std::function<void(Real)>& check) {
  std::set<std::string> seen;
  // Better targets have lower bits, so dropping the lowest leaves the next best.
  for (auto targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    const std::string name = detail::cpu::simd_name();
    if (!seen.insert(name).second) continue;
    for (const Real real : {Real::f64, Real::f32}) {
      SCOPED_TRACE(name + (real == Real::f64 ? ", float64" : ", float32"));
      check(real);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace krig::test
