#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/view.hpp"
#include "krig/kernel.hpp"
#include "krig/matrix.hpp"
#include "krig/prior.hpp"

namespace krig::detail {

struct BoundModel;
struct DataScales;

// An objective's value and gradient. Members that a method leaves empty count as zero.
struct Evidence {
  double value = 0;
  Vector by_kernel;      // By each of the kernel's parameters
  Vector by_noise;       // By each row's noise; where all rows share it, their total may stand alone
  Vector by_mean;        // By each row's prior mean, likewise
  Vector by_likelihood;  // By the likelihood's parameters, other than through by_noise
  Matrix by_method;      // By the method's own parameters
  Matrix rows;           // The points of by_noise and by_mean, if they are not all the problem's
};

// How the optimiser sees one hyperparameter. With position = unit × the optimiser's coordinate,
// value = origin + scale × exp(position), or the same without the exponential.
struct Axis {
  bool is_log = true;
  double origin = 0;
  double scale = 1;
  double unit = 1;
  Bounds box{};  // On the position, and so is the default prior, which is normal
  double prior_centre = 0;
  double prior_plateau = 0;    // How far below its centre the prior stays flat
  double prior_deviation = 0;  // 0 for no prior
  bool always_has_prior = false;
  enum class Measures { other, lengthscale, variance } measures = Measures::other;
  // What to say of a fit that ends on the default box.
  std::string_view at_lower = "the kernel may not suit the data";
  std::string_view at_upper = "the kernel may not suit the data";
};

inline Bounds log_box(double lowest, double highest) { return {std::log(lowest), std::log(highest)}; }

// What axes take their units from.
struct AxisScales {
  const BoundModel& model;
  const DataScales& data;
  Kernel typical_kernel;  // As guessed from the data alone
  Kernel close_kernel;    // The same, from DataScales::close_spread
};

// A run of the flat vector of hyperparameters, in natural units. Spans have size() entries.
class ParameterBlock {
 public:
  virtual ~ParameterBlock() = default;

  virtual Size size() const = 0;
  virtual Parameters named() const = 0;
  virtual void set(std::span<const double> values) = 0;
  virtual std::vector<Axis> axes(const AxisScales& scales) const = 0;
  // gradient, which starts as zeros, becomes that of an objective on the rows x.
  virtual void pull_back(const MatrixRef& x, const Evidence& evidence, std::span<double> gradient) const = 0;
};

}  // namespace krig::detail
