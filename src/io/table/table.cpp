#include "io/table/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/table/csv_writer.hpp"
#include "io/table/decoding.hpp"
#include "io/table/layout.hpp"
#include "io/table/limits.hpp"
#include "io/table/npy.hpp"
#include "io/table/source.hpp"
#include "io/table/workbook.hpp"
#include "table/encoding.hpp"

namespace krig::detail {
namespace {

// A row whose first cell starts with #, % or //, such as a sample's number or "% fat", reads as a comment.
// In a table with numbers or dates, one that has only words is plainly no row.
bool may_be_data(const Record& comment, const Layout& layout) {
  const auto is_cell = [](std::string_view field) { return is_value(field) || is_missing(field); };
  return comment.fits(layout.width) && (!layout.has_values || std::ranges::any_of(comment.fields, is_cell));
}

// Words on a last line, such as "Site Closed".
bool is_footer(const Record& row, RecordReader rest) {
  Record next;
  return std::ranges::none_of(row.fields, is_value) && !is_missing(row.fields[0]) && !rest.next(next);
}

}  // namespace

Table Table::read(const std::filesystem::path& path, const TableOptions& options) {
  const std::string source = path == "-" ? "standard input" : printable(path.string());
  return parse(read_unpacked(path, source), source, options);
}

Table Table::parse(std::string bytes, std::string source, const TableOptions& options) {
  refuse_other_formats(bytes, source);
  Table table;
  table.source_ = std::move(source);
  table.options_ = options;
  const bool is_workbook = is_zip(bytes);
  if (!is_workbook && !options.sheet.empty())
    throw FileError(table.source_ + " is no workbook, so it has no sheets");
  if (is_npy(bytes)) {
    table.take_array(read_npy(bytes, table.source_));
    return table;
  }
  if (is_workbook) {
    Sheet sheet = read_sheet(bytes, options.sheet, table.source_);
    bytes = std::move(sheet.text);
    table.source_ += " (sheet " + quote(sheet.name) + ")";
    table.options_.encoding = "UTF-8";
  }
  table.text_ = decode_text(std::move(bytes), table.options_.encoding, table.source_, table.warnings_);
  if (table.text_.size() > max_table_bytes) throw too_large(table.source_);
  const std::string_view start = std::string_view(table.text_).substr(0, 4096);
  if (std::ranges::count_if(start, [](char c) { return c > 0 && c < '\t'; }) > 8)
    throw FileError(table.source_ + " is a binary file, not a table");
  table.split(is_workbook ? std::optional('\t') : std::nullopt);
  table.drop_totals();
  return table;
}

void Table::take_array(Matrix numbers) {
  numbers_ = std::move(numbers);
  has_header_ = false;
  for (Index j = 0; j < numbers_.cols(); ++j) names_.push_back(name_by_place(j));
}

void Table::split(std::optional<char> delimiter) {
  const Layout layout = find_layout(text_, source_, options_.has_header, delimiter);
  delimiter_ = layout.delimiter;
  warnings_.insert(warnings_.end(), layout.warnings.begin(), layout.warnings.end());
  has_header_ = layout.header.has_value();
  header_is_comment_ = layout.header && layout.header->is_comment;
  for (std::size_t j = 0; j < layout.width; ++j) {
    const std::string name = layout.header ? unescape_field(layout.header->fields[j]) : "";
    if (j == 0) has_index_ = has_header_ && layout.width > 1 && (name.empty() || name == "Unnamed: 0");
    names_.push_back(name.empty() ? name_by_place(j) : name);
  }

  RecordReader reader(text_, delimiter_, source_);
  std::vector<std::size_t> doubtful_lines;
  std::vector<std::size_t> remarked_lines;
  for (Record record; reader.next(record);) {
    if (record.is_comment && record.line > (layout.header ? layout.header->line : 0) &&
        may_be_data(record, layout)) {
      doubtful_lines.push_back(record.line);
    }
    if (record.line < layout.first_line || record.is_comment) continue;
    // Files joined end to end repeat the header.
    if (layout.header && layout.width > 1 && record.text == layout.header->text) continue;
    if (record.ends_in_remark(columns())) {
      remarked_lines.push_back(record.line);
    } else if (!record.fits(columns())) {
      if (rows() > 0 && is_value(cell(rows() - 1, 0)) && is_footer(record, reader)) {
        warnings_.push_back(
            fmt::format("{}, line {}: left out the row {}", source_, record.line, quote(record.text)));
        break;
      }
      const std::size_t count = record.fields.size() < columns() ? record.fields.size() : record.used_width();
      throw FileError(fmt::format("{}, row {} (line {}): {} has {} field{}, but the table has {} column{}",
                                  source_, rows() + 1, record.line, quote(record.text), count,
                                  count == 1 ? "" : "s", columns(), columns() == 1 ? "" : "s"));
    }
    lines_.push_back(record.line);
    for (std::size_t j = 0; j < columns(); ++j) {
      const std::string_view field = record.fields[j];
      cells_.push_back({static_cast<std::uint32_t>(field.data() - text_.data()),
                        static_cast<std::uint32_t>(field.size())});
    }
  }
  if (!doubtful_lines.empty()) {
    warnings_.push_back(
        fmt::format("{}: left out {} comment line(s) shaped like data, from line {}; quote a first cell that "
                    "starts with #, % or //",
                    source_, doubtful_lines.size(), doubtful_lines.front()));
  }
  if (!remarked_lines.empty()) {
    warnings_.push_back(fmt::format("{}: ignored a remark after the last column on {} line(s), from line {}",
                                    source_, remarked_lines.size(), remarked_lines.front()));
  }
}

void Table::drop_totals() {
  constexpr std::array labels{"total", "totals", "grandtotal", "sum", "average"};
  while (rows() > 1) {
    const std::size_t last = rows() - 1;
    std::size_t j = 0;
    while (j + 1 < columns() && cell(last, j).empty()) ++j;
    std::string key = loose_key(cell(last, j));
    if (key.ends_with(':')) key.pop_back();
    if (std::ranges::find(labels, key) == labels.end()) return;
    for (std::size_t i = 0; i < last; ++i) {
      if (cell(i, j) == cell(last, j)) return;  // It is a category like any other.
    }
    warnings_.push_back(
        fmt::format("{}, line {}: left out the row {}", source_, lines_.back(), quote(cell(last, j))));
    lines_.pop_back();
    cells_.resize(rows() * columns());
    if (warnings_.size() > labels.size()) return;
  }
}

std::string Table::text(std::size_t row, std::size_t column) const {
  return is_array() ? number_text(value(row, column)) : unescape_field(cell(row, column));
}

std::string Table::place(std::size_t row, std::size_t column) const {
  if (is_array()) return fmt::format("{}, row {}, column {}", source_, row + 1, column + 1);
  return fmt::format("{}, row {} (line {}), column {}", source_, row + 1, lines_[row],
                     has_header_ ? quote(names_[column]) : std::to_string(column + 1));
}

Remedies Table::remedies() const {
  return {
      .missing_value = "fill it in, or use --drop-missing",
      .text_input = "pick the input columns with --inputs, or read this one as categories with --categorical",
      .decimal_mark = "give --decimal-mark point or comma",
      .date_order = "give --date-order dmy or mdy",
      .missing_code = "give --missing {} --drop-missing"};
}

}  // namespace krig::detail
