#include "optimise/lbfgsb.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

#include "backend/cpu/blas.hpp"

extern "C" {

void setulb_(const int* n, const int* m, double* x, const double* lower, const double* upper,
             const int* kinds, double* f, double* g, const double* factr, const double* pgtol, double* work,
             int* integer_work, char* task, const int* print, char* saved_text, int* saved_flags,
             int* saved_integers, double* saved_numbers, std::size_t task_length, std::size_t text_length);

// L-BFGS-B prints two of its warnings whatever it is told. It is linked statically against this silent
// version of the little that it uses from the Fortran run time.
void _gfortran_st_write() {}
void _gfortran_st_write_done() {}
void _gfortran_transfer_array_write() {}
void _gfortran_transfer_character_write() {}
void _gfortran_transfer_integer_write() {}
void _gfortran_transfer_real_write() {}
void _gfortran_cpu_time_4(float* time) { *time = 0; }
int _gfortran_compare_string(std::size_t left_size, const char* left, std::size_t right_size,
                             const char* right) {
  for (std::size_t i = 0; i < std::max(left_size, right_size); ++i) {
    const int difference = (i < left_size ? left[i] : ' ') - (i < right_size ? right[i] : ' ');
    if (difference != 0) return difference;
  }
  return 0;
}
}

namespace krig::detail {

Lbfgsb::Lbfgsb(const Vector& start, Vector lower, Vector upper, const MinimiserSettings& settings)
    : lower_(std::move(lower)),
      upper_(std::move(upper)),
      settings_(settings),
      point_(start.cwiseMax(lower_).cwiseMin(upper_)),
      best_{point_, std::numeric_limits<double>::infinity()},
      gradient_(Vector::Zero(start.size())),
      integer_work_(3 * start.size()) {
  const Index n = start.size();
  const Index m = settings.memory;
  work_.resize(2 * m * n + 5 * n + 11 * m * m + 8 * m);
  for (Index i = 0; i < n; ++i) {
    const bool above = std::isfinite(upper_(i));
    bound_kinds_.push_back(std::isfinite(lower_(i)) ? (above ? 2 : 1) : (above ? 3 : 0));
  }
  task_.fill(' ');
  std::ranges::copy(std::string_view("START"), task_.begin());
  if (n > 0) advance();
}

void Lbfgsb::tell(double value, const Vector& gradient) {
  const bool is_first = ++best_.evaluations == 1;
  if (std::isfinite(value) && gradient.allFinite()) {
    if (is_first) {
      scale_ = std::max(gradient.norm(), 1e-300);
      iterate_value_ = value;
    }
    value_ = value / scale_;
    gradient_ = gradient / scale_;
    if (value < best_.value) {
      best_.point = point_;
      best_.value = value;
      best_gradient_ = gradient_;
    }
  } else if (is_first) {
    done_ = true;
  } else {
    // A parabola that rises towards this point, so that the line search takes about a quarter of the step.
    value_ = best_.value / scale_ + std::abs(best_gradient_.dot(point_ - best_.point));
    gradient_ = -3 * best_gradient_;
  }
  if (!done_ && point_.size() == 0) done_ = best_.converged = true;
  if (!done_) advance();
  if (best_.evaluations >= settings_.max_evaluations) done_ = true;
}

double Lbfgsb::negligible_gain() const {
  return settings_.tolerance * (settings_.is_relative ? std::max(std::abs(best_.value), 1.0) : 1);
}

// At a curvature of 1, a projected gradient g leaves g² / 2 to gain.
bool Lbfgsb::is_stationary() const {
  const Vector moved = (best_.point - scale_ * best_gradient_).cwiseMax(lower_).cwiseMin(upper_);
  const double slope = (moved - best_.point).lpNorm<Eigen::Infinity>();
  return slope <= settings_.gradient_tolerance || slope * slope / 2 <= negligible_gain();
}

void Lbfgsb::advance() {
  const int n = static_cast<int>(point_.size());
  const double no_value_test = 0;
  const double gradient_tolerance = scale_ > 0 ? settings_.gradient_tolerance / scale_ : 0;
  const int silent = -1;
  const SerialBlas serial;  // It calls LAPACK
  serial.require_room();
  while (true) {
    setulb_(&n, &settings_.memory, point_.data(), lower_.data(), upper_.data(), bound_kinds_.data(), &value_,
            gradient_.data(), &no_value_test, &gradient_tolerance, work_.data(), integer_work_.data(),
            task_.data(), &silent, saved_text_.data(), saved_flags_.data(), saved_integers_.data(),
            saved_numbers_.data(), task_.size(), saved_text_.size());
    const std::string_view task(task_.data(), task_.size());
    if (task.starts_with("FG")) return;
    if (task.starts_with("NEW_X")) {
      // One short step can be chance, so it takes two in a row.
      const double gain = iterate_value_ - best_.value;
      iterate_value_ = best_.value;
      small_gains_ = gain <= negligible_gain() ? small_gains_ + 1 : 0;
      if (small_gains_ < 2) continue;
    }
    // A line search may fail at the rounding error of the values, but also at a wall or on a wrong gradient.
    best_.converged = !task.starts_with("ERROR") && (small_gains_ >= 2 || is_stationary());
    done_ = true;
    return;
  }
}

Minimum minimise(const Differentiable& function, const Vector& start, const Vector& lower,
                 const Vector& upper, const MinimiserSettings& settings) {
  Lbfgsb search(start, lower, upper, settings);
  Vector gradient = Vector::Zero(start.size());
  while (!search.done()) {
    const double value = function(search.point(), gradient);
    search.tell(value, gradient);
  }
  return search.result();
}

}  // namespace krig::detail
