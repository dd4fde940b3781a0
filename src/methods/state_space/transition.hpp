#pragma once

// A series kernel at one time, and across the gap from the time before.
//
// `States` is Eigen::Dynamic, or the order of a kernel that is one real, stationary mode. The loops of such a
// kernel unroll, and serve one column of targets.

#include <array>
#include <cmath>
#include <type_traits>

#include "methods/state_space/series_kernel.hpp"

namespace krig::detail {

template <int States>
struct SeriesShapes {
  static constexpr bool kIsFixed = States != Eigen::Dynamic;
  static constexpr int kExtended = kIsFixed ? States + 1 : Eigen::Dynamic;
  static constexpr int kTargets = kIsFixed ? 1 : Eigen::Dynamic;
  using Row = Eigen::Matrix<double, 1, States>;
  using ExtendedRow = Eigen::Matrix<double, 1, kExtended>;
  using Square = Eigen::Matrix<double, States, States>;
  using Targets = Eigen::Matrix<double, kTargets, 1>;

  // Column k of a matrix with a row for each state, or for each column of targets.
  static Eigen::Map<const Row> row_at(const Matrix& by_state, Index k) {
    return {by_state.col(k).data(), by_state.rows()};
  }
  static Eigen::Map<const Targets> targets_at(const Matrix& by_target, Index k) {
    return {by_target.data() + k * by_target.rows(), by_target.rows()};
  }
};

// Calls run.template operator()<States>() with the quickest value that serves.
template <class Run>
auto with_states(const SeriesKernel& kernel, Index targets, Run&& run) {
  if (targets == 1 && kernel.modes().size() == 1 && !kernel.modes()[0].oscillates && kernel.is_stationary()) {
    if (kernel.states() == 2) return run.template operator()<2>();
#ifndef KRIG_SANITIZED  // Instrumented, each size is slow to compile
    if (kernel.states() == 1) return run.template operator()<1>();
    if (kernel.states() == 3) return run.template operator()<3>();
#endif
  }
  return run.template operator()<Eigen::Dynamic>();
}

// Φ = exp(F gap), and u and v at one end of the gap. It keeps a reference to the kernel.
template <int States>
class Transition {
  using Shapes = SeriesShapes<States>;

 public:
  explicit Transition(const SeriesKernel& kernel)
      : kernel_(&kernel),
        powers_(Shapes::ExtendedRow::Ones(kernel.extended_states())),
        left_(kernel.left().transpose()),
        right_(kernel.right().transpose()) {
    if constexpr (!Shapes::kIsFixed) steps_.resize(kernel.modes().size());
  }

  // The gap between two times in either order, with u and v at the second.
  void span(double from, double to) {
    if (const double gap = std::abs(to - from); gap != gap_) {
      gap_ = gap;
      for (std::size_t m = 0; m < steps_.size(); ++m) set_step(m);
    }
    if (Shapes::kIsFixed || kernel_->is_stationary()) return;
    for (Index i = 0; i < powers_.size(); ++i) powers_[i] = std::pow(to, kernel_->powers()[i]);
    left_ = kernel_->left().transpose().cwiseProduct(powers_);
    right_ = kernel_->right().transpose().cwiseProduct(powers());
  }

  // Each state's power of the time.
  const auto& extended_powers() const { return powers_; }
  auto powers() const { return powers_.template head<States>(right_.size()); }
  // uᵀ and vᵀ.
  const auto& extended_left() const { return left_; }
  auto left() const { return left_.template head<States>(right_.size()); }
  const auto& right() const { return right_; }

  // x ← x Φᵀ, which carries each row of x forwards in time.
  template <class Rows>
  void forward(Rows&& x) const {
    for (std::size_t m = 0; m < steps_.size(); ++m) {
      const Block block = block_of(m);
      for (int i = 0; i < block.order; ++i) {
        for (int j = i + 1; j < block.order; ++j)
          shear(x, block.state(i), block.state(j), block.width, steps_[m].shears[j - i]);
        turn(x, block.state(i), block.width, steps_[m].cosine, -steps_[m].sine);
      }
    }
  }
  // x ← x Φ, with or without the extended states.
  template <bool kIsExtended = false, class Rows>
  void backward(Rows&& x) const {
    for (std::size_t m = 0; m < steps_.size(); ++m) {
      const Block block = block_of(m);
      const auto carry = [&](int order, int state) {
        for (int j = 0; j < order; ++j)
          shear(x, state, block.state(j), block.width, steps_[m].shears[order - j]);
        turn(x, state, block.width, steps_[m].cosine, steps_[m].sine);
      };
      if constexpr (kIsExtended) carry(block.order, block.extra);
      for (int i = block.order; i > 0; --i) carry(i - 1, block.state(i - 1));
    }
  }

 private:
  struct Step {
    double cosine = 0;  // These two include the decay
    double sine = 0;
    std::array<double, kHighestOrder + 1> shears{};  // (scale × gap)^j / j!
  };
  struct Block {
    int first;
    int order;
    int width;
    int extra;
    int state(int i) const { return first + i * width; }
  };

  Block block_of(std::size_t m) const {
    if constexpr (Shapes::kIsFixed) return {0, States, 1, States};
    const Mode& mode = kernel_->modes()[m];
    return {mode.first, mode.order(), mode.width(), mode.extra};
  }

  void set_step(std::size_t m) {
    // Beyond this many decay times a transition is 0, which keeps ∞ × 0 and subnormal numbers out.
    constexpr double kForgotten = 100;
    const Mode& mode = kernel_->modes()[m];
    const Block block = block_of(m);
    Step& step = steps_[m];
    const double decay = gap_ == 0 ? 0 : mode.rate.value * gap_;
    if (decay > kForgotten) {
      step = {};
      return;
    }
    step.cosine = std::exp(-decay);
    double shear = decay;
    if (block.width == 2) {
      step.sine = step.cosine * std::sin(mode.frequency.value * gap_);
      step.cosine *= std::cos(mode.frequency.value * gap_);
      shear = mode.scale() * gap_;
    }
    step.shears[1] = shear;
    for (int j = 2; j <= block.order; ++j) step.shears[j] = step.shears[j - 1] * shear * (1.0 / j);
  }

  template <class Rows>
  static void shear(Rows& x, int to, int from, int width, double weight) {
    for (Index row = 0; row < x.rows(); ++row) {
      x(row, to) += weight * x(row, from);
      if (!Shapes::kIsFixed && width == 2) x(row, to + 1) += weight * x(row, from + 1);
    }
  }
  // Multiplies a state, which is complex if its width is 2, by cosine + i sine.
  template <class Rows>
  static void turn(Rows& x, int real, int width, double cosine, double sine) {
    if (Shapes::kIsFixed || width == 1) {
      for (Index row = 0; row < x.rows(); ++row) x(row, real) *= cosine;
      return;
    }
    for (Index row = 0; row < x.rows(); ++row) {
      const double a = x(row, real);
      const double b = x(row, real + 1);
      x(row, real) = cosine * a - sine * b;
      x(row, real + 1) = sine * a + cosine * b;
    }
  }

  const SeriesKernel* kernel_;
  double gap_ = -1;
  std::conditional_t<Shapes::kIsFixed, std::array<Step, 1>, std::vector<Step>> steps_;
  typename Shapes::ExtendedRow powers_;
  typename Shapes::ExtendedRow left_;
  typename Shapes::Row right_;
};

}  // namespace krig::detail
