#include "io/table/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <map>
#include <set>
#include <span>

#include "io/table/limits.hpp"
#include "krig/errors.hpp"
#include "table/date_text.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

std::size_t count_values(const Record& record) { return std::ranges::count_if(record.fields, is_value); }

// The start of a text, split by one delimiter.
struct Sample {
  char delimiter = no_delimiter;
  std::vector<Record> rows{};
  std::vector<Record> top_comments{};  // The last two above the first row
  std::size_t field_count = 0;         // The most common, among rows with values if there are any
  double score = 0;                    // The share of rows of that width, plus the share of values in them
  std::exception_ptr problem{};        // What ended the sample early
};

Sample take_sample(std::string_view text, char delimiter, const std::string& source) {
  constexpr std::size_t most_rows = 400;
  constexpr std::size_t most_fields = 400'000;
  Sample sample{delimiter};
  RecordReader reader(text, delimiter, source);
  std::size_t fields = 0;
  try {
    for (Record record; sample.rows.size() < most_rows && fields < most_fields && reader.next(record);) {
      if (!record.is_comment) {
        fields += record.fields.size();
        sample.rows.push_back(record);
      } else if (sample.rows.empty()) {
        if (sample.top_comments.size() == 2) sample.top_comments.erase(sample.top_comments.begin());
        sample.top_comments.push_back(record);
      }
    }
  } catch (const PastLimit&) {
    throw;
  } catch (const FileError&) {
    sample.problem = std::current_exception();
  }

  struct Tally {
    std::size_t rows_with_values = 0, rows = 0, last_line = 0, values = 0;
    auto operator<=>(const Tally&) const = default;
  };
  std::map<std::size_t, Tally> by_width;
  for (const Record& row : sample.rows) {
    Tally& tally = by_width[row.fields.size()];
    const std::size_t values = count_values(row);
    tally = {tally.rows_with_values + (values > 0), tally.rows + 1, row.line, tally.values + values};
  }
  if (by_width.empty()) return sample;
  const auto& [width, tally] =
      *std::ranges::max_element(by_width, {}, [](const auto& entry) { return entry.second; });
  sample.field_count = width;
  sample.score = static_cast<double>(tally.rows) / static_cast<double>(sample.rows.size()) +
                 static_cast<double>(tally.values) /
                     static_cast<double>(width * std::max<std::size_t>(tally.rows_with_values, 1));
  return sample;
}

// Whether the delimiter cuts through the values of one column: 1,5 under a single name, or a date and its
// time.
bool cuts_single_values(const Sample& sample) {
  const auto first = std::ranges::find_if(sample.rows, count_values);
  const auto data = std::span(first, sample.rows.end());
  if (data.empty()) return false;
  if (std::ranges::all_of(data, [](const Record& row) { return read_date(trim(row.text)).has_value(); }))
    return true;
  return first != sample.rows.begin() && (first - 1)->fields.size() == 1 && !first->follows_empty_row &&
         std::ranges::all_of(
             data, [](const Record& row) { return is_value(trim(row.text)) || is_missing(trim(row.text)); });
}

Sample best_sample(std::string_view text, const std::string& source) {
  Sample best;
  for (const char delimiter : {'\t', ';', '|', ',', any_blanks}) {
    if (delimiter == any_blanks && best.score > 1.9) break;
    Sample sample = take_sample(text, delimiter, source);
    // Without values to go by, blanks are part of a name or a category.
    if (delimiter == any_blanks && std::ranges::none_of(sample.rows, count_values)) continue;
    if (sample.field_count > 1 && sample.score > best.score && !cuts_single_values(sample))
      best = std::move(sample);
  }
  return best.rows.empty() ? take_sample(text, no_delimiter, source) : best;
}

