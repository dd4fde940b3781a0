// Each kernel as a sum of damped cosines times polynomials.

#include "methods/state_space/modes.hpp"

#include <fmt/core.h>

#include <numbers>
#include <span>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// A periodic kernel's Fourier series is cut where the rest has this share of its variance.
constexpr double kSeriesTail = 1e-14;

Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.slopes + b.slopes}; }
Dual operator*(double a, const Dual& b) { return {a * b.value, a * b.slopes}; }
Dual operator*(const Dual& a, const Dual& b) {
  return {a.value * b.value, a.value * b.slopes + b.value * a.slopes};
}

void check_state_count(double states) {
  if (states <= kMostStates) return;
  throw Unsupported(
      fmt::format("the state-space solver cannot be used: the kernel needs over {} states, as "
                  "periodic does at very short lengthscales; use the solver auto (--solver auto)",
                  kMostStates));
}

// e^−z I_j(z) for j = 0, 1, ... until they vanish, by Miller's backward recurrence on their ratios.
Vector scaled_bessels(double z) {
  check_state_count(8 * std::sqrt(z));  // About the harmonics that count
  Vector values(static_cast<Index>(12 * std::sqrt(z)) + 30);
  double ratio = 0;
  for (Index j = values.size() - 1; j > 0; --j)
    values[j] = ratio = z / (2 * static_cast<double>(j) + z * ratio);
  values[0] = 1;
  for (Index j = 1; j < values.size(); ++j) values[j] *= values[j - 1];
  return values / (2 * values.sum() - 1);
}

class ModeBuilder {
 public:
  explicit ModeBuilder(const Vector& parameters) : parameters_(parameters) {}

  // Leaves take their parameters in turn, from left to right.
  std::vector<Mode> build(const KernelNode& node) {
    if (node.children.empty()) return leaf_modes(node);
    std::vector<Mode> modes = build(*node.children.front());
    for (const NodePtr& child : std::span(node.children).subspan(1)) {
      const std::vector<Mode> others = build(*child);
      if (node.family == Family::sum) {
        modes.insert(modes.end(), others.begin(), others.end());
      } else {
        check_state_count(static_cast<double>(modes.size() * others.size()));
        modes = products(modes, others);
      }
      check_state_count(static_cast<double>(modes.size()));
    }
    return modes;
  }

 private:
  Dual number(double value) const { return {value, Vector::Zero(parameters_.size())}; }
  Mode plain(const Dual& variance) const { return {number(0), number(0), {variance}}; }
  // factor × the next parameter^exponent.
  Dual next(double factor, double exponent) {
    Dual result = number(factor * std::pow(parameters_[taken_], exponent));
    result.slopes[taken_] = parameters_[taken_] == 0 ? factor : exponent * result.value;
    ++taken_;
    return result;
  }

  std::vector<Mode> leaf_modes(const KernelNode& leaf) {
    Mode mode = plain(number(1));
    if (leaf.family == Family::periodic) return harmonics();
    if (leaf.family == Family::scale || leaf.family == Family::constant) mode = plain(next(1, 1));
    if (leaf.family == Family::linear) mode.power = 1;
    if (leaf.family == Family::white) mode.rate.value = std::numeric_limits<double>::infinity();
    if (leaf.family == Family::cosine) {
      mode.frequency = next(2 * std::numbers::pi, -1);
      mode.oscillates = true;
    }
    if (leaf.family == Family::matern) {
      mode.rate = next(std::sqrt(2 * leaf.settings[0]), -1);
      const int degree = static_cast<int>(leaf.settings[0]);
      for (int j = 0; j < degree; ++j)
        mode.coefficients.push_back(2.0 * (degree - j) / (2 * degree - j) * mode.coefficients.back());
    }
    return {mode};
  }

  // exp(z (cos ωτ − 1)) = e^−z (I_0(z) + 2 Σ_j I_j(z) cos jωτ), with z = 1 / lengthscale².
  std::vector<Mode> harmonics() {
    const Dual z = next(1, -2);
    const Dual fundamental = next(2 * std::numbers::pi, -1);
    const Vector bessels = scaled_bessels(z.value);
    std::vector<Mode> modes;
    for (Index j = 0; j + 1 < bessels.size() && 2 * bessels.tail(bessels.size() - j).sum() > kSeriesTail;
         ++j) {
      const double by_z = (bessels[std::abs(j - 1)] + bessels[j + 1]) / 2 - bessels[j];
      Mode& mode = modes.emplace_back(plain((j == 0 ? 1 : 2) * Dual{bessels[j], by_z * z.slopes}));
      mode.frequency = static_cast<double>(j) * fundamental;
      mode.oscillates = j > 0;
    }
    return modes;
  }

  // The rates add, and the polynomials multiply once they are in terms of that sum.
  Mode envelope_product(const Mode& a, const Mode& b) const {
    Mode result = plain(a.coefficients[0] * b.coefficients[0]);
    result.power = a.power + b.power;
    result.rate = a.rate + b.rate;
    if (std::isinf(result.rate.value) || a.order() + b.order() == 2) return result;

    const double share = a.rate.value / result.rate.value;
    const Dual of_a{share, ((1 - share) * a.rate.slopes - share * b.rate.slopes) / result.rate.value};
    const Dual of_b{b.rate.value / result.rate.value, -of_a.slopes};
    result.coefficients.assign(a.order() + b.order() - 1, number(0));
    Dual power_of_a = number(1);
    for (int i = 0; i < a.order(); ++i) {
      Dual weight = power_of_a;  // (i + j choose i) of_a^i of_b^j
      for (int j = 0; j < b.order(); ++j) {
        result.coefficients[i + j] =
            result.coefficients[i + j] + weight * a.coefficients[i] * b.coefficients[j];
        weight = (i + j + 1.0) / (j + 1) * (weight * of_b);
      }
      power_of_a = power_of_a * of_a;
    }
    return result;
  }

  // cos α cos β = (cos(α + β) + cos(α − β)) / 2.
  std::vector<Mode> products(const std::vector<Mode>& left, const std::vector<Mode>& right) const {
    std::vector<Mode> modes;
    for (const Mode& a : left) {
      for (const Mode& b : right) {
        Mode mode = envelope_product(a, b);
        mode.oscillates = a.oscillates || b.oscillates;
        if (a.oscillates && b.oscillates) {
          for (Dual& coefficient : mode.coefficients) coefficient = 0.5 * coefficient;
          mode.frequency = a.frequency + -1 * b.frequency;
          modes.push_back(mode);
        }
        mode.frequency = a.frequency + b.frequency;
        modes.push_back(std::move(mode));
      }
    }
    return modes;
  }

  const Vector& parameters_;
  Index taken_ = 0;
};

}  // namespace

bool has_modes(const KernelNode& leaf) {
  if (leaf.family == Family::matern) return std::fmod(leaf.settings[0], 1) == 0.5;
  constexpr std::array kOthers{Family::scale, Family::constant, Family::linear,
                               Family::white, Family::cosine,   Family::periodic};
  return std::ranges::count(kOthers, leaf.family) > 0;
}

std::vector<Mode> modes_of(const Kernel& kernel, const Vector& parameters) {
  std::vector<Mode> modes = ModeBuilder(parameters).build(*root_of(kernel));
  int states = 0;
  for (const Mode& mode : modes) states += mode.order() * mode.width();
  check_state_count(states);
  return modes;
}

}  // namespace krig::detail
