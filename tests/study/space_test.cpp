#include <fmt/format.h>

#include "krig/krig.hpp"
#include "support/cases.hpp"

namespace krig::test {
namespace {

const SearchOptions kQuickSearch{.raw_samples = 64, .starts = 4};

// Largest at `peak`.
AcquisitionFunction bowl(const Vector& peak) {
  return [=](const MatrixRef& x, bool) {
    const Matrix offsets = x.rowwise() - peak.transpose();
    return AcquisitionGradient{-offsets.rowwise().squaredNorm(), -2 * offsets};
  };
}

Space unit_space(std::vector<std::string> where, double step = 0) {
  return {{{"a", 0, 1, false, step}, {"b", 0, 1, false, step}, {"c", 0, 1, false, step}}, std::move(where)};
}

Vector peak_in(const Space& space, const Vector& peak) {
  return suggest(bowl(peak), space, 1, kQuickSearch).x.row(0);
}

TEST(Spaces, EachKindOfVariableReachesItsNearestValue) {
  const Space space{{{"real", -1, 1},
                     {.name = "rate", .lower = 1e-5, .upper = 1, .log = true},
                     {.name = "heat", .lower = 0.05, .upper = 2, .step = 0.1},
                     {.name = "layers", .lower = 0.5, .upper = 8, .integer = true},
                     {.name = "size", .values = {8, 1, 2, 4}},
                     {.name = "metal", .levels = {"Pd", "Ni", "Pt"}},
                     {"held", 7, 7}}};
  const Vector got = peak_in(space, Vector{{3, 0.02, 0.33, 0, 5.5, 1.2, 0}});
  EXPECT_NEAR(got(1), 0.02, 1e-3);
  EXPECT_EQ(got, (Vector{{1, got(1), 0.35, 1, 4, 1, 7}}));
}

TEST(Spaces, TheOptimumUnderConstraintsIsTheProjection) {
  const Vector peak{{0.9, 0.7, 0.1}};
  const std::vector<std::pair<std::vector<std::string>, Vector>> cases{
      {{"a + b + c = 1"}, Vector{{0.6, 0.4, 0}}},
      {{"a+b<=1", "c >= a"}, Vector{{0.4333333, 0.5666667, 0.4333333}}},
      {{"0.2 ≤ 2(a − b)/4 <= 0.3"}, Vector{{1, 0.6, 0.1}}},
      {{"a == b", "-b + a*1 = 0", "3 c >= 0.9"}, Vector{{0.8, 0.8, 0.3}}}};
  for (const auto& [where, expected] : cases)
    EXPECT_LT((peak_in(unit_space(where), peak) - expected).norm(), 1e-3) << where.front();
  const Space named{{{"flow rate", 0, 1}, {"flow rate-2 (l/s)", 0, 1}},
                    {"flow rate-2 (l/s) + flow rate <= 1"}};
  EXPECT_LT((peak_in(named, Vector::Ones(2)) - Vector::Constant(2, 0.5)).norm(), 1e-3);
}

// Random constraints that hold at a known point.
TEST(Spaces, EveryPointThatIsScoredOrSuggestedIsFeasible) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const Matrix normals = (4 * sobol_normal(4, 4, seed)).array().round();
    const Vector inside{{0.3, 0.5, 200, 3}};
    Space space{{{"a", 0, 1},
                 {"b", 0, 1, false, seed % 2 == 0 ? 0.1 : 0},
                 {"c", 1, 1000, true},
                 {"d", 0, 9, false, 0, true}}};
    const Matrix rows = normals * Vector{{1, 1, 0.001, 0.125}}.asDiagonal();
    for (Index j = 0; j < 3; ++j) {
      space.where.push_back(
          fmt::format("{}*a + {}*b + {}*c + {}*d {} {}", rows(j, 0), rows(j, 1), rows(j, 2), rows(j, 3),
                      j == 0 ? "=" : "<=", rows.row(j).dot(inside) + 0.2 * static_cast<double>(j)));
    }
    double worst = 0;
    const auto watched = [&](const MatrixRef& x, bool with_gradient) {
      const Matrix excess = (x.rowwise() - inside.transpose()) * rows.transpose();
      worst = std::max({worst, excess.col(0).cwiseAbs().maxCoeff(), excess.col(1).maxCoeff() - 0.2,
                        excess.col(2).maxCoeff() - 0.4});
      return bowl(Vector{{1, 0, 200, 5}})(x, with_gradient);
    };
    const Matrix x = suggest(watched, space, 3, kQuickSearch, seed).x;
    EXPECT_LT(worst, 1e-10) << seed;
    EXPECT_EQ(x.col(3), x.col(3).array().round().matrix());
  }
}

