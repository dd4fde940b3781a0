#pragma once

// The table layer has the rules by which tables become a model's numbers, for the command and for Python.
// libkrig exports it for those two alone; it is no public interface.

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "krig/errors.hpp"
#include "table/date_text.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {

// Answers to what a file may leave open.
struct TableOptions {
  std::optional<bool> has_header{};
  DecimalMark decimal_mark = DecimalMark::unknown;
  DateOrder date_order = DateOrder::unknown;
  std::string encoding{};
  std::string sheet{};
};

// What a table itself says of a column. A file says nothing.
enum class CellType {
  unknown,
  // As text:
  text,
  category,
  spelled_number,  // True and False, or whole numbers that a double would round
  // As values, times being in days:
  number,
  duration,
  date,
  zoned_date,
};
inline bool has_values(CellType type) { return type >= CellType::number; }
inline bool holds_dates(CellType type) { return type == CellType::date || type == CellType::zoned_date; }

// How a message ends, in the terms of the front end that shows it.
struct Remedies {
  std::string missing_value;
  std::string text_input;
  std::string decimal_mark;
  std::string date_order;
  std::string missing_code;  // With {} for the code
};

// A table as its front end has it: a file's text, or a data frame's typed columns.
class KRIG_API Cells {
 public:
  virtual ~Cells() = default;

  // What messages call it.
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
  std::size_t columns() const { return names_.size(); }

  virtual std::size_t rows() const = 0;
  virtual CellType type(std::size_t /*column*/) const { return CellType::unknown; }
  // Only where the type has_values. NaN is missing.
  virtual double value(std::size_t /*row*/, std::size_t /*column*/) const { return std::nan(""); }
  // As it is stored, for reading numbers and dates. Empty where the type has_values.
  virtual std::string_view cell(std::size_t row, std::size_t column) const = 0;
  // As a label.
  virtual std::string text(std::size_t row, std::size_t column) const = 0;
  virtual bool lacks_number(std::size_t row, std::size_t column) const = 0;
  // Fewer words mean this: "None" may be a category.
  virtual bool lacks_label(std::size_t row, std::size_t column) const = 0;

  // For messages, such as "train.csv, row 4 (line 5), column 'depth'".
  virtual std::string place(std::size_t row, std::size_t column) const = 0;
  virtual Remedies remedies() const = 0;
  // "PLACE: 'CELL' WHAT".
  InvalidArgument problem(std::size_t row, std::size_t column, const std::string& what) const {
    return InvalidArgument(place(row, column) + ": " + quote(text(row, column)) + " " + what);
  }

 protected:
  Cells() = default;
  Cells(const Cells&) = default;
  Cells(Cells&&) = default;

  std::string source_;
  TableOptions options_;
  char delimiter_ = ',';
  bool has_header_ = true;
  bool header_is_comment_ = false;
  bool has_index_ = false;
  std::vector<std::string> names_;
  std::vector<std::string> warnings_;
};

}  // namespace krig::detail
