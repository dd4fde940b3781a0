#pragma once

// The names that model files and the command line give to likelihoods and means.

#include <array>
#include <string>
#include <string_view>

#include "krig/errors.hpp"
#include "krig/likelihood.hpp"
#include "krig/mean.hpp"

namespace krig::detail {

// In the order of each Kind.
inline constexpr std::array<std::string_view, 5> likelihood_names{"gaussian", "heteroskedastic", "student-t",
                                                                  "bernoulli", "poisson"};
inline constexpr std::array<std::string_view, 6> mean_names{"auto",   "zero",      "constant",
                                                            "linear", "quadratic", "function"};

inline std::string name_of(Likelihood::Kind kind) {
  return std::string(likelihood_names.at(static_cast<std::size_t>(kind)));
}
inline std::string name_of(Mean::Kind kind) {
  return std::string(mean_names.at(static_cast<std::size_t>(kind)));
}

// These throw Unsupported for a name that is not listed, and InvalidArgument for a value out of range.
inline Likelihood likelihood_named(const std::string& name, Value noise, Value degrees_of_freedom = {},
                                   NoiseShape shape = {}) {
  if (name == "gaussian") return GaussianLikelihood(std::move(noise));
  if (name == "heteroskedastic") return HeteroskedasticLikelihood(std::move(noise), std::move(shape));
  if (name == "student-t") return StudentTLikelihood(std::move(noise), std::move(degrees_of_freedom));
  if (name == "bernoulli") return BernoulliLikelihood();
  if (name == "poisson") return PoissonLikelihood();
  throw Unsupported("this krig has no likelihood '" + name + "'");
}

inline Mean mean_named(const std::string& name, Value value = {}, const std::string& function = {}) {
  if (name == "zero") return Mean::zero();
  if (name == "constant") return Mean::constant(std::move(value));
  if (name == "linear") return Mean::linear();
  if (name == "quadratic") return Mean::quadratic();
  if (name == "function") return Mean::function(function);
  throw Unsupported("this krig has no mean '" + name + "'");
}

}  // namespace krig::detail
