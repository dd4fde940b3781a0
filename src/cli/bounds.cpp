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

Box search_box(const detail::TableModel& model, const Arguments& arguments, Index target,
               std::vector<std::string>& warnings) {
  const std::vector<Column>& inputs = model.columns().inputs;
  const auto ranges = parse_bounds(arguments.bounds, model);
  const Matrix& x = model.posterior().x();
  Matrix ends(2, model.inputs());
  Box box;
  std::vector<std::string> unbounded;
  for (int k = 0; k < model.inputs(); ++k) {
    const detail::Range range = ranges[k].value_or(detail::Range{x.col(k).minCoeff(), x.col(k).maxCoeff()});
    ends.col(k) << range.low, range.high;
    const bool is_day =
        detail::is_date(inputs[k]) && !detail::has_clock_time(detail::date_pattern(inputs[k]));
    if (is_day || detail::is_category(inputs[k])) box.integers.push_back(k);
    if (!ranges[k] && !detail::is_category(inputs[k])) unbounded.push_back(inputs[k].name);
  }
  if (!unbounded.empty())
    warnings.push_back("no --bounds for " + detail::quote(unbounded) +
                       ", so the range of the data is searched");
  for (const std::size_t k : model.find_inputs(arguments.integers)) {
    if (std::ceil(ends(0, k)) > ends(1, k))
      throw InvalidArgument("--integer names " + detail::quote(inputs[k].name) +
                            ", but its range has no whole number");
    box.integers.push_back(static_cast<int>(k));
  }
  ends = model.points(ends, target);
  box.lower = ends.row(0).transpose();
  box.upper = ends.row(1).transpose();
  return box;
}

Range data_range(const detail::TableModel& model, Index input) {
  const Vector values = model.posterior().x().col(input);
  Range range{values.minCoeff(), values.maxCoeff()};
  for (const double start : {-180.0, 0.0}) {
    const Vector wrapped = values.unaryExpr([&](double value) {
      return value_in({start, start + 360}, value, model, input);
    });
    if (wrapped.maxCoeff() - wrapped.minCoeff() < 0.75 * (range.high - range.low))
      range = {wrapped.minCoeff(), wrapped.maxCoeff()};
  }
  return range;
}

double value_in(Range range, double value, const detail::TableModel& model, Index input) {
  return model.is_longitude(input) ? range.at(0.5) + std::remainder(value - range.at(0.5), 360) : value;
}

Matrix grid_points(const detail::TableModel& model, const Arguments& arguments) {
  constexpr double most_points = 1e7;
  const std::vector<Column>& inputs = model.columns().inputs;
  const auto ranges = parse_bounds(arguments.bounds, model);
  std::vector<Vector> axes;
  std::vector<std::string> spanned;
  double points = 1;
  for (Index k = 0; k < model.inputs(); ++k) {
    const Range range = ranges[k].value_or(data_range(model, k));
    Index count = detail::is_category(inputs[k]) ? std::lround(range.high - range.low) + 1 : 1;
    if (!detail::is_category(inputs[k]) && range.low < range.high) {
      count = arguments.grid[std::min(spanned.size(), arguments.grid.size() - 1)];
      spanned.push_back(inputs[k].name);
    }
    points *= static_cast<double>(count);
    if (points > most_points)
      throw UsageError(
          "--grid would have over 10 million points; ask for fewer, or hold inputs with --bounds NAME=VALUE");
    Vector& axis = axes.emplace_back(Vector::LinSpaced(count, range.low, range.high));
    // A date is predicted as it is written.
    for (double& value : axis)
      value = detail::is_date(inputs[k])
                  ? read_end(detail::value_text(value, inputs[k]), inputs[k]).value_or(value)
                  : value;
  }
  if (arguments.grid.size() > 1 && arguments.grid.size() != spanned.size())
    throw UsageError("--grid needs one number, or one for each of " + quote(spanned));
  Matrix x(static_cast<Index>(points), model.inputs());
  for (Index k = 0, stride = 1; k < x.cols(); stride *= axes[k++].size())
    x.col(k) = Vector::NullaryExpr(x.rows(), [&](Index i) { return axes[k](i / stride % axes[k].size()); });
  return x;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.emplace_back(detail::trim(text.substr(0, end)));
  }
  return parts;
}

std::vector<Variable> parse_variables(const std::vector<std::string>& entries) {
  std::vector<Variable> variables;
  for (const std::string& entry : entries) {
    const auto refuse = [&](bool is_wrong, const std::string& why) {
      if (is_wrong) throw UsageError("--bounds " + quote(entry) + ": " + why);
    };
    const std::size_t equals = entry.rfind('=');
    refuse(equals == std::string::npos || equals + 1 == entry.size(), "write NAME=LOW:HIGH, or NAME=A,B,...");
    Variable& variable = variables.emplace_back(
        Variable{.name = detail::normalised(detail::trim(std::string_view(entry).substr(0, equals)))});
    const std::string text = detail::normalised(entry.substr(equals + 1));
    std::vector<std::string> parts = split(text, ':');
    const auto number = [](const std::string& part) { return read_end(part, {}); };
    if (parts.size() > 1 && text.find(',') == std::string::npos) {
      variable.log = std::erase(parts, "log") > 0;
      refuse(
          parts.size() < 2 || parts.size() > 3 ||
              !std::ranges::all_of(parts, [&](const std::string& part) { return number(part).has_value(); }),
          "write LOW:HIGH in numbers, and then perhaps :STEP or :log");
      variable.lower = number(parts[0]).value_or(0);
      variable.upper = number(parts[1]).value_or(0);
      variable.step = parts.size() > 2 ? number(parts[2]).value_or(0) : 0;
      continue;
    }
    refuse(parts.size() == 2 && text.find_first_not_of("0123456789,:-") == std::string::npos,
           "write a range with decimal points");
    parts = split(text, ',');
    refuse(std::ranges::count(parts, "") > 0, "a choice is empty");
    for (const std::string& part : parts) {
      if (const std::optional<double> value = number(part)) variable.values.push_back(*value);
    }
    if (variable.values.size() == parts.size()) continue;
    refuse(parts.size() == 1 && text.find_first_not_of("0123456789.-+eE ") == std::string::npos &&
               text.find_first_of("0123456789") != std::string::npos,
           "write a range as LOW:HIGH");
    variable.values.clear();
    variable.levels = std::move(parts);
  }
  return variables;
}

}  // namespace krig::cli
