#pragma once

// The families, and what their files share.

#include <boost/math/policies/policy.hpp>

#include "model/likelihoods/family.hpp"

namespace krig::detail {

const LikelihoodFamily& gaussian_family();
const LikelihoodFamily& heteroskedastic_family();
const LikelihoodFamily& student_t_family();
const LikelihoodFamily& bernoulli_family();
const LikelihoodFamily& poisson_family();
const LikelihoodFamily& negative_binomial_family();
const LikelihoodFamily& softmax_family();
const LikelihoodFamily& robust_max_family();

inline constexpr double kLeastDispersion = 1e-6;
inline constexpr double kMostDispersion = 1e3;

inline double logistic(double f) { return 1 / (1 + std::exp(-f)); }
// log(1 + exp f).
inline double softplus(double f) { return std::max(f, 0.0) + std::log1p(std::exp(-std::abs(f))); }

// For Boost.Math: a bad argument gives a value that is not finite, which callers report.
using QuietDouble = boost::math::policies::policy<
    boost::math::policies::promote_double<false>,
    boost::math::policies::domain_error<boost::math::policies::ignore_error>,
    boost::math::policies::overflow_error<boost::math::policies::ignore_error>,
    boost::math::policies::evaluation_error<boost::math::policies::ignore_error>>;

// The floor of a Fisher information, whose inverse serves as a noise.
inline constexpr double kLeastInformation = 1e-12;

// log N(offset | 0, variance).
double gaussian_log_density(double offset, double variance);

// Quantiles from predictive_cdf(): of a distribution that is symmetric about the latent mean, and of counts.
double symmetric_quantile(const LikelihoodFamily& family, double probability, const Predicted& at);
double count_quantile(const LikelihoodFamily& family, double probability, const Predicted& at);

}  // namespace krig::detail