TEST(Spaces, AConstrainedGridIsSearchedWhole) {
  const Space space = unit_space({"a + b + c = 1", "a < b"}, 0.1);
  const Matrix x = suggest(bowl(Vector{{1, 0, 0}}), space, 30).x;
  EXPECT_EQ(Vector(x.row(0)), (Vector{{0.4, 0.5, 0.1}}));
  EXPECT_FAILS(Exhausted, "only 30", suggest(bowl(Vector::Zero(3)), space, 31));
  // Too fine to be listed.
  EXPECT_EQ(peak_in(unit_space({"a + b + c = 1"}, 0.001), Vector{{0.9, 0.7, 0.1}}), (Vector{{0.6, 0.4, 0}}));
}

TEST(Spaces, CandidatesAreFilteredAndRanked) {
  const Space space{{{"a"}, {"b", 0, 4}}, {"a <= b"}, Matrix{{9, 9}, {3, 1}, {1, 2}, {0, 0}, {1, 2}}};
  EXPECT_EQ(suggest(bowl(Vector{{9, 9}}), space, 2).x, (Matrix{{1, 2}, {0, 0}}));
  EXPECT_FAILS(Exhausted, "only 2", suggest(bowl(Vector{{9, 9}}), space, 3));
}

TEST(Spaces, FaultsAreNamed) {
  const auto tried = [](const Space& space) { return Study(space, {.maximize = {"y"}}); };
  EXPECT_FAILS(InvalidArgument, "meets 'a + b >= 3'", tried(unit_space({"c <= 1", "a + b >= 3"})));
  EXPECT_FAILS(InvalidArgument, "meets 'a >= b + 0.1', 'b >= a' together",
               tried(unit_space({"a >= b + 0.1", "c <= 0.5", "b >= a"})));
  EXPECT_FAILS(InvalidArgument, "steps meets 'a + b = 0.25'",
               tried(unit_space({"c <= 1", "a + b = 0.25"}, 0.1)));
  for (const auto& fault :
       std::vector<std::pair<std::string, std::string>>{{"a * b <= 1", "must be linear"},
                                                        {"a + ab <= 1", "at 'ab <= 1'"},
                                                        {"a + b", "needs <="},
                                                        {"a <=", "at its end"},
                                                        {"(a <= 1", "not closed"},
                                                        {"a / 0 <= 1", "finite"},
                                                        {"a <= 0,5", "expected +"},
                                                        {std::string(500, '(') + "a", "nested"}}) {
    EXPECT_FAILS(InvalidArgument, fault.second, tried(unit_space({fault.first})));
  }
  EXPECT_FAILS(InvalidArgument, "'a' is reversed", tried({{{"a", 1, 0}}}));
  EXPECT_FAILS(InvalidArgument, "above 0", tried({{{"a", 0, 1, true}}}));
  EXPECT_FAILS(InvalidArgument, "no whole number", tried({{{"a", 0.2, 0.8, false, 0, true}}}));
  EXPECT_FAILS(InvalidArgument, "needs a lower and an upper end", tried({{{"a"}}}));
  EXPECT_FAILS(InvalidArgument, "name of its own", tried({{{"a", 0, 1}, {"a", 0, 1}}}));
  EXPECT_FAILS(InvalidArgument, "is a category", tried({{{.name = "m", .levels = {"p", "q"}}}, {"m <= 1"}}));
  EXPECT_FAILS(InvalidArgument, "no candidate meets",
               tried({{{"a"}, {"b"}}, {"a = b"}, Matrix{{0, 1}, {1, 0}}}));
  const auto broken = [](const MatrixRef& x, bool) {
    return AcquisitionGradient{Vector::Constant(x.rows(), NAN), x};
  };
  EXPECT_FAILS(InvalidArgument, "the function's value", suggest(broken, unit_space({})));
}

}  // namespace
}  // namespace krig::test