// Remarks on most rows would count as a column, so they are cut off at the width of the names, which stand
// just above the data or above its units.
void cut_off_remarks(Sample& sample) {
  const std::span<Record> rows = sample.rows;
  std::size_t end = rows.size();
  while (end > 0 && count_values(rows[end - 1]) == 0) --end;
  std::size_t first = end;
  while (first > 0 && count_values(rows[first - 1]) > 0) --first;
  if (first == 0 || rows[first].follows_empty_row) return;

  const std::span<Record> data = rows.subspan(first, end - first);
  std::size_t width = 0;
  for (const Record& names : rows.first(first).last(std::min<std::size_t>(first, 2))) {
    const std::size_t size = names.fields.size();
    const auto has_remark = [&](const Record& row) { return row.ends_in_remark(size); };
    const auto is_row = [&](const Record& row) { return row.fits(size) || has_remark(row); };
    const auto differs = [&](const Record& row) { return row.fields[size] != data[0].fields[size]; };
    // Words that differ and that no row lacks are a column without a name.
    const bool is_column = std::ranges::all_of(data, has_remark) && std::ranges::any_of(data, differs);
    if (std::ranges::all_of(data, is_row) && !is_column) width = std::max(width, size);
  }
  if (width == 0) return;
  for (Record& row : data) row.fields.resize(width);
  sample.field_count = width;
}

// Tells the kinds of row apart by the columns that hold numbers or dates.
class RowJudge {
 public:
  explicit RowJudge(const Sample& sample) {
    std::vector<std::size_t> values(sample.field_count);
    std::vector<std::size_t> texts(sample.field_count);
    for (const Record& row : sample.rows) {
      if (row.fields.size() != sample.field_count) continue;
      width_ = std::max(width_, row.used_width());
      if (count_values(row) == 0) continue;
      for (std::size_t j = 0; j < row.fields.size(); ++j) {
        if (!is_missing(row.fields[j])) ++(is_value(row.fields[j]) ? values : texts)[j];
      }
    }
    for (std::size_t j = 0; j < width_; ++j) {
      if (values[j] > 0 && values[j] >= texts[j]) value_columns_.push_back(j);
    }
  }

  std::size_t width() const { return width_; }
  bool has_values() const { return !value_columns_.empty(); }
  bool fits(const Record& row) const { return row.fits(width_); }

  // Whether it fits, and has text where numbers or dates belong.
  bool has_words(const Record& row) const {
    return fits(row) && any(row, [](auto field) { return !is_value(field) && !is_missing(field); });
  }
  bool is_data(const Record& row) const { return fits(row) && any(row, is_value) && !has_words(row); }

  // An index column in front has no name. "Operator:" starts a line of export details.
  bool is_header(const Record& row) const {
    return fits(row) && !any(row, is_value) && !(width_ == 2 && row.fields[0].ends_with(':')) &&
           std::ranges::none_of(value_columns_,
                                [&](std::size_t j) { return j > 0 && row.fields[j].empty(); }) &&
           !std::ranges::all_of(row.fields, [](auto field) { return is_missing(field); });
  }

 private:
  template <class F>
  bool any(const Record& row, F test) const {
    return std::ranges::any_of(value_columns_, [&](std::size_t j) { return test(row.fields[j]); });
  }
  std::size_t width_ = 0;
  std::vector<std::size_t> value_columns_;
};

