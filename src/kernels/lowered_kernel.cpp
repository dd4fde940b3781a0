// A LoweredKernel's numbers, and the chain rule back to its parameters and inputs.

#include <array>
#include <cmath>
#include <limits>

#include "kernels/geometry.hpp"
#include "kernels/lowering.hpp"

namespace krig::detail {

static_assert(sizeof(Term) % sizeof(double) == 0 && sizeof(Factor) % sizeof(double) == 0);

void LoweredKernel::set_parameters(std::span<const double> values) {
  std::ranges::copy(values.first(values_.size()), values_.begin());
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    terms_[t].coefficient = term_sources_[t].constant;
    for (const int scale : term_sources_[t].scales) terms_[t].coefficient *= values_[scale];
  }
  for (std::size_t f = 0; f < factors_.size(); ++f) {
    if (factor_shapes_[f] < 0) continue;
    const double value = values_[factor_shapes_[f]];
    factors_[f].shape = factors_[f].profile == Profile::overlap ? std::exp(-1 / value) : value;
  }
  for (std::size_t f = 0; f < features_.size(); ++f) {
    const FeatureSource& source = feature_sources_[f];
    double scale = source.unit;
    for (int k = 0; source.lengthscale >= 0 && k < source.power; ++k) scale /= values_[source.lengthscale];
    if (source.alpha >= 0) scale /= std::sqrt(values_[source.alpha]);
    features_[f].scale = std::clamp(scale, -1e308, 1e308);
    if (source.period >= 0) features_[f].period = values_[source.period];
    if (source.angles > 0) {
      Eigen::RowVector3d::Map(features_[f].direction.data()) =
          rotation_of(parameters().subspan(source.first_angle, source.angles)).row(source.axis);
    }
  }
  for (const Coregion& c : coregions_) {
    for (int s = 0; s < c.outputs; ++s) {
      for (int t = 0; t < c.outputs; ++t) {
        double entry = s == t ? values_[c.kappa + s] : 0;
        for (int r = 0; r < c.rank; ++r)
          entry += values_[c.w + s * c.rank + r] * values_[c.w + t * c.rank + r];
        lookups_[c.first_entry + s * c.outputs + t] = entry;
      }
    }
  }
  auto* bytes = reinterpret_cast<std::byte*>(block_.data() + table_size_);
  std::ranges::copy(std::as_bytes(factors()), std::ranges::copy(std::as_bytes(terms()), bytes).out);
}

LoweredKernel LoweredKernel::only_terms(std::size_t first, std::size_t count) const {
  LoweredKernel result = *this;
  for (TermSource& source : result.term_sources_)
    source.constant *= source.term >= first && source.term < first + count ? 1 : 0;
  result.set_parameters(values_);
  return result;
}

Program LoweredKernel::program_at(const void* base, std::size_t part) const {
  const KernelPart& own = parts_[part];
  const auto* tables = static_cast<const double*>(base);
  const auto* terms = reinterpret_cast<const Term*>(tables + table_size_);
  Program program{};
  program.terms = terms + own.first_term;
  program.factors = reinterpret_cast<const Factor*>(terms + terms_.size());
  program.tables = tables;
  program.term_count = own.term_count;
  program.feature_count = static_cast<int>(features_.size());
  program.slot_count = slot_count_ - own.first_term;
  program.is_single = own.term_count == 1 && terms_[own.first_term].count == 1;
  if (program.is_single) {
    program.single_coefficient = terms_[own.first_term].coefficient;
    program.single_factor = factors_[terms_[own.first_term].first];
  }
  return program;
}

double LoweredKernel::stationary_variance() const {
  double sum = 0;
  for (const Term& term : terms_) sum += term.coefficient;
  return sum;
}

void LoweredKernel::embed(const View& x, Real real, const View& features) const {
  const double limit = real == Real::f64 ? 1e307 : 1e37;
  for (Size f = 0; f < feature_count(); ++f) {
    evaluate_feature(features_[f], x, layout_.index_column(), lookups_, limit,
                     features.as<double>() + f * features.ld);
  }
}

void LoweredKernel::pull_back(const View& x, const View& by_features, const View& by_x) const {
  for (Size f = 0; f < feature_count(); ++f) {
    pull_back_feature(features_[f], x, layout_.index_column(), by_features.as<double>() + f * by_features.ld,
                      by_x);
  }
}

