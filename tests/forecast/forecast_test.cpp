#include <gmock/gmock.h>

#include <chrono>
#include <numbers>

#include "support/cases.hpp"

namespace krig::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

double day_of(int year, int month, int day) {
  return static_cast<double>(
      std::chrono::sys_days(std::chrono::year(year) / month / day).time_since_epoch().count());
}
Vector steps_to(Index count) { return Vector::LinSpaced(count, 0, static_cast<double>(count - 1)); }
Vector cycle_at(const Vector& t, double period) {
  const Vector phase = 2 * std::numbers::pi / period * t;
  return phase.array().sin() + 0.4 * (2 * phase).array().cos();
}
Vector next_dates(const Vector& days, Index count) {
  return forecast(days, normal(days.size(), 1, 1), count, {.unit = TimeUnit::dates}).times;
}

TEST(Forecast, ContinuesGrowthThatMultiplies) {
  const Vector all = steps_to(108);
  const Vector truth = (4 + 0.015 * all.array() + 0.2 * cycle_at(all, 12).array()).exp();
  const Vector months = all.head(84);
  const auto sales_of = [&](unsigned seed) -> Vector {
    return truth.head(84).array() * (0.02 * normal(84, 1, seed)).array().exp();
  };
  // A forecast follows the latest noise by a few percent, so bias shows only in an average.
  Vector average = Vector::Zero(24);
  for (unsigned seed = 1; seed <= 10; ++seed)
    average += forecast(months, sales_of(seed), 24, {.unit = TimeUnit::months}).mean / 10;
  EXPECT_TRUE(near(average.cwiseQuotient(truth.tail(24)), Vector::Ones(24), 0.03));

  const Vector sales = sales_of(1);
  const krig::Forecast next =
      krig::forecast(months, sales, 24, {.unit = krig::TimeUnit::months, .components = true});
  const krig::Backtest test = krig::backtest(months, sales, 12, {.unit = krig::TimeUnit::months});
  EXPECT_EQ(next.times, all.tail(24));
  EXPECT_TRUE(
      (next.lower.array() < truth.tail(24).array() && truth.tail(24).array() < next.upper.array()).all());
  EXPECT_GT(next.log_weight, 0.9);
  ASSERT_EQ(next.components.size(), 2);
  EXPECT_EQ(next.components[1].name, "yearly");
  EXPECT_TRUE(near(next.components[0].future + next.components[1].future, next.mean, 1e-12));
  EXPECT_TRUE(near(next.components[0].past, (4 + 0.015 * months.array()).exp(), 0.05));

  EXPECT_EQ(test.origins, 3);
  EXPECT_EQ(test.rows, 36);
  EXPECT_NEAR(test.naive_mae, (sales.tail(36) - sales.segment(36, 36)).cwiseAbs().mean(), 1e-9);
  EXPECT_LT(test.mae, test.naive_mae / 3);
}

TEST(Forecast, KeepsAClearSeasonOfTwoOrThreeYears) {
  const Vector truth = 100 + 10 * (std::numbers::pi / 6 * steps_to(48).array()).sin();
  for (const Index n : {24, 36}) {
    for (unsigned seed = 0; seed < 5; ++seed) {
      const Forecast next =
          forecast(steps_to(n), truth.head(n) + normal(n, 1, seed), 12, {.unit = TimeUnit::months});
      EXPECT_LT((next.mean - truth.head(12)).cwiseAbs().mean(), 3) << n;  // A flat line has 6.2
    }
  }
}

TEST(Forecast, WarnsOfDatesThatItCannotContinue) {
  const auto warnings_of = [](int other_day) {
    const Vector days = Vector::NullaryExpr(
        12, [&](Index i) { return day_of(2023, static_cast<int>(i + 1), i % 2 == 0 ? 1 : other_day); });
    return forecast(days, normal(12, 1, 1), 1, {.unit = TimeUnit::dates}).warnings;
  };
  EXPECT_THAT(warnings_of(1), ElementsAre());
  EXPECT_THAT(warnings_of(3), ElementsAre(testing::HasSubstr("follow no rule")));
}

TEST(Forecast, FindsCyclesInPlainNumbersAndNoneInNoise) {
  const Vector t = steps_to(120);
  const Vector noise = 0.3 * normal(120, 1, 1);
  EXPECT_THAT(forecast(t, cycle_at(t, 12) + noise, 1).periods, ElementsAre(12));
  EXPECT_THAT(forecast(t, cycle_at(t, 7) + noise, 1).periods, ElementsAre(7));
  EXPECT_THAT(forecast(5 * t, cycle_at(t, 17.3) + noise, 1).periods, ElementsAre(DoubleNear(86.5, 1)));
  EXPECT_THAT(forecast(t, noise, 1).periods, ElementsAre());
  EXPECT_THAT(forecast(t, cycle_at(t, 12), 1, {.periods = std::vector{5.0}}).periods, ElementsAre(5));
}

