#include "model/likelihoods/family.hpp"

#include <fmt/core.h>

#include <array>

#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "model/likelihoods/families.hpp"

namespace krig::detail {
namespace {

// In the order of Likelihood::Kind.
constexpr std::array kFamilies{gaussian_family,  heteroskedastic_family, student_t_family,
                               bernoulli_family, poisson_family,         negative_binomial_family,
                               softmax_family,   robust_max_family};

}  // namespace

const LikelihoodFamily& family_of(Likelihood::Kind kind) {
  const auto index = static_cast<std::size_t>(kind);
  if (index >= kFamilies.size())
    throw Unsupported(fmt::format("this krig has no likelihood of kind {}", index));
  return kFamilies[index]();
}

const LikelihoodFamily& family_named(std::string_view name) {
  for (const auto family : kFamilies) {
    if (family().name() == name) return family();
  }
  throw Unsupported(fmt::format("this krig has no likelihood '{}'", name));
}

bool is_complete(const Likelihood& likelihood) {
  const LikelihoodFamily& family = family_of(likelihood);
  if (likelihood.is_multiclass()) return likelihood.classes() > 0;
  return (family.is_discrete() || likelihood.noise().is_given()) &&
         (family.own_name().empty() || family.own_value(likelihood).is_given());
}

void check_targets(const Likelihood& likelihood, std::string_view name, const MatrixRef& y, Size rows) {
  check_matrix(name, y, rows, 1);
  const LikelihoodFamily& family = family_of(likelihood);
  for (Index i = 0; i < y.rows(); ++i) {
    if (likelihood.classes() > 0 && y(i, 0) >= static_cast<double>(likelihood.classes())) {
      throw InvalidArgument(fmt::format("{} is {} at row {}, but the labels of {} classes end at {}", name,
                                        y(i, 0), i, likelihood.classes(), likelihood.classes() - 1));
    }
    if (family.is_valid_target(y(i, 0))) continue;
    throw InvalidArgument(
        fmt::format("{} is {} at row {}, but {}", name, y(i, 0), i, family.valid_targets()));
  }
}

}  // namespace krig::detail
