#pragma once

#include <optional>
#include <set>
#include <vector>

#include "fit/guess.hpp"
#include "kernels/parameter_values.hpp"

namespace krig::detail {

// The optimiser's view of the parameters that are not fixed: free of units, of scale 1, in a box, with
// priors.
class ParameterSpace {
 public:
  // `model` holds the first start. Throws InvalidArgument for bounds that leave a parameter no value.
  ParameterSpace(const BoundModel& model, const Guesser& guesser, const FitOptions& options);
  // Throws InvalidArgument for a prior or bounds that name no parameter.
  void check_names(const BoundModel& model, const FitOptions& options) const;

  Index size() const { return std::ssize(axes_); }
  Vector lower() const;
  Vector upper() const;

  // 1 for each such axis on which the user has set no prior, and otherwise 0. They are logarithms.
  Vector mask_of(Axis::Measures kind) const;

  // Inside the box. `values` may stop short of the method's own parameters.
  Vector point_of(const Vector& values) const;
  void write_values(const Vector& point, Vector& values) const;
  // Turns the gradient by all values into that by the point, adds the priors', and returns their log density.
  double chain(const Vector& point, const Vector& by_values, Vector& by_point) const;

  // A user's prior is a density of the value. This is what turns it into one of the point; its gradient is
  // added.
  double log_jacobian(const Vector& point, Vector& by_point) const;

  // What the user should know of where a fit ended.
  std::vector<std::string> warnings_at(const Vector& point) const;

 private:
  // An axis, with what the user has said of it.
  struct Coordinate : Axis {
    Index index;  // Among all the parameters
    std::string name;
    std::optional<Prior> user_prior{};
    Bounds limits{};  // The user's, which rounding must not cross

    double value_at(double coordinate) const {
      return origin + scale * (is_log ? std::exp(unit * coordinate) : unit * coordinate);
    }
    // unit × coordinate; −∞ below the reach of a logarithm.
    double position_of(double value) const;
  };
  static void apply_bounds(const Bounds& bounds, Coordinate& axis);
  static void make_room_for_prior(Coordinate& axis);

  std::vector<Coordinate> axes_;
  std::set<std::string> used_names_;
  Vector start_;
};

}  // namespace krig::detail
