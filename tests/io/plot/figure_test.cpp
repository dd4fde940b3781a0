#include "io/plot/figure.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

namespace krig::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> tick_labels(Range range, const Column& column = {}) {
  std::vector<std::string> labels;
  for (const Tick& tick : make_ticks(range, column, 6)) labels.push_back(tick.label);
  return labels;
}

TEST(Ticks, AreRoundNumbersDatesOrCategories) {
  EXPECT_THAT(tick_labels({-0.25, 0.45}), ElementsAre("-0.2", "0.0", "0.2", "0.4"));
  EXPECT_THAT(tick_labels({1958, 2026}), ElementsAre("1960", "1980", "2000", "2020"));
  EXPECT_THAT(tick_labels({-1e-9, 5e-9}), ElementsAre("0", "2e-09", "4e-09"));
  const Column date{"t", "date:%Y-%m-%d"};
  EXPECT_THAT(tick_labels({-4324, 20600}, date), ElementsAre("1960", "1980", "2000", "2020"));
  EXPECT_THAT(tick_labels({19700, 20000}, date),
              ElementsAre("Jan 2024", "Mar 2024", "May 2024", "Jul 2024", "Sep 2024"));
  EXPECT_THAT(tick_labels({19753.4, 19754.3}, date),
              ElementsAre("31 Jan 12:00", "18:00", "01 Feb 00:00", "06:00"));
  EXPECT_THAT(tick_labels({-0.5, 1.5}, {"c", "category", {"a", "b"}}), ElementsAre("a", "b"));
}

TEST(Ticks, AreFewAndDistinctAtAnyScale) {
  std::mt19937_64 random(2);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int i = 0; i < 500; ++i) {
    const double low = uniform(random) * std::pow(10, 30 * uniform(random));
    const Range range{low, low + std::abs(low) * std::pow(10, 6 * uniform(random) - 4)};
    const std::vector<std::string> labels = tick_labels(range);
    ASSERT_TRUE(labels.size() >= 2 && labels.size() <= 6) << range.low << " " << range.high;
    ASSERT_EQ(std::set(labels.begin(), labels.end()).size(), labels.size()) << labels.front();
  }
}

TEST(Figure, EscapesNamesAndWritesOnlyFiniteNumbers) {
  const PlotAxis axis{{"a<b & \"c\"\x01"}, Range{1, 1}.padded(0.1)};
  const std::vector<double> values{1, std::nan(""), HUGE_VAL, 1};
  const std::string svg = to_svg({"</title>",
                                  "",
                                  {{"", axis, axis, Curve{values, values, values, values}, values, values},
                                   {"", axis, axis, Map{2, values}}}});
  EXPECT_THAT(svg, HasSubstr(">a&lt;b &amp; &quot;c&quot; </text>"));
  EXPECT_THAT(svg, HasSubstr("<title>&lt;/title&gt;</title>"));
  EXPECT_THAT(svg, Not(HasSubstr("nan")));
  EXPECT_THAT(svg, Not(HasSubstr("inf")));
}

}  // namespace
}  // namespace krig::detail
