#pragma once

// Numbers such as -9999 that stand for a missing value.

#include <functional>

#include "table/cells.hpp"

namespace krig::detail {

// A table in which cells that equal a code, as text or as a number, are missing. The table must outlive it.
class WithMissingCodes final : public Cells {
 public:
  WithMissingCodes(const Cells& table, const std::vector<std::string>& codes);

  std::size_t rows() const override { return table_.rows(); }
  CellType type(std::size_t column) const override { return table_.type(column); }
  double value(std::size_t row, std::size_t column) const override {
    return is_code(row, column) ? std::nan("") : table_.value(row, column);
  }
  std::string_view cell(std::size_t row, std::size_t column) const override {
    return table_.cell(row, column);
  }
  std::string text(std::size_t row, std::size_t column) const override { return table_.text(row, column); }
  bool lacks_number(std::size_t row, std::size_t column) const override {
    return table_.lacks_number(row, column) || is_code(row, column);
  }
  bool lacks_label(std::size_t row, std::size_t column) const override {
    return table_.lacks_label(row, column) || is_code(row, column);
  }
  std::string place(std::size_t row, std::size_t column) const override { return table_.place(row, column); }
  Remedies remedies() const override { return table_.remedies(); }

 private:
  bool is_code(std::size_t row, std::size_t column) const;

  const Cells& table_;
  std::vector<std::string> texts_;
  std::vector<double> numbers_;
};

// Warns of each value of column j, read from these rows, that looks like a code and lies far from the rest.
// `known` gives the values that a model already has there, and is called only if they are needed.
void warn_of_likely_codes(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                          const std::vector<double>& values,
                          const std::function<std::vector<double>()>& known,
                          std::vector<std::string>& warnings);

}  // namespace krig::detail