TEST(Forecast, IntervalsCoverRandomWalks) {
  std::vector<Series> walks;
  std::vector<double> truths;
  for (unsigned seed = 0; seed < 60; ++seed) {
    Vector y = normal(46, 1, seed);
    for (Index i = 1; i < y.size(); ++i) y(i) += y(i - 1);
    walks.push_back({steps_to(40), y.head(40)});
    truths.push_back(y(45));
  }
  const std::vector<Forecast> all = forecast(walks, 6, {.level = 0.9});
  int covered = 0;
  for (std::size_t k = 0; k < all.size(); ++k)
    covered += all[k].lower(5) < truths[k] && truths[k] < all[k].upper(5) ? 1 : 0;
  EXPECT_THAT(covered, testing::AllOf(testing::Ge(46), testing::Le(59)));  // 54 ± 3.4 deviations
  EXPECT_EQ(all[7].mean, forecast(walks[7].times, walks[7].y, 6, {.level = 0.9}, {.threads = 1}).mean);
}

TEST(Forecast, ALongSeriesHasGapsAndSeveralSeasons) {
  const Vector hours = steps_to(700);
  const Vector truth = cycle_at(hours, 24) + 0.5 * cycle_at(hours, 168);
  Vector y = truth + 0.05 * normal(700, 1, 1);
  y.segment(300, 30).setConstant(NAN);
  const Forecast next = forecast(hours.head(660).reverse().eval(), y.head(660).reverse().eval(), 40,
                                 {.unit = TimeUnit::hours, .components = true});
  EXPECT_THAT(next.periods, ElementsAre(DoubleNear(24, 1e-9), DoubleNear(168, 1e-9)));
  EXPECT_TRUE(near(next.mean, truth.tail(40), 0.06));
  EXPECT_TRUE(near(next.components[1].future, cycle_at(hours, 24).tail(40), 0.06));
}

TEST(Forecast, ContinuesTheCalendar) {
  EXPECT_THAT(
      next_dates(
          Vector{{day_of(2023, 9, 30), day_of(2023, 10, 31), day_of(2023, 11, 30), day_of(2023, 12, 31)}}, 3),
      ElementsAre(day_of(2024, 1, 31), day_of(2024, 2, 29), day_of(2024, 3, 31)));
  EXPECT_THAT(
      next_dates(
          Vector{{day_of(2022, 1, 15), day_of(2022, 4, 15), day_of(2022, 10, 15), day_of(2023, 1, 15)}}, 2),
      ElementsAre(day_of(2023, 4, 15), day_of(2023, 7, 15)));
  EXPECT_THAT(next_dates(Vector{{day_of(2021, 1, 1), day_of(2022, 1, 1), day_of(2023, 1, 1)}}, 2),
              ElementsAre(day_of(2024, 1, 1), day_of(2025, 1, 1)));
  EXPECT_THAT(next_dates(day_of(2024, 1, 20) + 28 * steps_to(4).array(), 1),
              ElementsAre(day_of(2024, 5, 11)));
  // Four weeks of working days, at 9:00 and 10:00, up to Friday 26 January.
  const Vector shifts = Vector::NullaryExpr(60, [](Index i) {
    return day_of(2024, 1, static_cast<int>(1 + 7 * (i / 15) + i % 15 / 3)) +
           static_cast<double>(9 + i % 3) / 24;
  });
  EXPECT_THAT(next_dates(shifts, 1), ElementsAre(DoubleNear(day_of(2024, 1, 29) + 9.0 / 24, 1e-9)));
}

TEST(Forecast, SaysWhatItCannotDo) {
  const Vector t = steps_to(12);
  EXPECT_FAILS(InvalidArgument, "horizon", forecast(t, t, 0));
  EXPECT_FAILS(InvalidArgument, "1 distinct", forecast(0 * t, t, 1));
  EXPECT_FAILS(InvalidArgument, "not finite", forecast(t, t.cwiseInverse(), 1));
  EXPECT_FAILS(InvalidArgument, "level", forecast(t, t, 1, {.level = 95}));
  EXPECT_FAILS(InvalidArgument, "periods", forecast(t, t, 1, {.periods = std::vector{-1.0}}));
  EXPECT_FAILS(InvalidArgument,
               "series short: ", backtest({{t, t, "long"}, {t.head(3), t.head(3), "short"}}, 1));
  const Forecast flat = forecast(t, Vector::Constant(12, 5), 30);
  EXPECT_EQ(flat.upper(29), 5);
  EXPECT_THAT(flat.warnings, ElementsAre(testing::HasSubstr("all equal"), testing::HasSubstr("longer than")));
  const Forecast ended = forecast(t, (10 - t.array()).max(0).matrix(), 3);
  EXPECT_GE(ended.lower.minCoeff(), 0);
  EXPECT_GT(ended.upper.minCoeff(), 0);
}

}  // namespace
}  // namespace krig::test
