#pragma once

// A kernel of one input t as a linear system: k(t, s) = u(t)ᵀ exp(F (t − s)) v(s) for t ≥ s.

#include <string>
#include <vector>

#include "kernels/input_layout.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

inline constexpr int kMostStates = 1024;
inline constexpr int kHighestOrder = 8;  // Of a mode

// A number, with its derivatives by the logarithms of the kernel's parameters, or by a variance of 0 itself.
struct Dual {
  double value;
  Vector slopes;
};

// (t s)^power cos(ωτ) exp(−λτ) Σ_j c_j (λτ)^j / j!, with τ = t − s. It is one Jordan block of F.
struct Mode {
  Dual rate;                       // λ, which is infinite for white()
  Dual frequency;                  // ω
  std::vector<Dual> coefficients;  // c
  bool oscillates = false;
  int power = 0;
  int first = 0;  // Its first state
  int extra = 0;  // Its state of one order more, which only gradients use

  int order() const { return static_cast<int>(coefficients.size()); }
  // The states of each order: a real part, and an imaginary one if it oscillates.
  int width() const { return oscillates ? 2 : 1; }
  // What τ is multiplied by in the states, so that they have no units.
  double scale() const;
};

class SeriesKernel {
 public:
  // Why the kernel has no such form, whatever its parameters; empty if it has.
  static std::string obstacle(const Kernel& kernel, const InputLayout& layout);
  // The kernel has no obstacle. Throws Unsupported if it needs over kMostStates states.
  SeriesKernel(const Kernel& kernel, const InputLayout& layout);

  Index column() const { return column_; }
  const std::vector<Mode>& modes() const { return modes_; }
  Index states() const { return states_; }
  Index extended_states() const { return left_.size(); }
  bool is_stationary() const { return is_stationary_; }

  // u and v at t = 1, and uᵀF and F v. Only u has the extended states.
  const Vector& left() const { return left_; }
  const Vector& right() const { return right_; }
  const Vector& left_rate() const { return left_rate_; }
  const Vector& right_rate() const { return right_rate_; }
  // The power of t that each extended state of u and v is multiplied by.
  const std::vector<int>& powers() const { return powers_; }

  // Σ weights × ∂k/∂parameter, from moments = Σ weights × s^power exp(F (t − s))ᵀ u(t) in the extended
  // states.
  Vector parameter_gradient(const Vector& moments) const;

 private:
  void number_states();
  void fill_vectors(const Mode& mode);

  Index column_ = 0;
  Vector parameters_;
  std::vector<Mode> modes_;
  Index states_ = 0;
  bool is_stationary_ = true;
  Vector left_;
  Vector right_;
  Vector left_rate_;
  Vector right_rate_;
  std::vector<int> powers_;
};

}  // namespace krig::detail
