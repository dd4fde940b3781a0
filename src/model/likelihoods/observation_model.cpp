#include "model/likelihoods/observation_model.hpp"

#include <fmt/core.h>

#include <array>

#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "model/data_scales.hpp"

namespace krig::detail {

// Gaussian bumps, 0.7 of their spacing wide and normalised to sum to 1, so that beyond the range the noise
// settles to that of the nearest end.
struct ObservationModel::Bumps {
  std::array<double, kNoiseBumps> value{};
  std::array<double, kNoiseBumps> slope{};
};

ObservationModel::Bumps ObservationModel::bumps(Index column, double x) const {
  const NoiseShape& shape = given_.noise_shape();
  const double spacing = (shape.upper(column) - shape.lower(column)) / (kNoiseBumps - 1);
  Bumps result;
  if (spacing == 0) return result;
  const double place = std::clamp((x - shape.lower(column)) / spacing, -18.0, kNoiseBumps + 17.0);
  double total = 0;
  double average = 0;
  for (int j = 0; j < kNoiseBumps; ++j) {
    total += result.value[j] = std::exp(-(place - j) * (place - j));
    average += j * result.value[j];
  }
  for (int j = 0; j < kNoiseBumps; ++j) {
    result.value[j] /= total;
    result.slope[j] = 2 * result.value[j] * (j - average / total) / spacing;
  }
  return result;
}

ObservationModel::ObservationModel(const Likelihood& likelihood, InputLayout layout)
    : given_(likelihood),
      family_(&family_of(likelihood)),
      layout_(std::move(layout)),
      values_(likelihood.noise().numbers()) {
  if (likelihood.noise().is_list() && noise_count() != layout_.groups()) {
    throw InvalidArgument(
        fmt::format("noise has {} numbers, but the kernel has {} output(s); for a variance on each row use "
                    "GaussianLikelihood::per_row",
                    noise_count(), layout_.groups()));
  }
  if (varies_with_x())
    check_shape("the noise shape's weights", likelihood.noise_shape().weights, kNoiseBumps,
                layout_.columns());
  const Value own = family_->own_value(likelihood);
  std::ranges::copy(own.numbers(), std::back_inserter(values_));
}

Parameters ObservationModel::named() const {
  const Likelihood now = likelihood();
  Parameters result;
  append_parameters("noise", now.noise(), result);
  append_parameters(std::string(family_->own_name()), family_->own_value(now), result);
  return result;
}

std::vector<Axis> ObservationModel::axes(const AxisScales& scales) const {
  const Vector& variances = scales.data.variance;
  // As a share of the targets' variance, the least noise with which K still factorises.
  const double least = scales.model.real() == Real::f64 ? 1e-8 : 1e-5;
  const bool is_shared = noise_count() < variances.size();
  // Fidelities are mostly simulations, which have next to no noise.
  const double plateau = has_fidelities(scales.typical_kernel) ? std::log(100) : 0;
  std::vector<Axis> result;
  for (Size k = 0; k < noise_count(); ++k) {
    const double variance = is_shared ? variances.mean() : variances(k);
    const double signal = is_shared ? scales.data.signal.maxCoeff() : scales.data.signal(k);
    result.push_back(
        {.scale = variance,
         .box = log_box(least * (is_shared ? variances.minCoeff() / variance : 1), 10 * signal / variance),
         .prior_centre = std::log(0.01),
         .prior_plateau = plateau,
         .prior_deviation = 3,
         .at_lower = "the targets seem to have no noise; if so, fix it at 0"});
  }
  result.resize(size(), family_->own_axis(layout_.columns()));
  return result;
}

Likelihood ObservationModel::likelihood() const {
  if (values_.empty() || is_per_row()) return given_;
  const auto first_own = values_.begin() + noise_count();
  return family_->with_values(given_, with_numbers(given_.noise(), {values_.begin(), first_own}),
                              with_numbers(family_->own_value(given_), {first_own, values_.end()}));
}

void ObservationModel::average_row_noise(const MatrixRef& x) {
  if (!needs_row_noise() || layout_.groups() == 1 || x.rows() != given_.row_noise().size()) return;
  Vector sums = Vector::Zero(layout_.groups());
  Vector counts = sums;
  for (Index row = 0; row < x.rows(); ++row) {
    const int group = layout_.group_of(view_of(x), row);
    sums(group) += given_.row_noise()(row);
    ++counts(group);
  }
  group_averages_ = (counts.array() > 0).select(sums.cwiseQuotient(counts), values_.front());
}

RowParameters ObservationModel::row_parameters() const {
  const double own = size() == noise_count() + 1 ? values_.back() : 0;
  return {.own = own, .log_normaliser = family_->log_normaliser(own), .epsilon = given_.epsilon()};
}

Size ObservationModel::level_of(const MatrixRef& x, Index row) const {
  return noise_count() > 1 ? layout_.group_of(view_of(x), row) : 0;
}

double ObservationModel::shape_at(const MatrixRef& x, Index row) const {
  if (!varies_with_x()) return 1;
  double exponent = 0;
  for (Index column = 0; column < x.cols(); ++column) {
    const Bumps own = bumps(column, x(row, column));
    for (int j = 0; j < kNoiseBumps; ++j) exponent += own.value[j] * values_[weight_index(column, j)];
  }
  return std::exp(exponent);
}

void ObservationModel::noise(const MatrixRef& x, Eigen::Ref<Vector> out) const {
  for (Index i = 0; i < x.rows(); ++i) {
    out(i) = group_averages_.size() > 0 ? group_averages_(layout_.group_of(view_of(x), i))
             : noise_count() == 0       ? 0
                                        : values_[level_of(x, i)] * shape_at(x, i);
  }
}

Vector ObservationModel::noise(const MatrixRef& x) const {
  Vector result(x.rows());
  noise(x, result);
  return result;
}

void ObservationModel::pull_back(const MatrixRef& x, const Evidence& evidence,
                                 std::span<double> gradient) const {
  std::ranges::copy(span_of(evidence.by_likelihood), gradient.begin());
  for (Index i = 0; i < evidence.by_noise.size(); ++i) {
    const Size level = level_of(x, i);
    const double by_level = evidence.by_noise(i) * shape_at(x, i);
    gradient[level] += by_level;
    for (Index column = 0; varies_with_x() && column < x.cols(); ++column) {
      const Bumps own = bumps(column, x(i, column));
      for (int j = 0; j < kNoiseBumps; ++j)
        gradient[weight_index(column, j)] += by_level * values_[level] * own.value[j];
    }
  }
}

void ObservationModel::pull_back_points(const MatrixRef& x, const MatrixRef& by_noise,
                                        Eigen::Ref<Matrix> by_x) const {
  if (!varies_with_x()) return;
  const Vector by_exponent = by_noise.col(0).cwiseProduct(noise(x));
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index column = 0; column < x.cols(); ++column) {
      const Bumps own = bumps(column, x(i, column));
      for (int j = 0; j < kNoiseBumps; ++j) {
        by_x(i, column) += by_exponent(i) * own.slope[j] * values_[weight_index(column, j)];
      }
    }
  }
}

}  // namespace krig::detail
