#include "backend/programs.hpp"

#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

#include "kernels/matern_table.hpp"

namespace krig::test {
namespace {

using detail::Factor;
using detail::Profile;

struct FactorSpec {
  Profile profile;
  int first;
  int count;
  double shape = 0;
  int integer = 0;
  int tangent = -1;
  int partner = -1;  // −1 is `first`
};

struct TermSpec {
  double coefficient;
  std::vector<FactorSpec> factors{};
};

KernelCase build_case(const std::string& name, const std::vector<TermSpec>& terms) {
  KernelCase kernel{.name = name, .slot_count = static_cast<int>(terms.size())};
  for (const TermSpec& term : terms) {
    kernel.terms.push_back(
        {term.coefficient, static_cast<int>(kernel.factors.size()), static_cast<int>(term.factors.size())});
    for (const FactorSpec& spec : term.factors) {
      Factor factor{
          spec.profile, spec.first,        spec.count,   spec.partner < 0 ? spec.first : spec.partner,
          spec.tangent, kernel.slot_count, spec.integer, spec.shape};
      if (spec.profile == Profile::matern_table) {
        kernel.tables.resize(kernel.tables.size() + 3);  // So that the table does not start at 0
        factor.integer = static_cast<int>(kernel.tables.size());
        const std::vector<double> table = detail::matern_table(kTableNu);
        kernel.tables.insert(kernel.tables.end(), table.begin(), table.end());
      }
      kernel.slot_count += 1 + (spec.profile == Profile::power ? 0 : spec.count * (spec.tangent < 0 ? 1 : 2));
      kernel.feature_count = std::max(kernel.feature_count,
                                      std::max({factor.first, factor.partner, factor.tangent}) + spec.count);
      kernel.factors.push_back(factor);
    }
  }
  return kernel;
}

std::vector<KernelCase> build_cases() {
  using enum Profile;
  const FactorSpec shared{matern32, 0, 3};
  return {
      build_case("rbf", {{1.5, {{rbf, 0, 3}}}}),
      build_case("matern12", {{0.75, {{matern12, 0, 2}}}}),
      build_case("matern32", {{2, {{matern32, 1, 4}}}}),
      build_case("matern52", {{1.25, {{matern52, 0, 8}}}}),
      build_case("matern_table", {{1.5, {{matern_table, 0, 3}}}}),
      build_case("rq", {{0.5, {{rq, 0, 3, 1.75}}}}),
      build_case("power", {{0.5, {{power, 0, 3, 0.75, 3}}}}),
      build_case("cosine", {{1.5, {{cosine, 0, 2, 0, 0, 2}}}}),
      build_case("wendland", {{1.5, {{wendland, 0, 3, 2, 6}}}}),
      build_case("overlap", {{1.5, {{overlap, 0, 1, 0.25}}}}),
      build_case("constant", {{2.5}}),
      build_case("one_feature", {{1, {{matern52, 0, 1}}}}),
      build_case("hundred_features", {{1, {{matern52, 0, 100}}}}),
      build_case("tangents", {{1.5, {{rbf, 0, 4, 0, 0, 4}}}}),
      build_case(
          "wendland_sum",
          {{1, {{wendland, 0, 2, 0, 2}}}, {0.5, {{wendland, 1, 2, 1, 4}}}, {2, {{wendland, 0, 3, 3, 8}}}}),
      build_case("shared_features", {{1.5, {shared, {rq, 1, 2, 0.5}}}, {0.25}, {0.5, {{rbf, 0, 3}, shared}}}),
      build_case("asymmetric_partners", {{0.75, {{power, 0, 2, 0.5, 2, -1, 2}, {rbf, 4, 2}}},
                                         {0.75, {{power, 2, 2, 0.5, 2, -1, 0}, {rbf, 4, 2}}}}),
      build_case("long_product", {{0.5, {{power, 0, 2, 0, 1}}},
                                  {1.25,
                                   {{rq, 0, 2, 2.5},
                                    {overlap, 8, 1, 0.5},
                                    {rbf, 2, 2, 0, 0, 4},
                                    {wendland, 6, 1, 1, 3},
                                    {matern_table, 6, 2},
                                    {matern12, 0, 3}}}}),
  };
}

// Plain data travel to a device as the bits of doubles.
template <class T>
detail::DeviceMatrix upload_bits(Backend& backend, const std::vector<T>& items) {
  HostMatrix bits(detail::ceil_div(static_cast<Size>(items.size() * sizeof(T)), 8), 1);
  if (!items.empty()) std::memcpy(bits.values.data(), items.data(), items.size() * sizeof(T));
  return detail::uploaded(backend, Real::f64, bits.view());
}

}  // namespace

HostMatrix HostMatrix::columns(Size first, Size count) const {
  HostMatrix part(rows, count);
  std::copy_n(values.begin() + first * rows, count * rows, part.values.begin());
  return part;
}

HostMatrix random_matrix(Size rows, Size cols, std::uint64_t seed, double scale) {
  std::mt19937_64 bits(seed);
  HostMatrix result(rows, cols);
  for (double& value : result.values) {
    value = static_cast<float>(scale * (static_cast<double>(bits() >> 11) * 0x1p-52 - 1));
  }
  return result;
}

HostMatrix random_triangular(Size n, std::uint64_t seed, Size batch) {
  HostMatrix l = random_matrix(n, n * batch, seed, 0.75 / std::sqrt(static_cast<double>(n + 1)));
  for (Size j = 0; j < l.cols; ++j) {
    for (Size i = 0; i < j % n; ++i) l(i, j) = 0;
    l(j % n, j) = static_cast<float>(l(j % n, j) + 2);
  }
  return l;
}

HostMatrix random_positive_definite(Size n, std::uint64_t seed, Size batch) {
  HostMatrix a = random_triangular(n, seed, batch);
  for (Size j = 0; j < a.cols; ++j) {
    for (Size i = 0; i < j % n; ++i) a(i, j) = a(j % n, j - j % n + i);
  }
  return a;
}

Padded::Padded(Backend& backend, Real type, const HostMatrix& values, Size items)
    : View{nullptr, type, values.rows, items == 0 ? 0 : values.cols / items, values.rows + 3, items},
      backend_(&backend) {
  stride = ld * cols + 5;
  HostMatrix all(1 + stride * batch, 1, std::nan(""));
  for (Size j = 0; j < values.cols; ++j) {
    std::copy_n(values.values.begin() + j * rows, rows, all.values.begin() + offset(0, j));
  }
  storage_ = detail::uploaded(backend, type, all.view());
  data = storage_.row_range(1, 0).data;
}

Size Padded::offset(Size i, Size j) const { return 1 + i + j % cols * ld + j / cols * stride; }

HostMatrix Padded::read_storage() const {
  HostMatrix all(storage_.rows, 1);
  detail::download(*backend_, {{storage_, all.view()}});
  return all;
}

HostMatrix Padded::read() const {
  const HostMatrix all = read_storage();
  HostMatrix result(rows, cols * batch);
  for (Size j = 0; j < result.cols; ++j) {
    std::copy_n(all.values.begin() + offset(0, j), rows, result.values.begin() + j * rows);
  }
  return result;
}

bool Padded::padding_is_intact() const {
  const HostMatrix all = read_storage();
  Size at = 0;
  for (Size j = 0; j <= cols * batch; ++j, at += rows) {
    for (const Size end = j < cols * batch ? offset(0, j) : all.rows; at < end; ++at) {
      if (!std::isnan(all.values[at])) return false;
    }
  }
  return true;
}

HostMatrix KernelCase::features(Size n, std::uint64_t seed, Size batch) const {
  HostMatrix z = random_matrix(n, feature_count * batch, seed, 1.25 / std::sqrt(std::max(feature_count, 1)));
  for (Size j = 0; j < z.cols && n > 0; ++j) {
    for (const Factor& factor : factors) {
      if (factor.profile != Profile::overlap || j % feature_count != factor.first) continue;
      for (Size i = 0; i < n; ++i) z(i, j) = static_cast<int>(std::abs(z(i, j)) * 1000) % 3;
    }
    if (n > 2) z(n - 1, j) = z(0, j);
  }
  return z;
}

bool KernelCase::uses(Profile profile) const {
  return std::any_of(factors.begin(), factors.end(), [&](const Factor& f) { return f.profile == profile; });
}

const std::vector<KernelCase>& kernel_cases() {
  static const std::vector<KernelCase> cases = build_cases();
  return cases;
}

const KernelCase& kernel_case(const std::string& name) {
  for (const KernelCase& kernel : kernel_cases()) {
    if (kernel.name == name) return kernel;
  }
  throw std::out_of_range("no kernel case is called " + name);
}

DeviceProgram::DeviceProgram(Backend& backend, const KernelCase& kernel)
    : Program{},
      terms_(upload_bits(backend, kernel.terms)),
      factors_(upload_bits(backend, kernel.factors)),
      tables_(upload_bits(backend, kernel.tables)) {
  terms = terms_.as<detail::Term>();
  factors = factors_.as<Factor>();
  tables = tables_.as<double>();
  term_count = static_cast<int>(kernel.terms.size());
  feature_count = kernel.feature_count;
  slot_count = kernel.slot_count;
  is_single = kernel.terms.size() == 1 && kernel.factors.size() == 1;
  if (!is_single) return;
  single_coefficient = kernel.terms[0].coefficient;
  single_factor = kernel.factors[0];
}

}  // namespace krig::test