bool is_units_row(const Record& row, const RowJudge& judge) {
  static const std::set<std::string, std::less<>> units{
      "-",   "%",    "°c",    "°f", "k",   "degc",  "deg",   "rad",  "s",     "ms",  "sec", "min",
      "h",   "days", "years", "hz", "khz", "m",     "mm",    "cm",   "km",    "µm",  "nm",  "ft",
      "g",   "mg",   "kg",    "l",  "ml",  "mol",   "n",     "kn",   "pa",    "hpa", "kpa", "mpa",
      "bar", "psi",  "v",     "mv", "ma",  "w",     "kw",    "kwh",  "db",    "ppm", "ppb", "rpm",
      "utc", "usd",  "eur",   "$",  "€",   "units", "hours", "degf", "knots", "mph", "mbar"};
  const auto is_unit = [](std::string_view field) {
    return field.starts_with('(') || field.starts_with('[') || field.find('/') != std::string_view::npos ||
           units.contains(loose_key(field));
  };
  const auto filled = std::ranges::count_if(row.fields, [](auto field) { return !is_missing(field); });
  const auto known =
      std::ranges::count_if(row.fields, [&](auto field) { return !is_missing(field) && is_unit(field); });
  const auto is_dash = [](std::string_view field) {
    return field.find_first_not_of('-') == std::string_view::npos;
  };
  const bool has_dash_and_word = std::ranges::count(row.fields, "-") > 0 && judge.has_words(row);
  return std::ranges::all_of(row.fields, is_dash) ||
         (count_values(row) == 0 && (2 * known > filled || has_dash_and_word));
}

bool repeats_a_name(const Record& row) {
  std::set<std::string_view> names;
  return std::ranges::any_of(row.fields,
                             [&](auto name) { return !name.empty() && !names.insert(name).second; });
}

// The header among the rows above the data, and the first row after it and its units.
std::pair<const Record*, std::size_t> pick_header(std::span<const Record> above, const RowJudge& judge,
                                                  const std::string& source) {
  std::size_t end = above.size();
  while (end > 0 && !judge.is_header(above[end - 1])) --end;
  if (end == 0) return {nullptr, 0};
  const Record& last = above[end - 1];
  if (end < above.size() && is_units_row(above[end], judge)) return {&last, end + 1};
  if (end == 1 || last.follows_empty_row || !judge.is_header(above[end - 2])) return {&last, end};

  const Record& previous = above[end - 2];
  if (is_units_row(last, judge) && !repeats_a_name(previous)) return {&previous, end};
  if (repeats_a_name(previous) && !repeats_a_name(last)) return {&last, end};  // Names of groups
  throw FileError(
      fmt::format("{}: lines {} and {} both look like column names, as {} is not a number; start the "
                  "one that is not with #",
                  source, previous.line, last.line, quote(last.fields[judge.width() - 1])));
}

// Between blanks, "time (s)" is one name.
void join_units_to_names(Record& row) {
  const auto is_unit = [](std::string_view field) {
    return field.starts_with('(') || field.starts_with('[');
  };
  std::vector<std::string_view> names;
  for (const std::string_view field : row.fields) {
    if (is_unit(field) && !names.empty() && !names.back().empty() && !is_unit(names.back())) {
      names.back() = {names.back().begin(), field.end()};
    } else {
      names.push_back(field);
    }
  }
  row.fields = std::move(names);
}

// numpy.savetxt writes its header as it was typed, whatever parts the numbers. This splits such a line so
// that it passes the test, by the data's delimiter if that leaves no "x," or "x;".
template <class F>
std::optional<Record> split_to_pass(const Record& row, F test, const std::string& source) {
  const auto ends_in_mark = [](std::string_view name) { return name.ends_with(',') || name.ends_with(';'); };
  const auto is_name = [&](std::string_view name) {
    return name.find('\t') == std::string_view::npos && !ends_in_mark(name) &&
           (row.is_comment || std::ranges::count(name, ' ') < 2);
  };
  const bool passes = test(row);
  if (passes && !std::all_of(row.fields.begin(), row.fields.end() - 1, ends_in_mark)) return row;
  for (const char delimiter : {'\t', ',', ';', any_blanks}) {
    Record names;
    if (!RecordReader(row.text, delimiter, source).next(names)) continue;
    if (delimiter == any_blanks) join_units_to_names(names);
    names.line = row.line;
    if (names.fields.size() > 1 && test(names) && std::ranges::all_of(names.fields, is_name)) return names;
  }
  return passes ? std::optional(row) : std::nullopt;
}

