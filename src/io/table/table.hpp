#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/date_text.hpp"
#include "io/table/number_text.hpp"

namespace krig::detail {

// Answers to what a file may leave open.
struct TableOptions {
  std::optional<bool> has_header{};
  DecimalMark decimal_mark = DecimalMark::unknown;
  DateOrder date_order = DateOrder::unknown;
};

// The cells of a table file, as text. docs/tables.md lists what is read. Failures are FileError.
class Table {
 public:
  // "-" is standard input. The file may be compressed with gzip.
  static Table read(const std::filesystem::path& path, const TableOptions& options = {});
  // `source` names the bytes in messages.
  static Table parse(std::string bytes, std::string source, TableOptions options = {});

  const std::string& source() const { return source_; }
  const TableOptions& options() const { return options_; }
  char delimiter() const { return delimiter_; }
  bool has_header() const { return has_header_; }
  // A comment above the data gave the names, as NumPy writes them; it may be a mere remark.
  bool header_is_comment() const { return header_is_comment_; }
  // A column without a name is called column1, column2, ... by its place.
  const std::vector<std::string>& names() const { return names_; }
  // The first column is the unnamed row index that pandas and R write.
  bool has_index() const { return has_index_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  std::size_t rows() const { return lines_.size(); }
  std::size_t columns() const { return names_.size(); }
  // As it stands in the file, without enclosing quotes.
  std::string_view cell(std::size_t row, std::size_t column) const {
    const Span& span = cells_[row * columns() + column];
    return std::string_view(text_).substr(span.start, span.size);
  }
  // With escapes undone.
  std::string text(std::size_t row, std::size_t column) const;
  // For messages: "train.csv, row 4 (line 5), column 'depth'".
  std::string place(std::size_t row, std::size_t column) const;

 private:
  struct Span {
    std::uint32_t start;
    std::uint32_t size;
  };
  Table() = default;
  void split();
  void drop_totals();

  std::string source_;
  TableOptions options_;
  std::string text_;
  char delimiter_ = ',';
  bool has_header_ = false;
  bool header_is_comment_ = false;
  bool has_index_ = false;
  std::vector<std::string> names_;
  std::vector<Span> cells_;  // By rows
  std::vector<std::uint32_t> lines_;
  std::vector<std::string> warnings_;
};

// The name of column j, from 0, of a table without a header.
inline std::string name_by_place(std::size_t j) { return "column" + std::to_string(j + 1); }

}  // namespace krig::detail
