#pragma once

// A fit's plan: the values that it starts from, and the rows of each stage.

#include "fit/guess.hpp"
#include "fit/search.hpp"

namespace krig::detail {

// Up to here a warm-up is quickest by Cholesky, whatever the solver, and it is all that a method which fits
// all rows needs, unless its steps are linear.
inline constexpr Size kDenseWarmUp = 2000;

// The rows of the stages before the last, which has `last` rows and uses a method with these traits.
std::vector<Size> warm_up_rows(Size last, Size columns, const MethodTraits& traits);

// The guesses to race. Some may be equal.
std::vector<GP> starting_models(const Guesser& guesser, Size rows, const Likelihood& likelihood);

// The distinct optima of a stage on `rows` rows that more rows could still put first.
std::vector<Vector> finalists(const SearchResult& result, Size rows);

// Whether to measure the curvature of `parameters` parameters on the fewer rows, for Newton steps on more.
bool curvature_pays(Size parameters, Size fewer, Size rows, const MethodTraits& traits);

}  // namespace krig::detail
