#pragma once

#include <optional>
#include <vector>

#include "fit/guess.hpp"

namespace krig::detail {

// A model's parameters in natural units, in BoundModel's order, inducing points aside.
Vector values_of(const GP& gp, const InputLayout& layout);

// The optimiser's view of the parameters that are not fixed: free of units, of scale 1, in a box, with
// priors.
class ParameterSpace {
 public:
  // `model` holds the first start. Throws InvalidArgument for a prior or bounds that suit no parameter.
  ParameterSpace(const BoundModel& model, const Guesser& guesser, const FitOptions& options,
                 bool checks_names);

  Index size() const { return std::ssize(axes_); }
  Vector lower() const;
  Vector upper() const;

  // Inside the box. `values` may stop short of the inducing points.
  Vector point_of(const Vector& values) const;
  void write_values(const Vector& point, Vector& values) const;
  // Turns the gradient by all values into that by the point, adds the priors', and returns their log density.
  double chain(const Vector& point, const Vector& by_values, Vector& by_point) const;

  // What the user should know of where a fit ended.
  std::vector<std::string> warnings_at(const Vector& point) const;

 private:
  // value = origin + scale × exp(unit × coordinate), or without the exponential.
  struct Axis {
    bool is_log = true;
    double origin = 0;
    double scale = 1;
    double unit = 1;
    Bounds box{};  // On unit × coordinate, and likewise the default prior, which is normal
    double prior_centre = 0;
    double prior_plateau = 0;    // How far below its centre the prior stays flat
    double prior_deviation = 0;  // 0 is none
    bool always_has_prior = false;
    bool warns_at_lower = false;
    bool warns_at_upper = false;
    std::optional<Prior> user_prior{};
    Bounds limits{};  // The user's, which rounding must not cross
    Index index = 0;
    std::string name{};

    double value_at(double coordinate) const {
      return origin + scale * (is_log ? std::exp(unit * coordinate) : unit * coordinate);
    }
    // unit × coordinate; −∞ below the reach of a logarithm.
    double position_of(double value) const;
  };
  static std::vector<Axis> kernel_axes(const Guesser& guesser, const BoundModel& model);
  static std::vector<Axis> other_axes(const BoundModel& model, const DataScales& scales);
  static void apply_bounds(const Bounds& bounds, Axis& axis);

  std::vector<Axis> axes_;
  Vector start_;
};

}  // namespace krig::detail
