#include "acquisition/prior_path.hpp"

#include <bit>
#include <cmath>
#include <numbers>

#include "acquisition/frequencies.hpp"
#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "krig/gaussian.hpp"

namespace krig::detail {
namespace {

// A product of many linear factors has such heavy tails that a sum of them is far from normal.
constexpr double kLargestKurtosis = 256;

[[noreturn]] void throw_no_paths(const std::string& what) {
  throw Unsupported("sample paths cannot be drawn for " + what +
                    "; use another acquisition, or sample predict_joint() at fixed points");
}

// Columns with unit covariance, each of length √rows.
Matrix on_sphere(Index rows, Index cols, Random& random) {
  Matrix result = random.normal(rows, cols);
  for (auto column : result.colwise()) column *= std::sqrt(static_cast<double>(rows)) / column.norm();
  return result;
}

double sign_of_label(std::uint64_t key, const double* values, int count) {
  if (key == 0) return 1;
  for (int k = 0; k < count; ++k) key = mixed_bits(key ^ std::bit_cast<std::uint64_t>(values[k] + 0.0));
  return (key & 1) != 0 ? 1 : -1;
}

}  // namespace

PriorPath::PriorPath(const LoweredKernel& kernel, Index features, Random& random) : kernel_(&kernel) {
  if (kernel.has_custom_factors()) throw_no_paths("a user's kernel");
  for (const Term& term : kernel.terms()) {
    std::span<const Factor> factors = kernel.factors().subspan(term.first, term.count);
    if (kernel.layout().has_derivatives()) {
      // Only the terms between values, whose last factor picks those rows, are drawn; evaluate()
      // differentiates.
      if (factors.back().count != 1) continue;
      factors = factors.first(factors.size() - 1);
    }
    draw_term(term.coefficient, factors, factors.empty() ? 1 : features, random);
  }
}

void PriorPath::draw_term(double coefficient, std::span<const Factor> factors, Index features,
                          Random& random) {
  RandomTerm& term = terms_.emplace_back();
  std::vector<Factor> spectral;
  double kurtosis = 1;
  // (scale z·z′ + offset) is the covariance of one line.
  const auto add_line = [&](const Factor& factor, double scale, double offset) {
    const Matrix directions = on_sphere(factor.count + (offset > 0 ? 1 : 0), features, random);
    term.lines.push_back({factor.first, std::sqrt(scale) * directions.topRows(factor.count),
                          std::sqrt(offset) * directions.bottomRows(1).transpose()});
    kurtosis *= 3 / (1 + 2 / static_cast<double>(directions.rows()));
    if (kurtosis > kLargestKurtosis)
      throw_no_paths("a polynomial of so high a degree, or a cosine of so many columns");
  };
  for (const Factor& factor : factors) {
    if (has_spectrum(factor)) {
      spectral.push_back(factor);
      term.waves.push_back({factor.first, Matrix(factor.count, features), {}});
    } else if (factor.profile == Profile::cosine) {
      add_line(factor, 2, 0);
    } else if (factor.profile == Profile::power && factor.partner != factor.first) {
      term.lines.push_back(draw_outputs(factor, features, random));
    } else if (factor.profile == Profile::power) {
      for (int k = 0; k < factor.integer; ++k) add_line(factor, 1, factor.shape);
    } else if (factor.profile == Profile::overlap) {
      std::vector<std::uint64_t> keys(features);
      for (std::uint64_t& key : keys) key = random.uniform() < factor.shape ? 0 : random.bits() | 1;
      term.labels.push_back({factor.first, factor.count, std::move(keys)});
    } else {
      throw_no_paths("a Wendland kernel");
    }
  }

  term.amplitudes.setConstant(features, std::sqrt(coefficient / static_cast<double>(features)));
  term.phases.setZero(features);
  for (Index j = 0; j < features; ++j) {
    if (spectral.empty()) {
      term.amplitudes(j) *= random.normal();
      continue;
    }
    // Only one factor is weighted, so that weights do not multiply.
    const std::size_t favoured = random.bits() % spectral.size();
    double weight = 2;
    for (std::size_t f = 0; f < spectral.size(); ++f)
      weight *= draw_frequency(spectral[f], f == favoured, random, term.waves[f].weights.col(j).data());
    term.amplitudes(j) *= std::sqrt(weight);
    term.phases(j) = 2 * std::numbers::pi * random.uniform();
  }
}

// The features of a coregional factor are one-hot, and its partner's are a column of B.
PriorPath::Form PriorPath::draw_outputs(const Factor& factor, Index features, Random& random) const {
  Matrix x = Matrix::Zero(factor.count, kernel_->layout().columns());
  for (Index output = 0; output < x.rows(); ++output)
    x(output, kernel_->layout().index_column()) = static_cast<double>(output);
  Matrix z(x.rows(), kernel_->feature_count());
  kernel_->embed(view_of(x), Real::f64, view_of(z));
  const Gaussian between(Vector::Zero(factor.count), z.middleCols(factor.partner, factor.count),
                         {.device = Device::cpu()});
  return {factor.first, between.sample(features, random.bits()), Vector::Zero(features)};
}

int PriorPath::derivative_of(const MatrixRef& x, Index row) const {
  const InputLayout& layout = kernel_->layout();
  const int group = layout.has_derivatives() ? layout.group_of(view_of(x), row) : 0;
  return group <= layout.index_column() || group == 0 ? group - 1 : group;
}

double PriorPath::evaluate(const RandomTerm& term, const Vector& z, int derivative, Vector* by_z) const {
  const auto part = [](const Form& form, auto& vector) {
    return vector.segment(form.first, form.weights.rows());
  };
  std::vector<double> lines(term.lines.size());
  double sum = 0;
  for (Index j = 0; j < term.amplitudes.size(); ++j) {
    double amplitude = term.amplitudes(j);
    double phase = term.phases(j);
    for (const Form& wave : term.waves) phase += wave.weights.col(j).dot(part(wave, z));
    for (const Label& label : term.labels)
      amplitude *= sign_of_label(label.keys[j], &z(label.first), label.count);
    if (derivative >= 0) {
      double rate = 0;
      for (const Form& wave : term.waves) {
        for (Index k = 0; k < wave.weights.rows(); ++k) {
          const Feature& feature = kernel_->features()[wave.first + k];
          if (feature.column == derivative) rate += wave.weights(k, j) * feature.scale;
        }
      }
      amplitude *= rate;
      phase += std::numbers::pi / 2;
    }
    double product = 1;
    for (std::size_t f = 0; f < lines.size(); ++f) {
      lines[f] = term.lines[f].weights.col(j).dot(part(term.lines[f], z)) + term.lines[f].offsets(j);
      product *= lines[f];
    }
    const double height = amplitude * std::cos(phase);
    sum += height * product;
    if (by_z == nullptr) continue;
    const double by_phase = -amplitude * std::sin(phase) * product;
    for (const Form& wave : term.waves) part(wave, *by_z) += by_phase * wave.weights.col(j);
    for (std::size_t f = 0; f < lines.size(); ++f) {
      double others = height;
      for (std::size_t g = 0; g < lines.size(); ++g) others *= g == f ? 1 : lines[g];
      part(term.lines[f], *by_z) += others * term.lines[f].weights.col(j);
    }
  }
  return sum;
}

void PriorPath::add(const MatrixRef& x, Eigen::Ref<Vector> value, Matrix* by_x) const {
  Vector z(kernel_->feature_count());
  Vector by_z(z.size());
  for (Index i = 0; i < x.rows(); ++i) {
    const View point = view_of(x).row_range(i, 1);
    kernel_->embed(point, Real::f64, host_view(z.data(), 1, z.size()));
    by_z.setZero();
    for (const RandomTerm& term : terms_)
      value(i) += evaluate(term, z, derivative_of(x, i), by_x != nullptr ? &by_z : nullptr);
    if (by_x != nullptr)
      kernel_->pull_back(point, host_view(by_z.data(), 1, z.size()), view_of(*by_x).row_range(i, 1));
  }
}

}  // namespace krig::detail
