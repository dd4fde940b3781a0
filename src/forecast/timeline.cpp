#include "forecast/timeline.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "fit/periodogram.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

constexpr double kSecondsInDay = 86400;
constexpr double kDaysInYear = 365.2425;
constexpr double kDaysInMonth = kDaysInYear / 12;
constexpr double kFarthestDay = 4e6;  // About 11,000 years from 1970

double days_in(TimeUnit unit) {
  constexpr double kDays[] = {0, 1, 1 / kSecondsInDay, 60 / kSecondsInDay, 1.0 / 24,
                              1, 7, kDaysInMonth,      3 * kDaysInMonth,   kDaysInYear};
  return kDays[static_cast<int>(unit)];
}

std::chrono::year_month_day date_of(double day) {
  return std::chrono::sys_days(std::chrono::days(std::lround(std::floor(day))));
}
int month_number(double day) {
  const std::chrono::year_month_day date = date_of(day);
  return 12 * static_cast<int>(date.year()) + static_cast<int>(static_cast<unsigned>(date.month()));
}
long weekday_of(double day) { return (std::lround(std::floor(day)) % 7 + 7) % 7; }
long second_of(double day) { return std::lround((day - std::floor(day)) * kSecondsInDay); }

// The mean of the gaps near the median, which evens out rounding, and months of unequal length.
double usual_gap(const std::vector<double>& times) {
  const double median = spacing_of(Vector::Map(times.data(), std::ssize(times)));
  double sum = 0;
  double count = 0;
  for (std::size_t i = 1; i < times.size(); ++i) {
    const double gap = times[i] - times[i - 1];
    if (std::abs(gap - median) > 0.15 * median) continue;
    sum += gap;
    ++count;
  }
  return count > 0 ? sum / count : median;
}

}  // namespace

