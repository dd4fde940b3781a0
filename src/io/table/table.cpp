#include "io/table/table.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "io/files.hpp"
#include "io/table/csv_writer.hpp"
#include "io/table/layout.hpp"
#include "io/table/limits.hpp"
#include "io/table/npy.hpp"
#include "krig/errors.hpp"
#include "table/encoding.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

FileError too_large(const std::string& source) {
  return FileError(source + " is larger than the limit of 4 GiB of text");
}

void refuse_other_formats(std::string_view bytes, const std::string& source) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> formats{{
      {"PK\3\4", "a zip archive, such as .xlsx or .npz; save the table as CSV or .npy"},
      {"\xD0\xCF\x11\xE0", "an Excel workbook; save the table as CSV"},
      {"PAR1\x15", "a Parquet file; save the table as CSV"},
      {"\x89HDF", "an HDF5 file; save the table as CSV or .npy"},
      {"\xFD\x37zXZ", "compressed with xz; unpack it, or use gzip"},
      {"BZh91AY", "compressed with bzip2; unpack it, or use gzip"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it, or use gzip"},
      {"\x89KRIG", "a krig model, not a table"},
      {"{\"", "JSON; save the table as CSV"},
      {"[{", "JSON; save the table as CSV"},
  }};
  for (const auto& [start, what] : formats) {
    if (bytes.starts_with(start)) throw FileError(fmt::format("{} is {}", source, what));
  }
}

// Stops at the limits, so that an endless stream or a gzip bomb is refused early.
std::string read_unpacked(const std::filesystem::path& path, const std::string& source) {
  const int descriptor = path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw file_error("read", path, errno);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(descriptor, "rb"), gzclose);
  if (!file) throw file_error("read", path, ENOMEM);

  std::string bytes;
  std::string block(1 << 20, '\0');
  std::size_t since_line_break = 0;
  int count = 0;
  while ((count = gzread(file.get(), block.data(), block.size())) > 0) {
    const std::string_view fresh(block.data(), count);
    if (bytes.size() + fresh.size() > max_table_bytes) throw too_large(source);
    bytes += fresh;
    refuse_other_formats(bytes, source);
    since_line_break = fresh.find_first_of("\r\n") == std::string_view::npos ? since_line_break + count : 0;
    if (since_line_break > max_line_bytes && !is_npy(bytes)) {
      throw FileError(
          fmt::format("{} has a line longer than the limit of {} MiB", source, max_line_bytes >> 20));
    }
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw file_error("read", path, errno);
  if (status != Z_OK)
    throw FileError(source + " is a " + (status == Z_BUF_ERROR ? "truncated" : "damaged") + " gzip file");
  return bytes;
}

// A row whose first cell starts with #, such as a sample's number or a colour, reads as a comment.
bool may_be_data(const Record& comment, std::size_t width) {
  return width > 1 && comment.used_width() == width && comment.text.starts_with('#') &&
         !comment.text.starts_with("# ") &&
         std::any_of(comment.fields.begin() + 1, comment.fields.end(),
                     [](std::string_view field) { return read_number(field).is_number(); });
}

}  // namespace

Table Table::read(const std::filesystem::path& path, const TableOptions& options) {
  const std::string source = path == "-" ? "standard input" : printable(path.string());
  return parse(read_unpacked(path, source), source, options);
}

Table Table::parse(std::string bytes, std::string source, TableOptions options) {
  refuse_other_formats(bytes, source);
  Table table;
  if (is_npy(bytes)) {
    table.text_ = npy_as_text(bytes, source);
    options = {.has_header = false, .decimal_mark = DecimalMark::point};
  } else {
    table.text_ = decode_text(std::move(bytes));
  }
  if (table.text_.size() > max_table_bytes) throw too_large(source);
  const std::string_view start = std::string_view(table.text_).substr(0, 4096);
  if (std::ranges::count_if(start, [](char c) { return c > 0 && c < '\t'; }) > 8) {
    throw FileError(source + " is a binary file, not a table");
  }
  table.source_ = std::move(source);
  table.options_ = options;
  table.split();
  table.drop_totals();
  return table;
}

void Table::split() {
  Layout layout = find_layout(text_, source_, options_.has_header);
  delimiter_ = layout.delimiter;
  warnings_ = std::move(layout.warnings);
  has_header_ = layout.header.has_value();
  header_is_comment_ = layout.header && layout.header->is_comment;
  for (std::size_t j = 0; j < layout.width; ++j) {
    const std::string name = layout.header ? unescape_field(layout.header->fields[j]) : "";
    if (j == 0) has_index_ = has_header_ && layout.width > 1 && (name.empty() || name == "Unnamed: 0");
    names_.push_back(name.empty() ? name_by_place(j) : name);
  }

  RecordReader reader(text_, delimiter_, source_);
  std::vector<std::size_t> doubtful_lines;
  for (Record record; reader.next(record);) {
    if (record.is_comment && record.line > (layout.header ? layout.header->line : 0) &&
        may_be_data(record, columns())) {
      doubtful_lines.push_back(record.line);
    }
    if (record.line < layout.first_line || record.is_comment) continue;
    // Files joined end to end repeat the header.
    if (layout.header && layout.width > 1 && record.text == layout.header->text) continue;
    if (record.fields.size() < columns() || record.used_width() > columns()) {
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
                    "starts with #",
                    source_, doubtful_lines.size(), doubtful_lines.front()));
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
  return unescape_field(cell(row, column));
}

std::string Table::place(std::size_t row, std::size_t column) const {
  return fmt::format("{}, row {} (line {}), column {}", source_, row + 1, lines_[row],
                     has_header_ ? quote(names_[column]) : std::to_string(column + 1));
}

Remedies Table::remedies() const {
  return {
      .missing_value = "fill it in, or use --drop-missing",
      .text_input = "pick the input columns with --inputs, or read this one as categories with --categorical",
      .decimal_mark = "give --decimal-mark point or comma",
      .date_order = "give --date-order dmy or mdy"};
}

}  // namespace krig::detail
