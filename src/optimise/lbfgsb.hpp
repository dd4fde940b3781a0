#pragma once

#include <array>
#include <functional>
#include <vector>

#include "krig/matrix.hpp"

namespace krig::detail {

struct MinimiserSettings {
  double tolerance = 1e-5;  // On an iteration's gain
  bool is_relative = true;  // To max(|value|, 1)
  double gradient_tolerance = 1e-5;
  int max_evaluations = 400;
  int memory = 20;
};

struct Minimum {
  Vector point;
  double value = 0;  // +∞ if no point could be evaluated
  int evaluations = 0;
  bool converged = false;
};

// A minimiser that its caller drives, so that many can share one batched evaluation:
//   while (!search.done()) search.tell(f(search.point(), gradient), gradient);
// A value that is not finite makes it step back. Variables should be of scale 1.
class LocalSearch {
 public:
  virtual ~LocalSearch() = default;
  virtual bool done() const = 0;
  virtual const Vector& point() const = 0;
  virtual void tell(double value, const Vector& gradient) = 0;
};

// L-BFGS-B over a box, whose bounds may be infinite.
class Lbfgsb final : public LocalSearch {
 public:
  Lbfgsb(const Vector& start, Vector lower, Vector upper, const MinimiserSettings& settings);

  bool done() const override { return done_; }
  const Vector& point() const override { return point_; }
  void tell(double value, const Vector& gradient) override;
  // The best point so far.
  const Minimum& result() const { return best_; }

 private:
  void advance();
  double negligible_gain() const;
  bool is_stationary() const;

  Vector lower_;
  Vector upper_;
  MinimiserSettings settings_;
  Vector point_;
  Minimum best_;
  Vector best_gradient_;
  bool done_ = false;
  int small_gains_ = 0;
  double iterate_value_ = 0;
  // The Fortran routine sees value_ = value / scale_, which bounds the length of its first step.
  double scale_ = 0;
  double value_ = 0;
  Vector gradient_;
  std::vector<int> bound_kinds_;
  std::vector<double> work_;
  std::vector<int> integer_work_;
  std::array<char, 60> task_{};
  std::array<char, 60> saved_text_{};
  std::array<int, 4> saved_flags_{};
  std::array<int, 44> saved_integers_{};
  std::array<double, 29> saved_numbers_{};
};

// Returns the value at a point, and writes the gradient there.
using Differentiable = std::function<double(const Vector& point, Vector& gradient)>;

Minimum minimise(const Differentiable& function, const Vector& start, const Vector& lower,
                 const Vector& upper, const MinimiserSettings& settings);

}  // namespace krig::detail