Timeline::Timeline(const Vector& times, TimeUnit unit)
    : has_dates_(unit == TimeUnit::dates),
      days_in_unit_(days_in(unit)),
      first_(times(0)),
      last_(times(times.size() - 1)) {
  std::vector<double> distinct(times.begin(), times.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  spacing_ = usual_gap(distinct);
  const bool looks_like_years = first_ >= 1500 && last_ <= 2500 && spacing_ < 0.6;
  if (unit == TimeUnit::unknown && looks_like_years) days_in_unit_ = kDaysInYear;
  if (days_in_unit_ == kDaysInYear && std::abs(12 * spacing_ - 1) < 0.02) spacing_ = 1.0 / 12;
  if (!has_dates_) return;

  if (std::max(-first_, last_) > kFarthestDay)
    throw InvalidArgument("dates must be days since 1970-01-01, within 10,000 years");
  // Dates without a time of day stay so.
  const double rounding =
      std::ranges::all_of(distinct, [](double day) { return second_of(day) == 0; }) || spacing_ > 0.99
          ? 1
          : kSecondsInDay;
  if (spacing_ * rounding > 0.5) spacing_ = std::round(spacing_ * rounding) / rounding;
  find_months(distinct);
  find_closed_times(distinct);
  keeps_its_calendar_ = (positions_of(times).binaryExpr(times, [&](double position, double day) {
                          return std::abs(after(std::lround(position)) - day);
                        })).maxCoeff() < std::min(0.01 * spacing_, 0.1);
}

void Timeline::find_months(const std::vector<double>& days) {
  const double months = std::round(spacing_ / kDaysInMonth);
  if (months < 1 || std::abs(spacing_ - months * kDaysInMonth) > 3) return;
  std::vector<unsigned> days_of_month;
  for (std::size_t i = 0; i < days.size(); ++i) {
    if (i > 0 && month_number(days[i]) == month_number(days[i - 1])) return;
    days_of_month.push_back(static_cast<unsigned>(date_of(days[i]).day()));
  }
  // A first Monday or a last working day wanders by less than a week. Every 28 or 30 days wanders on.
  const auto [earliest, latest] = std::ranges::minmax(days_of_month);
  const bool has_equal_gaps =
      days.size() > 3 && last_ - first_ == spacing_ * static_cast<double>(days.size() - 1);
  if (latest - earliest > 6 || (has_equal_gaps && latest != earliest && latest < 28)) return;
  months_in_step_ = static_cast<int>(months);
  spacing_ = months * kDaysInMonth;
  is_at_month_ends_ =
      std::ranges::all_of(days, [](double day) { return month_number(day + 1) != month_number(day); });
  day_of_month_ = latest >= 28 ? latest : days_of_month.back();
}

void Timeline::find_closed_times(const std::vector<double>& days) {
  // A time that is missing so often is not missing by chance.
  constexpr double kLeastRepeats = 3;
  if (spacing_ > 1 || spacing_ * kSecondsInDay < 1) return;
  std::set<long> weekdays;
  std::set<long> seconds;
  for (const double day : days) {
    weekdays.insert(weekday_of(day));
    seconds.insert(second_of(day));
  }
  const long step = std::lround(spacing_ * kSecondsInDay);
  const auto is_on_grid = [&](long second) { return (second - second_of(last_)) % step == 0; };
  const bool divides_day = std::lround(kSecondsInDay) % step == 0;
  if (divides_day && last_ - first_ >= 7 * kLeastRepeats - 3) open_weekdays_ = weekdays;
  if (divides_day && last_ - first_ >= kLeastRepeats && std::ranges::all_of(seconds, is_on_grid))
    open_seconds_ = seconds;
}

bool Timeline::is_open(double day) const {
  return (open_weekdays_.empty() || open_weekdays_.contains(weekday_of(day))) &&
         (open_seconds_.empty() || open_seconds_.contains(second_of(day)));
}

Vector Timeline::positions_of(const Vector& times) const {
  if (months_in_step_ == 0) return (times.array() - last_) / spacing_;
  return times.unaryExpr([&](double day) {
    return static_cast<double>(month_number(day) - month_number(last_)) / months_in_step_;
  });
}

// The time so many steps from the last.
double Timeline::after(Index steps) const {
  if (months_in_step_ == 0) return last_ + static_cast<double>(steps) * spacing_;
  const std::chrono::year_month_day end = date_of(last_);
  const std::chrono::year_month month =
      end.year() / end.month() + std::chrono::months(steps * months_in_step_);
  const std::chrono::day final_day = (month / std::chrono::last).day();
  const std::chrono::sys_days day =
      month / (is_at_month_ends_ ? final_day : std::min(final_day, std::chrono::day(day_of_month_)));
  return static_cast<double>(day.time_since_epoch().count()) + (last_ - std::floor(last_));
}

Vector Timeline::next_times(Index count) const {
  if (has_dates_ && last_ + static_cast<double>(count) * spacing_ > kFarthestDay)
    throw InvalidArgument("the horizon reaches more than 10,000 years past 1970");
  // Rounded to a microsecond, or to a millionth of a step.
  const double digits = has_dates_ ? 1e6 * kSecondsInDay : std::pow(10, 5 - std::ceil(std::log10(spacing_)));
  Vector times(count);
  for (Index done = 0, step = 1; done < count; ++step) {
    double time = after(step);
    if (const double scaled = time * digits; digits >= 1 && std::abs(scaled) < 0x1p52)
      time = std::round(scaled) / digits;
    if (is_open(time)) times(done++) = time;
  }
  return times;
}

std::vector<Cycle> Timeline::natural_cycles() const {
  constexpr double kLeastCycles = 1.25;
  std::vector<Cycle> cycles;
  for (const auto& [days, name] : {std::pair{1.0, "daily"}, {7.0, "weekly"}, {kDaysInYear, "yearly"}}) {
    const double steps = days / (days_in_unit_ * spacing_);
    if (has_unit() && steps > 1.99 && kLeastCycles * steps * spacing_ <= last_ - first_ + spacing_)
      cycles.push_back({steps, name});
  }
  return cycles;
}

}  // namespace krig::detail
