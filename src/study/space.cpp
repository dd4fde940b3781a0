#include "study/space.hpp"

#include <fmt/core.h>

#include <set>

#include "acquisition/criterion.hpp"
#include "study/constraint_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

// `column` holds its candidates, if there are any.
Dimension dimension_of(const Variable& variable, const MatrixRef& column) {
  const auto refuse = [&](bool is_wrong, std::string_view why) {
    if (is_wrong) throw InvalidArgument(fmt::format("the variable {} {}", quote(variable.name), why));
  };
  const bool has_range = !std::isnan(variable.lower) || !std::isnan(variable.upper) || variable.step != 0;
  refuse(int{has_range} + int{!variable.values.empty()} + int{!variable.levels.empty()} > 1,
         "takes a range, values or levels, but only one of them");
  Dimension own{.lower = variable.lower, .upper = variable.upper};
  if (!variable.levels.empty()) {
    std::set all(variable.levels.begin(), variable.levels.end());
    all.insert(variable.other_levels.begin(), variable.other_levels.end());
    refuse(all.size() < variable.levels.size() + variable.other_levels.size(), "has a level twice");
    refuse(variable.log || variable.integer, "is a category, so it is neither log-scaled nor an integer");
    own = {Dimension::Kind::category, 0, static_cast<double>(variable.levels.size()) - 1};
  } else if (!variable.values.empty()) {
    refuse(!std::ranges::all_of(variable.values,
                                [&](double value) {
                                  return std::isfinite(value) &&
                                         (!variable.integer || value == std::round(value));
                                }),
           "has a value that is not finite, or not whole for an integer");
    const std::set sorted(variable.values.begin(), variable.values.end());
    own = {
        Dimension::Kind::integer, *sorted.begin(), *sorted.rbegin(), false, {sorted.begin(), sorted.end()}};
  } else {
    if (column.size() > 0 && std::isnan(own.lower)) own.lower = column.minCoeff();
    if (column.size() > 0 && std::isnan(own.upper)) own.upper = column.maxCoeff();
    refuse(std::isnan(own.lower) || std::isnan(own.upper),
           "needs a lower and an upper end, or some values or levels");
    refuse(!std::isfinite(own.width()), "must have finite ends");
    refuse(own.width() < 0, fmt::format("is reversed: it runs from {} to {}", own.lower, own.upper));
    refuse(variable.log && !(own.lower > 0 && std::isfinite(own.upper / own.lower)),
           "is log-scaled, so its lower end must be above 0");
    refuse(!(variable.step >= 0 && std::isfinite(variable.step)) ||
               (variable.step > 0 && own.width() / variable.step > 0x1p52),
           "needs a step above 0, of which its range has at most 2^52");
    if (variable.integer) {
      refuse(variable.step != std::round(variable.step), "is an integer, so its step must be whole");
      refuse(std::ceil(own.lower) > own.upper, "has no whole number in its range");
      own = Dimension::grid(std::ceil(own.lower), own.upper, std::max(variable.step, 1.0));
    } else if (variable.step > 0) {
      own = Dimension::grid(own.lower, own.upper, variable.step);
    }
    own.is_log = variable.log;
  }
  if (own.width() == 0) own.kind = Dimension::Kind::held;
  return own;
}

[[noreturn]] void throw_conflict(const Space& space, const std::vector<std::size_t>& sources,
                                 std::string_view why) {
  std::vector<std::string> texts;
  for (const std::size_t source : std::set(sources.begin(), sources.end()))
    texts.push_back(space.where[source]);
  throw InvalidArgument(
      fmt::format("the space is empty: {} {}{}", why, quote(texts), texts.size() > 1 ? " together" : ""));
}

// Blames the first constraints that leave no point.
Vector point_inside(const Space& space, const Polytope& whole) {
  constexpr Index kBudget = 100000;
  const Polytope::Limits limits = whole.limits();
  Vector x = limits.lower + (limits.upper - limits.lower) / 2;
  std::vector<std::size_t> sources;
  if (!whole.project(x, limits, &sources)) throw_conflict(space, sources, "no point within the ranges meets");
  Index budget = kBudget;
  if (whole.settle(x, limits, budget)) return x;
  for (std::size_t source = 0; source < space.where.size(); ++source) {
    std::vector<Inequality> own = whole.rows();
    std::erase_if(own, [&](const Inequality& row) { return row.source != source; });
    Index own_budget = kBudget / std::ssize(space.where);
    if (Vector trial = x;
        !Polytope(whole.dimensions(), own).settle(trial, limits, own_budget) && own_budget >= 0)
      throw_conflict(space, {source}, "no point on the variables' steps meets");
    sources.push_back(source);
  }
  throw_conflict(space, sources,
                 budget < 0 ? "a search of 100,000 steps found no point on the variables' steps that meets"
                            : "no point on the variables' steps meets");
}

