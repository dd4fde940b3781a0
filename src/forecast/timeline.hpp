#pragma once

#include <set>

#include "krig/forecast.hpp"

namespace krig::detail {

struct Cycle {
  double steps;
  std::string name;
};

// The spacing of a series and its calendar. A model sees times as positions: steps from the last time.
class Timeline {
 public:
  // `times` rise, and at least two differ.
  Timeline(const Vector& times, TimeUnit unit);

  double spacing() const { return spacing_; }
  bool has_unit() const { return days_in_unit_ > 0; }
  // False if the dates of the past stray from the rule that next_times follows.
  bool keeps_its_calendar() const { return keeps_its_calendar_; }
  Vector positions_of(const Vector& times) const;
  Vector next_times(Index count) const;
  // Those of a day, a week and a year that the spacing can show and the series covers, the shortest first.
  std::vector<Cycle> natural_cycles() const;

 private:
  void find_months(const std::vector<double>& days);
  void find_closed_times(const std::vector<double>& days);
  bool is_open(double day) const;
  double after(Index steps) const;

  bool has_dates_;
  double days_in_unit_;  // 0 if the unit is unknown
  double first_;
  double last_;
  double spacing_ = 0;
  int months_in_step_ = 0;  // 0 unless the times are whole months apart
  bool is_at_month_ends_ = false;
  bool keeps_its_calendar_ = true;
  unsigned day_of_month_ = 1;
  // Empty unless the series is never observed at the others, as on working days or in opening hours.
  std::set<long> open_weekdays_;
  std::set<long> open_seconds_;
};

}  // namespace krig::detail
