#include "optimise/projected_gradient.hpp"

#include <algorithm>

namespace krig::detail {

void ProjectedGradient::tell(double value, const Vector& gradient) {
  constexpr std::size_t kMemory = 5;
  constexpr double kLongestMove = 100;
  constexpr double kShortestLength = 1e-5;
  if (recent_.empty() || value <= std::ranges::max(recent_) + 1e-4 * length_ * gradient_.dot(direction_)) {
    // Barzilai and Borwein's step is the inverse of the curvature along the last one.
    const double unit = 1 / std::max(gradient.norm(), 1e-300);
    double step = recent_.empty() ? unit : kLongestMove * unit;
    if (!recent_.empty()) {
      const Vector move = point_ - accepted_;
      if (const double bend = move.dot(gradient - gradient_); bend > 0)
        step = std::min(step, move.squaredNorm() / bend);
    }
    if (recent_.size() == kMemory) recent_.erase(recent_.begin());
    recent_.push_back(value);
    accepted_ = point_;
    gradient_ = gradient;
    direction_ = project_(accepted_ - step * gradient) - accepted_;
    length_ = 1;
  } else {
    length_ /= 4;
  }
  point_ = accepted_ + length_ * direction_;
  done_ = --settings_.max_evaluations <= 0 || length_ < kShortestLength ||
          !(-gradient_.dot(direction_) > settings_.tolerance);
}

}  // namespace krig::detail