double LoweredKernel::feature_range(const View& x) const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // A stream's few rows need no allocation.
  std::array<double, 64> few;
  std::vector<double> many(x.rows > std::ssize(few) ? x.rows : 0);
  const std::span column(many.empty() ? few.data() : many.data(), x.rows);
  double range = 0;
  for (const Factor& factor : factors_) {
    if (factor.profile == Profile::power) continue;
    for (const Feature& feature : features().subspan(factor.first, factor.count)) {
      evaluate_feature(feature, x, layout_.index_column(), lookups_, kInfinity, column.data());
      for (const double value : column) {
        if (factor.profile != Profile::overlap) {
          range = std::max(range,
                           std::abs(value) * (factor.profile == Profile::rq ? std::sqrt(factor.shape) : 1));
        } else if (std::abs(value) > 1e7 || value != std::floor(value)) {
          return kInfinity;  // Rounding could make two labels equal
        }
      }
    }
  }
  return range;
}

void LoweredKernel::parameter_gradient(std::span<const double> sums, std::span<double> gradient) const {
  for (std::size_t p = 0; p < values_.size(); ++p)
    gradient[p] = has_custom_factors() ? sums[first_custom_sum() + p] : 0;
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const std::vector<int>& scales = term_sources_[t].scales;
    for (const int scale : scales) {
      double others = term_sources_[t].constant;
      for (const int other : scales) others *= other == scale ? 1 : values_[other];
      gradient[scale] += others * sums[t];
    }
  }
  for (std::size_t f = 0; f < factors_.size(); ++f)
    factor_gradient(f, sums.subspan(factor_slots_[f]), gradient);
  if (in_products_) product_gradient(sums.subspan(first_product_sum()), gradient);
}

void LoweredKernel::factor_gradient(std::size_t index, std::span<const double> sums,
                                    std::span<double> gradient) const {
  const Factor& factor = factors_[index];
  if (const int shape = factor_shapes_[index]; shape >= 0) {
    gradient[shape] +=
        sums[0] * (factor.profile == Profile::overlap ? factor.shape / values_[shape] / values_[shape] : 1);
  }
  if (factor.profile == Profile::power) return;
  // ds/d log lengthscale = −2 Δz², and ds/d log period = 2 Δz Δt.
  for (int c = 0; c < factor.count; ++c) {
    const FeatureSource& source = feature_sources_[factor.first + c];
    if (source.lengthscale >= 0)
      gradient[source.lengthscale] -= 2 * sums[1 + c] / values_[source.lengthscale];
    if (source.period >= 0)
      gradient[source.period] += 2 * sums[1 + factor.count + c] / values_[source.period];
  }
  if (feature_sources_[factor.first].angles > 0)
    angle_gradient(factor, sums.subspan(1 + factor.count), gradient);
}

// moments[i] is that of Δz_i Δz_j, for the next axis j. With z_i = a_i u_i and du = Ω u,
// ds = 2 Σ Ω_ij (a_i / a_j − a_j / a_i) Δz_i Δz_j.
void LoweredKernel::angle_gradient(const Factor& factor, std::span<const double> moments,
                                   std::span<double> gradient) const {
  const FeatureSource& source = feature_sources_[factor.first];
  for (int which = 0; which < source.angles; ++which) {
    const Eigen::Matrix3d rate =
        rotation_rate(parameters().subspan(source.first_angle, source.angles), which);
    for (int i = 0; i < source.angles; ++i) {
      const int j = (i + 1) % 3;
      const double ratio = features_[factor.first + i].scale / features_[factor.first + j].scale;
      gradient[source.first_angle + which] += 2 * rate(i, j) * (ratio - 1 / ratio) * moments[i];
    }
  }
}

void LoweredKernel::product_gradient(std::span<const double> products, std::span<double> gradient) const {
  const Size count = feature_count();
  for (Size f = 0; f < count; ++f) {
    const FeatureSource& source = feature_sources_[f];
    if (source.power == 2)
      gradient[source.lengthscale] -= 2 * products[f + f * count] / values_[source.lengthscale];
  }
  for (const Coregion& c : coregions_) {
    for (int s = 0; s < c.outputs; ++s) {
      for (int t = 0; t < c.outputs; ++t) {
        const double by_entry = products[c.first_feature + c.outputs + s + (c.first_feature + t) * count];
        if (s == t) gradient[c.kappa + s] += by_entry;
        for (int r = 0; r < c.rank; ++r) {
          gradient[c.w + s * c.rank + r] += by_entry * values_[c.w + t * c.rank + r];
          gradient[c.w + t * c.rank + r] += by_entry * values_[c.w + s * c.rank + r];
        }
      }
    }
  }
}

}  // namespace krig::detail
