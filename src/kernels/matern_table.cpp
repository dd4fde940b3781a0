#include "kernels/matern_table.hpp"

#include <array>
#include <boost/math/special_functions/bessel.hpp>
#include <cmath>
#include <map>
#include <mutex>
#include <numbers>

#include "core/locks.hpp"
#include "kernels/program.hpp"

namespace krig::detail {

namespace {

// With z = √s: f = c z^ν K_ν(z) and −df/ds = ½ c z^(ν−1) K_(ν−1)(z). Long double holds K_100(e⁻⁷⁰).
std::vector<double> build_matern_table(double nu) {
  using Long = long double;
  const Long log_c = (1 - Long{nu}) * std::numbers::ln2_v<Long> - boost::math::lgamma(Long{nu});
  std::array<std::array<Long, kTableOrder>, kTableOrder> cosines{};
  for (int k = 0; k < kTableOrder; ++k) {
    for (int j = 0; j < kTableOrder; ++j) {
      cosines[k][j] = std::cos(std::numbers::pi_v<Long> * k * (j + 0.5L) / kTableOrder);
    }
  }
  std::vector<double> table;
  for (int step = 0; step < kTableSteps; ++step) {
    for (const int lowered : {0, 1}) {
      const Long order = Long{nu} - lowered;
      std::array<Long, kTableOrder> samples{};
      for (int j = 0; j < kTableOrder; ++j) {
        const Long z = std::exp((kTableStart + step + (cosines[1][j] + 1) / 2) / 2);
        const Long scaled = std::pow(z, order) * boost::math::cyl_bessel_k(std::abs(order), z);
        samples[j] = log_c + std::log(lowered == 1 ? scaled / 2 : scaled) + z;
      }
      for (int k = 0; k < kTableOrder; ++k) {
        Long sum = 0;
        for (int j = 0; j < kTableOrder; ++j) sum += samples[j] * cosines[k][j];
        table.push_back(static_cast<double>(sum * (k == 0 ? 1 : 2) / kTableOrder));
      }
    }
  }
  return table;
}

}  // namespace

std::vector<double> matern_table(double nu) {
  const std::lock_guard lock(registry_mutex());
  static auto* tables = new std::map<double, std::vector<double>>;
  if (!tables->contains(nu)) {
    if (tables->size() >= 16) tables->clear();
    tables->emplace(nu, build_matern_table(nu));
  }
  return tables->at(nu);
}

}  // namespace krig::detail
