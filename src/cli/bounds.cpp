#include "cli/bounds.hpp"

#include <algorithm>
#include <cmath>

#include "cli/arguments.hpp"
#include "krig/errors.hpp"
#include "table/encoding.hpp"
#include "table/text.hpp"

namespace krig::cli {
namespace {

using detail::quote;
using detail::Range;

std::optional<double> read_end(std::string_view text, const Column& column) {
  text = detail::trim(text);
  if (detail::is_date(column)) {
    const auto date = detail::read_date(text, detail::order_of(detail::date_pattern(column)));
    if (!date ||
        detail::has_calendar_date(date->pattern) != detail::has_calendar_date(detail::date_pattern(column)))
      return {};
    const bool is_open = detail::order_of(detail::date_pattern(column)) == detail::DateOrder::unknown;
    const auto other = detail::read_date(text, detail::DateOrder::month_first);
    return is_open && other && other->days != date->days ? std::nullopt : std::optional(date->days);
  }
  return text.find(',') == std::string_view::npos ? detail::read_number(text).point : std::nullopt;
}

Range read_range(const std::string& entry, std::string_view text, const Column& column) {
  if (detail::is_category(column)) {
    const auto level = std::ranges::find(column.levels, text);
    if (level == column.levels.end()) {
      throw InvalidArgument("--bounds " + quote(entry) + ": the categories are " + quote(column.levels));
    }
    const auto code = static_cast<double>(level - column.levels.begin());
    return {code, code};
  }
  // Times have colons of their own, so each is tried.
  for (std::size_t colon = text.find(':'); colon != std::string_view::npos;
       colon = text.find(':', colon + 1)) {
    const auto low = read_end(text.substr(0, colon), column);
    const auto high = read_end(text.substr(colon + 1), column);
    if (low && high) return {*low, *high};
  }
  if (const auto value = read_end(text, column)) return {*value, *value};
  throw UsageError("--bounds " + quote(entry) + ": write NAME=LOW:HIGH with " +
                   (detail::is_date(column) ? "ends such as " + detail::value_text(detail::sample_day, column)
                                            : "finite numbers"));
}

}  // namespace

std::vector<std::optional<Range>> parse_bounds(const std::vector<std::string>& entries,
                                               const detail::TableModel& model) {
  const std::vector<Column>& inputs = model.columns().inputs;
  std::vector<std::optional<Range>> ranges(inputs.size());
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    if (equals == std::string::npos) throw UsageError("--bounds " + quote(entry) + ": write NAME=LOW:HIGH");
    for (const std::size_t k : model.find_inputs({entry.substr(0, equals)})) {
      if (ranges[k]) throw UsageError("--bounds names " + quote(inputs[k].name) + " twice");
      const Range range = read_range(entry, std::string_view(entry).substr(equals + 1), inputs[k]);
      if (!std::isfinite(range.high - range.low))
        throw InvalidArgument("--bounds " + quote(entry) + ": the ends must be finite");
      if (range.low > range.high)
        throw InvalidArgument("--bounds " + quote(entry) + " is reversed: the lower end is above the upper");
      ranges[k] = range;
    }
  }
  return ranges;
}

}  // namespace krig::cli
