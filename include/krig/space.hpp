#pragma once

// Search spaces, for Study and for acquisition functions of your own. docs/studies.md explains them.

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "krig/acquisition.hpp"

namespace krig {

/// One input: a range, a list of `values`, or a category with `levels`.
struct Variable {
  std::string name{};
  /// Equal ends hold it. With candidates they may be left out, and are then the candidates' own.
  double lower = std::numeric_limits<double>::quiet_NaN();
  double upper = std::numeric_limits<double>::quiet_NaN();
  bool log = false;                   ///< Searched and modelled by its logarithm
  double step = 0;                    ///< If positive, it takes only lower, lower + step, ...
  bool integer = false;               ///< It takes whole numbers
  std::vector<double> values{};       ///< The only numbers that it takes. They are modelled by their rank
  std::vector<std::string> levels{};  ///< Labels in no order. In a matrix, a label is its place in this list
  std::vector<std::string> other_levels{};  ///< Labels that trials may have, but which are never suggested
};

/// At most 1,000 variables and 1,000 constraints.
struct Space {
  std::vector<Variable> variables{};
  /// Linear equalities and inequalities between the variables, such as "a + 2*b <= 1".
  std::vector<std::string> where{};
  /// If it has rows, only those of them that are within the ranges and the constraints are searched. It has a
  /// column for each variable, and at most 2²⁰ rows.
  Matrix candidates{};
};

/// Scores the rows of x (m × d). `gradient` is m × d, and may be left empty unless it is asked for.
using AcquisitionFunction = std::function<AcquisitionGradient(const MatrixRef& x, bool with_gradient)>;

/// The `count` best distinct points that a search for the function's maximum finds, from the best down. The
/// function sees only points that meet the constraints, though they may lie between steps. Throws
/// InvalidArgument, naming a wrong variable or the constraints that conflict; Exhausted if there are too few
/// points; and what the function throws.
KRIG_API Suggestion suggest(const AcquisitionFunction& function, const Space& space, Index count = 1,
                            const SearchOptions& options = {}, std::uint64_t seed = 0);

}  // namespace krig
