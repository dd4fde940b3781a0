#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "krig/export.hpp"

namespace krig::detail {

enum class DecimalMark { unknown, point, comma };
// As Columns::decimal_mark and the command have them.
inline std::string name_of(DecimalMark mark) {
  return mark == DecimalMark::unknown ? "" : mark == DecimalMark::point ? "point" : "comma";
}
inline DecimalMark mark_named(std::string_view name) {
  return name == "point" ? DecimalMark::point : name == "comma" ? DecimalMark::comma : DecimalMark::unknown;
}

// What a text is worth with a decimal point and with a decimal comma. "12" has both readings,
// "1.5" and "1,234.5" only the first, and "1,234" two that differ. A reading may be infinite.
struct NumberReadings {
  std::optional<double> point;
  std::optional<double> comma;

  bool is_number() const { return point || comma; }
  bool is_ambiguous() const { return point && comma && *point != *comma; }
  // The mark that this text proves, if any.
  DecimalMark evidence() const {
    if (point.has_value() == comma.has_value()) return DecimalMark::unknown;
    return point ? DecimalMark::point : DecimalMark::comma;
  }
};

KRIG_API NumberReadings read_number(std::string_view text);

// Without the *, # or $ after a number, by which weather stations flag a reading.
KRIG_API std::string_view without_flag(std::string_view text);

// true and false, or yes and no, in any case.
KRIG_API std::optional<bool> read_boolean(std::string_view text);

// Empty, NA, NaN, null or a spreadsheet's error. Among numbers also "None", "?", ".", and runs of - or *.
KRIG_API bool is_missing(std::string_view text, bool among_numbers = true);

// The shortest text that reads back as the same number.
KRIG_API std::string number_text(double number);

}  // namespace krig::detail
