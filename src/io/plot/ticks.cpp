#include "io/plot/ticks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "table/encoding.hpp"

namespace krig::detail {
namespace {

// The least round step that is at least `rough`.
double round_step(double rough) {
  const double power = std::pow(10.0, std::floor(std::log10(rough)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= rough) return factor * power;
  }
  return 10 * power;
}

template <class F>
std::vector<Tick> multiples(Range range, double step, F label) {
  std::vector<Tick> ticks;
  const double first = std::ceil(range.low / step);
  for (int i = 0; i < 100 && (first + i) * step <= range.high; ++i) {
    const double value = (first + i) * step + 0.0;  // Never -0
    ticks.push_back({value, label(value)});
  }
  return ticks;
}

std::vector<Tick> number_ticks(Range range, double rough) {
  const double step = round_step(rough);
  const int last_digit = static_cast<int>(std::floor(std::log10(step) + 1e-9));
  const int first_digit = static_cast<int>(std::floor(std::log10(std::max(-range.low, range.high))));
  const bool is_plain = last_digit >= -5 ? last_digit < 6 : first_digit > -3;
  return multiples(range, step, [&](double value) -> std::string {
    if (is_plain) return fmt::format("{:.{}f}", value, std::max(-last_digit, 0));
    return value == 0 ? "0" : fmt::format("{:.{}e}", value, std::max(first_digit - last_digit, 0));
  });
}

std::vector<Tick> month_ticks(Range range, int months) {
  using namespace std::chrono;
  const year_month_day start{sys_days(days(static_cast<int>(std::floor(range.low))))};
  const int years = std::max(months / 12, 1);
  std::vector<Tick> ticks;
  for (year_month month = year((static_cast<int>(start.year()) / years - 1) * years) / January;;
       month += std::chrono::months(months)) {
    const auto value = static_cast<double>(sys_days(month / 1).time_since_epoch().count());
    if (value > range.high) return ticks;
    if (value >= range.low) ticks.push_back({value, date_text(value, months >= 12 ? "%Y" : "%b %Y")});
  }
}

std::vector<Tick> date_ticks(Range range, double rough, bool has_calendar) {
  constexpr double second = 1.0 / 86400;
  for (const double seconds : {1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200}) {
    if (seconds * second < rough) continue;
    const std::string clock = seconds < 60 ? "%H:%M:%S" : "%H:%M";
    const double step = rough < second / 5 ? round_step(rough / second) * second : seconds * second;
    std::vector<Tick> ticks = multiples(range, step, [&](double value) {
      return date_text(value, has_calendar ? "%d " + clock : clock).substr(has_calendar ? 3 : 0);
    });
    for (std::size_t i = 0; i < ticks.size() && has_calendar; ++i) {
      if (i == 0 || ticks[i].label == "00:00") ticks[i].label = date_text(ticks[i].value, "%d %b " + clock);
    }
    return ticks;
  }
  if (!has_calendar)
    return multiples(range, round_step(std::max(rough, 1.0)),
                     [](double value) { return date_text(value, "%H:%M"); });
  for (const double days : {1, 2, 7, 14}) {
    if (days >= rough)
      return multiples(range, days, [](double value) { return date_text(value, "%Y-%m-%d"); });
  }
  for (const int months : {1, 2, 3, 6, 12}) {
    if (months * 30.5 >= rough) return month_ticks(range, months);
  }
  return month_ticks(range, 12 * static_cast<int>(round_step(rough / 365.25)));
}

}  // namespace

Range Range::padded(double share) const {
  const double size = std::max(std::abs(low), std::abs(high));
  if (high - low > 1e-13 * size) return {low - share * (high - low), high + share * (high - low)};
  const double half = size == 0 ? 1 : size / 100;
  return {low - half, high + half};
}

std::vector<Tick> make_ticks(Range range, const Column& column, int most) {
  const double rough = (range.high - range.low) / std::max(most - 1, 1) * (1 - 1e-9);
  if (!std::isnormal(rough)) return {};
  if (is_category(column)) {
    const double count = static_cast<double>(column.levels.size());
    return multiples({std::max(range.low, 0.0), std::min(range.high, count - 1)}, std::ceil(count / most),
                     [&](double value) { return value_text(value, column); });
  }
  if (is_date(column) && std::max(-range.low, range.high) < 3e6) {
    return date_ticks(range, rough, has_calendar_date(date_pattern(column)));
  }
  return number_ticks(range, rough);
}

}  // namespace krig::detail
