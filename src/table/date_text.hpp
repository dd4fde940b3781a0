#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "krig/export.hpp"

namespace krig::detail {

// How to read 01/02/2024. Dates with the year first, with dots or with a month's name have one reading.
enum class DateOrder { unknown, day_first, month_first };

struct Date {
  double days = 0;  // Since 1970-01-01 00:00, in UTC if a zone is given; for a time alone, since midnight
  std::string pattern{};  // Such as "%d/%m/%Y %H:%M", ending in Z if a zone is given
  int zone_lead = 0;      // That zone's lead on UTC, in seconds
};

// A date, a date and a time, or a time. An unknown order takes whichever reading is valid.
KRIG_API std::optional<Date> read_date(std::string_view text, DateOrder order = DateOrder::unknown);

// 2024-01-31 12:00, by which messages show a pattern.
inline constexpr double sample_day = 19753.5;

// Rounds to the pattern's finest unit, seconds having up to six decimals.
KRIG_API std::string date_text(double days, std::string_view pattern);

KRIG_API DateOrder order_of(std::string_view pattern);
inline bool has_calendar_date(std::string_view pattern) { return !pattern.starts_with("%H"); }
inline bool has_clock_time(std::string_view pattern) { return pattern.find("%H") != std::string_view::npos; }

}  // namespace krig::detail
