#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "krig/matrix.hpp"
#include "table/cells.hpp"

namespace krig::detail {

// The cells of a table file: text, or the numbers of a .npy. docs/tables.md lists what is read. Failures are
// FileError.
class Table final : public Cells {
 public:
  // "-" is standard input. The file may be compressed with gzip.
  static Table read(const std::filesystem::path& path, const TableOptions& options = {});
  // `source` names the bytes in messages.
  static Table parse(std::string bytes, std::string source, const TableOptions& options = {});

  std::size_t rows() const override { return is_array() ? numbers_.rows() : lines_.size(); }
  CellType type(std::size_t /*column*/) const override {
    return is_array() ? CellType::number : CellType::unknown;
  }
  double value(std::size_t row, std::size_t column) const override {
    return is_array() ? numbers_(static_cast<Index>(row), static_cast<Index>(column)) : std::nan("");
  }
  // As it stands in the file, without enclosing quotes.
  std::string_view cell(std::size_t row, std::size_t column) const override {
    if (is_array()) return {};
    const Span& span = cells_[row * columns() + column];
    return std::string_view(text_).substr(span.start, span.size);
  }
  // With escapes undone.
  std::string text(std::size_t row, std::size_t column) const override;
  bool lacks_number(std::size_t row, std::size_t column) const override {
    return is_array() ? std::isnan(value(row, column)) : is_missing(cell(row, column));
  }
  bool lacks_label(std::size_t row, std::size_t column) const override {
    return is_array() ? std::isnan(value(row, column))
                      : is_missing(cell(row, column), /*among_numbers=*/false);
  }
  std::string place(std::size_t row, std::size_t column) const override;
  Remedies remedies() const override;

 private:
  struct Span {
    std::uint32_t start;
    std::uint32_t size;
  };
  Table() = default;
  bool is_array() const { return numbers_.size() > 0; }
  void take_array(Matrix numbers);
  void split(std::optional<char> delimiter);
  void drop_totals();

  Matrix numbers_;
  std::string text_;
  std::vector<Span> cells_;  // By rows
  std::vector<std::uint32_t> lines_;
};

}  // namespace krig::detail