Matrix allowed_candidates(const Space& space, const Domain& domain) {
  const Matrix& all = space.candidates;
  std::vector<Index> rows;
  bool any_in_range = false;
  for (Index i = 0; i < all.rows(); ++i) {
    bool is_in_range = true;
    for (Index k = 0; is_in_range && k < all.cols(); ++k)
      is_in_range = std::abs(domain[k].nearest(all(i, k)) - all(i, k)) <=
                    (domain[k].kind == Dimension::Kind::integer ? 1e-14 * std::abs(all(i, k)) : 0);
    any_in_range = any_in_range || is_in_range;
    if (is_in_range && (!domain.is_constrained() || domain.polytope().holds(all.row(i)))) rows.push_back(i);
  }
  if (!any_in_range)
    throw InvalidArgument("the space is empty: no candidate is within the variables' ranges");
  if (rows.empty()) throw InvalidArgument("the space is empty: no candidate meets " + quote(space.where));
  return all(rows, Eigen::all);
}

}  // namespace

Domain domain_of(const Space& space) {
  constexpr Index kMostParts = 1000;
  constexpr Index kMostCandidates = Index{1} << 20;
  // A constrained grid of up to this many points is listed, so that it is searched whole.
  constexpr Index kMostListed = 2048;
  const Index count = std::ssize(space.variables);
  const bool has_candidates = space.candidates.size() > 0;
  check_count("the number of variables", count, 1, kMostParts);
  check_count("the number of constraints", std::ssize(space.where), 0, kMostParts);
  check_count("the number of candidates", space.candidates.rows(), space.candidates.cols() > 0 ? 1 : 0,
              kMostCandidates);
  if (has_candidates) check_matrix("candidates", space.candidates, kAnySize, count);

  std::vector<Dimension> dimensions;
  std::set<std::string> names;
  for (const Variable& variable : space.variables) {
    if (variable.name.empty() || !names.insert(variable.name).second)
      throw InvalidArgument("each variable needs a name of its own, but one is " + quote(variable.name));
    dimensions.push_back(dimension_of(
        variable, has_candidates ? Matrix(space.candidates.col(std::ssize(dimensions))) : Matrix()));
  }
  std::vector<Inequality> rows;
  for (std::size_t source = 0; source < space.where.size(); ++source) {
    for (Inequality& row : parse_constraint(space.where[source], space.variables)) {
      row.source = source;
      rows.push_back(std::move(row));
    }
  }
  const Polytope polytope(std::move(dimensions), std::move(rows));
  const Domain domain(polytope, point_inside(space, polytope));
  if (has_candidates) return domain.only(allowed_candidates(space, domain));
  Matrix listed = domain.is_constrained() ? polytope.all_points(kMostListed) : Matrix();
  return listed.rows() > 0 ? domain.only(std::move(listed)) : domain;
}

Vector rounded(const Domain& domain, const Vector& x, int digits) {
  constexpr int kMostDigits = 9;
  for (; digits > 0 && digits <= kMostDigits && !domain.is_list(); ++digits) {
    std::vector<Dimension> grids;
    bool fits = true;
    for (Index k = 0; k < x.size(); ++k) {
      const Dimension& own = domain[k];
      grids.push_back(Dimension::held_at(x(k)));
      if (own.kind != Dimension::Kind::continuous) continue;
      const double step = std::pow(
          10.0, std::floor(std::log10(own.is_log ? std::min(x(k), own.width()) : own.width())) + 1 - digits);
      grids.back() =
          Dimension::grid(std::ceil(own.lower / step * (own.lower > 0 ? 1 - 1e-15 : 1 + 1e-15)) * step,
                          std::min(own.upper, x(k) + 1e6 * step), step);
      fits = fits && grids.back().lower >= own.lower && grids.back().upper <= own.upper;
    }
    const Polytope polytope(std::move(grids), domain.polytope().rows());
    Vector point = x;
    if (Index budget = 64 + x.size(); fits && polytope.settle(point, polytope.limits(), budget)) return point;
  }
  return x;
}

AcquisitionGradient FunctionLandscape::score(const MatrixRef& x, Index /*q*/, bool with_gradient) const {
  if (x.rows() == 0) return {};
  AcquisitionGradient result = function_(x, with_gradient);
  check_matrix("the function's value", result.value, x.rows(), 1);
  if (with_gradient) check_matrix("the function's gradient", result.gradient, x.rows(), x.cols());
  return result;
}

}  // namespace krig::detail

krig::Suggestion krig::suggest(const AcquisitionFunction& function, const Space& space, Index count,
                               const SearchOptions& options, std::uint64_t seed) {
  using namespace detail;
  if (!function) throw InvalidArgument("the function is empty");
  check_search(count, options);
  return guarded([&] {
    const Domain domain = domain_of(space);
    const FunctionLandscape landscape(function, domain, seed);
    SearchOptions enough = options;
    enough.raw_samples = std::max(options.raw_samples, 4 * count);
    const Matrix x =
        with_distinct(domain, landscape.taken(), ranked_points(landscape, enough, "searching").x, count);
    if (x.rows() < count)
      throw Exhausted(fmt::format("count is {}, but the space has only {} distinct points", count, x.rows()));
    return Suggestion{x, landscape.score(x, 1, false).value};
  });
}
