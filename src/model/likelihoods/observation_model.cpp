#include "model/likelihoods/observation_model.hpp"

#include <fmt/core.h>

#include <array>

#include "core/checks.hpp"
#include "krig/errors.hpp"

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
    : given_(likelihood), layout_(std::move(layout)), values_(likelihood.noise().numbers()) {
  if (likelihood.noise().is_list() && noise_count() != layout_.groups()) {
    throw InvalidArgument(
        fmt::format("noise has {} numbers, but the kernel has {} output(s); for a variance on each row use "
                    "GaussianLikelihood::per_row",
                    noise_count(), layout_.groups()));
  }
  for (const double degrees : likelihood.degrees_of_freedom().numbers()) values_.push_back(degrees);
  if (!varies_with_x()) return;
  const Matrix& weights = likelihood.noise_shape().weights;
  check_shape("the noise shape's weights", weights, kNoiseBumps, layout_.columns());
  values_.insert(values_.end(), weights.data(), weights.data() + weights.size());
}

Parameters ObservationModel::named_parameters() const {
  const Likelihood now = likelihood();
  Parameters result;
  append_parameters("noise", now.noise(), result);
  append_parameters("degrees_of_freedom", now.degrees_of_freedom(), result);
  if (varies_with_x())
    append_parameters("noise_shape", std::vector(values_.begin() + noise_count(), values_.end()), result);
  return result;
}

Likelihood ObservationModel::likelihood() const {
  if (values_.empty() || is_per_row()) return given_;
  const Value noise = with_numbers(given_.noise(), {values_.begin(), values_.begin() + noise_count()});
  if (kind() == Likelihood::Kind::gaussian) return GaussianLikelihood(noise);
  if (kind() == Likelihood::Kind::student_t) {
    return StudentTLikelihood(noise, with_numbers(given_.degrees_of_freedom(), {values_.back()}));
  }
  NoiseShape shape = given_.noise_shape();
  std::copy(values_.begin() + noise_count(), values_.end(), shape.weights.data());
  return HeteroskedasticLikelihood(noise, std::move(shape));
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
  for (Index i = 0; i < x.rows(); ++i)
    out(i) = values_.empty() ? 0 : values_[level_of(x, i)] * shape_at(x, i);
}

Vector ObservationModel::noise(const MatrixRef& x) const {
  Vector result(x.rows());
  noise(x, result);
  return result;
}

void ObservationModel::pull_back(const MatrixRef& x, const MatrixRef& by_noise,
                                 std::span<double> gradient) const {
  for (Index i = 0; i < by_noise.rows(); ++i) {
    const Size level = level_of(x, i);
    const double by_level = by_noise(i, 0) * shape_at(x, i);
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

void check_targets(Likelihood::Kind kind, std::string_view name, const MatrixRef& y, Size rows) {
  check_matrix(name, y, rows, 1);
  const bool is_label = kind == Likelihood::Kind::bernoulli;
  if (!is_label && kind != Likelihood::Kind::poisson) return;
  for (Index i = 0; i < y.rows(); ++i) {
    const double value = y(i, 0);
    if (value >= 0 && value <= (is_label ? 1 : 1e12) && value == std::floor(value)) continue;
    throw InvalidArgument(
        fmt::format("{} is {} at row {}, but {}", name, value, i,
                    is_label ? "a label must be 0 or 1" : "a count must be a whole number from 0 to 1e12"));
  }
}

}  // namespace krig::detail