std::optional<Record> names_in(const Record& row, const RowJudge& judge, const std::string& source) {
  return split_to_pass(
      row, [&](const Record& split) { return judge.is_header(split); }, source);
}

// Those of the last comment above the data, or of the one before if the last has the units.
std::optional<Record> names_in_comments(const Sample& sample, const RowJudge& judge,
                                        const std::string& source) {
  if (sample.top_comments.empty()) return {};
  const Record& last = sample.top_comments.back();
  if (sample.rows[0].follows_empty_row && !judge.is_header(last)) return {};
  const auto has_units = [&](const Record& split) { return judge.fits(split) && is_units_row(split, judge); };
  std::optional<Record> names;
  if (split_to_pass(last, has_units, source)) names = names_in(sample.top_comments.front(), judge, source);
  if (!names) return names_in(last, judge, source);
  names->line = last.line;
  return names;
}

// What pandas writes for a frame without names.
bool counts_from_zero(const Record& row, std::size_t width) {
  for (std::size_t j = 0; j < width; ++j) {
    if (row.fields[j] != std::to_string(j)) return false;
  }
  return width > 2;
}

}  // namespace

Layout find_layout(std::string_view text, const std::string& source, std::optional<bool> has_header,
                   std::optional<char> delimiter) {
  if (!delimiter && has_header != false) {
    if (std::optional<Layout> layout = geoeas_layout(text, source)) return std::move(*layout);
  }
  // Excel's own way to name the delimiter.
  const bool names_delimiter =
      text.starts_with("sep=") && text.size() > 5 && (text[5] == '\r' || text[5] == '\n');
  if (names_delimiter) delimiter = text[4];
  Sample sample = delimiter ? take_sample(text, *delimiter, source) : best_sample(text, source);
  if (sample.problem) std::rethrow_exception(sample.problem);
  if (names_delimiter && !sample.rows.empty()) sample.rows.erase(sample.rows.begin());
  if (sample.rows.empty()) throw FileError(source + " is empty: it has no rows");
  if (sample.delimiter == any_blanks && has_header != false) cut_off_remarks(sample);

  const RowJudge judge(sample);
  const std::span<const Record> rows = sample.rows;
  Layout layout{sample.delimiter, std::max<std::size_t>(judge.width(), 1)};
  layout.has_values = judge.has_values();
  const auto first_that = [&](auto test) -> std::size_t {
    return std::ranges::find_if(rows, test) - rows.begin();
  };
  const std::size_t data = first_that([&](const Record& row) { return judge.is_data(row); });

  if (data == 1 && data < rows.size() && has_header != false &&
      (sample.delimiter == any_blanks || sample.delimiter == '\t') && !rows[data].follows_empty_row) {
    layout.header = names_in(rows[0], judge, source);
    layout.first_line = rows[data].line;
    if (layout.header) return layout;
  }

  const Record* header = nullptr;
  std::size_t first = 0;
  if (has_header != false && judge.has_values())
    std::tie(header, first) = pick_header(rows.first(data), judge, source);
  if (!header && has_header.value_or(!judge.has_values())) {
    first = first_that([&](const Record& row) { return row.used_width() == layout.width; });
    if (first < rows.size()) header = &rows[first++];
  }
  if (!header) {
    // Rows set off by an empty one are a title. Whatever touches the data must be data.
    first = std::min(data, rows.size() - 1);
    while (first > 0 && !rows[first].follows_empty_row) --first;
    if (has_header != false) layout.header = names_in_comments(sample, judge, source);
    if (!layout.header && !has_header && judge.fits(rows[first]) &&
        counts_from_zero(rows[first], layout.width)) {
      layout.warnings.push_back(
          fmt::format("{}, line {}: 0, 1, 2, ... is read as data; use --header if these are names", source,
                      rows[first].line));
    }
  }
  if (header) layout.header = *header;
  layout.first_line = first < rows.size() ? rows[first].line : rows.back().line + 1;
  return layout;
}

}  // namespace krig::detail
