#include "io/table/workbook.hpp"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <map>
#include <memory>
#include <pugixml.hpp>
#include <utility>
#include <vector>

#include "io/table/limits.hpp"
#include "io/table/source.hpp"
#include "table/column_names.hpp"
#include "table/date_text.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

// Some writers put a prefix on every name.
std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

std::vector<pugi::xml_node> children(const pugi::xml_node& parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node& node : parent) {
    if (local_name(node.name()) == name) found.push_back(node);
  }
  return found;
}

pugi::xml_node child(const pugi::xml_node& parent, std::string_view name) {
  return parent.find_child([&](const pugi::xml_node& node) { return local_name(node.name()) == name; });
}

// Of a string that may be in several styles.
std::string string_item(const pugi::xml_node& item) {
  std::string text = child(item, "t").child_value();
  for (const pugi::xml_node& run : children(item, "r")) text += child(run, "t").child_value();
  return text;
}

class Package {
 public:
  Package(std::string_view bytes, const std::string& source) : source_(source) {
    zip_source_t* buffer = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    archive_.reset(zip_open_from_source(buffer, ZIP_RDONLY, nullptr));
    if (archive_) return;
    zip_source_free(buffer);
    throw damaged();
  }

  FileError damaged() const { return FileError(source_ + " is a damaged or truncated .xlsx workbook"); }

  // Empty if there is no such part.
  pugi::xml_document part(const std::string& name) const {
    pugi::xml_document document;
    zip_stat_t entry{};
    if (zip_stat(archive_.get(), name.c_str(), ZIP_FL_NOCASE, &entry) != 0) return document;
    if (entry.size > max_workbook_part_bytes) {
      throw FileError(fmt::format("{} has a sheet larger than the limit of {} MiB of XML; save it as CSV",
                                  source_, max_workbook_part_bytes >> 20));
    }
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
    // Reading past the end checks the CRC.
    std::string xml(entry.size + 1, '\0');
    if (!file || zip_fread(file.get(), xml.data(), xml.size()) != static_cast<zip_int64_t>(entry.size) ||
        !document.load_buffer(xml.data(), entry.size, pugi::parse_default | pugi::parse_ws_pcdata_single)) {
      throw damaged();
    }
    return document;
  }

 private:
  const std::string& source_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
};

// A workbook stores dates and times as days, and only a cell's format tells them from numbers.
enum class Shown { number, date, time };

Shown shown_by_code(std::string_view code) {
  std::string letters;  // Outside quotes, brackets and escapes, but for elapsed hours
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code.substr(i).starts_with("[h")) letters += 'h';
    if (code[i] == '"' || code[i] == '[') {
      i = std::min(code.find(code[i] == '"' ? '"' : ']', i + 1), code.size());
    } else if (code[i] == '\\' || code[i] == '_' || code[i] == '*') {
      ++i;
    } else {
      letters += code[i];
    }
  }
  if (letters.find_first_of("ydYD") != std::string::npos) return Shown::date;
  return letters.find_first_of("hsHS") != std::string::npos ? Shown::time : Shown::number;
}

// The formats that the standard numbers, East Asian ones included.
Shown shown_by_number(int id) {
  const auto within = [id](int first, int last) { return id >= first && id <= last; };
  if (within(18, 21) || within(32, 33) || within(45, 47)) return Shown::time;
  return within(14, 22) || within(27, 36) || within(50, 58) ? Shown::date : Shown::number;
}

class Workbook {
 public:
  Workbook(std::string_view bytes, const std::string& source)
      : source_(source),
        package_(bytes, source),
        book_(package_.part("xl/workbook.xml")),
        links_(package_.part("xl/_rels/workbook.xml.rels")) {
    if (book_.document_element().empty()) {
      throw FileError(source +
                      " is a zip archive, such as .npz or .ods, but no .xlsx workbook; save the table as "
                      "CSV, .xlsx or .npy");
    }
    starts_in_1904_ = child(book_.document_element(), "workbookPr").attribute("date1904").as_bool();
    const pugi::xml_document strings = package_.part("xl/sharedStrings.xml");
    for (const pugi::xml_node& item : children(strings.document_element(), "si"))
      strings_.push_back(string_item(item));
    read_styles();
  }

  Sheet sheet(const std::string& name) const {
    const pugi::xml_node entry = find_sheet(name);
    const pugi::xml_document content = package_.part(path_of(entry));
    return {entry.attribute("name").value(),
            joined(cells_of(child(content.document_element(), "sheetData")))};
  }

 private:
  struct Cell {
    std::size_t row;  // These count from 1
    std::size_t column;
    std::string text;
  };

  void read_styles() {
    const pugi::xml_document styles = package_.part("xl/styles.xml");
    std::map<int, Shown> own;
    for (const pugi::xml_node& format : child(styles.document_element(), "numFmts"))
      own[format.attribute("numFmtId").as_int()] = shown_by_code(format.attribute("formatCode").value());
    for (const pugi::xml_node& style : children(child(styles.document_element(), "cellXfs"), "xf")) {
      const int id = style.attribute("numFmtId").as_int();
      styles_.push_back(own.contains(id) ? own[id] : shown_by_number(id));
    }
  }

  pugi::xml_node find_sheet(const std::string& name) const {
    const std::vector<pugi::xml_node> sheets = children(child(book_.document_element(), "sheets"), "sheet");
    std::vector<std::string> names;
    for (const pugi::xml_node& sheet : sheets) {
      if (name.empty() && !std::string_view(sheet.attribute("state").value()).ends_with("idden") &&
          !std::string_view(link_of(sheet).attribute("Type").value()).ends_with("chartsheet"))
        return sheet;
      names.emplace_back(sheet.attribute("name").value());
    }
    if (const auto place = ColumnNames(names, source_).find(name)) return sheets[*place];
    for (std::size_t place = 0; place < sheets.size(); ++place) {
      if (name == std::to_string(place + 1)) return sheets[place];
    }
    throw FileError(fmt::format("{} has no sheet {}; it has {}", source_, quote(name), quote(names)));
  }

  pugi::xml_node link_of(const pugi::xml_node& sheet) const {
    const pugi::xml_attribute id =
        sheet.find_attribute([](const pugi::xml_attribute& one) { return local_name(one.name()) == "id"; });
    return links_.document_element().find_child_by_attribute("Id", id.value());
  }

  std::string path_of(const pugi::xml_node& sheet) const {
    const std::string target = link_of(sheet).attribute("Target").value();
    return target.starts_with('/') ? target.substr(1) : "xl/" + target;
  }

  // Those that are not empty, in order.
  std::vector<Cell> cells_of(const pugi::xml_node& data) const {
    constexpr std::size_t most_rows = 1 << 20;
    constexpr std::size_t most_columns = 1 << 14;
    std::vector<Cell> cells;
    std::size_t bytes = 0;
    for (std::size_t row = 0; const pugi::xml_node& line : children(data, "row")) {
      const std::size_t previous = std::exchange(row, line.attribute("r").as_ullong(row + 1));
      if (row <= previous || row > most_rows) throw package_.damaged();
      for (std::size_t column = 0; const pugi::xml_node& cell : children(line, "c")) {
        std::size_t named = 0;
        for (const char* c = cell.attribute("r").value(); *c >= 'A' && *c <= 'Z' && named <= most_columns;
             ++c)
          named = 26 * named + (*c - 'A' + 1);
        if ((named > 0 && named <= column) || named > most_columns) throw package_.damaged();
        column = named > 0 ? named : column + 1;
        std::string text = text_of(cell);
        bytes += text.size();
        if (bytes > max_workbook_part_bytes) throw too_large(source_);
        if (!text.empty()) cells.push_back({row, column, std::move(text)});
      }
    }
    return cells;
  }

  std::string text_of(const pugi::xml_node& cell) const {
    const std::string_view type = cell.attribute("t").as_string("n");
    const pugi::xml_text value = child(cell, "v").text();
    if (type == "inlineStr") return in_quotes(string_item(child(cell, "is")));
    if (*value.get() == '\0') return "";
    if (type == "b") return value.as_bool() ? "TRUE" : "FALSE";
    if (type == "s") {
      if (value.as_ullong() >= strings_.size()) throw package_.damaged();
      return in_quotes(strings_[value.as_ullong()]);
    }
    if (type != "n") return in_quotes(value.get());
    const std::size_t style = cell.attribute("s").as_ullong();
    const Shown shown = style < styles_.size() ? styles_[style] : Shown::number;
    if (shown != Shown::number) return instant_text(value.as_double(), shown);
    // A fourth decimal shows that the point does not mark thousands.
    const std::string number = number_text(value.as_double());
    return read_number(number).is_ambiguous() ? number + '0' : number;
  }

  // The 1900 system counts a 29 February 1900.
  std::string instant_text(double serial, Shown shown) const {
    constexpr double milliseconds_a_day = 86'400'000;
    const double days = std::round(serial * milliseconds_a_day) / milliseconds_a_day;
    if (shown == Shown::time) return date_text(days, "%H:%M:%S");
    const double since_1970 = days - (starts_in_1904_ ? 24107 : days < 60 ? 25568 : 25569);
    return date_text(since_1970, days == std::floor(days) ? "%Y-%m-%d" : "%Y-%m-%d %H:%M:%S");
  }

  static std::string in_quotes(std::string_view text) {
    if (trim(text).empty()) return "";
    std::string field = "\"";
    for (const char c : text) field.append(c == '"' ? 2 : 1, c == '\n' || c == '\r' ? ' ' : c);
    return field + '"';
  }

  // Every row is as wide as the widest, from the first column that is used.
  std::string joined(const std::vector<Cell>& cells) const {
    if (cells.empty())
      throw FileError(source_ + " is empty: the sheet has no rows; name another with --sheet");
    const std::size_t first = std::ranges::min_element(cells, {}, &Cell::column)->column;
    const std::size_t last = std::ranges::max_element(cells, {}, &Cell::column)->column;
    if (cells.back().row * (last - first) > max_table_bytes) throw too_large(source_);
    std::string text;
    std::size_t row = 1;
    for (auto cell = cells.begin(); cell != cells.end();) {
      text.append(cell->row - row, '\n');
      row = cell->row;
      std::size_t column = first;
      for (; cell != cells.end() && cell->row == row; column = cell++->column)
        text.append(cell->column - column, '\t') += cell->text;
      text.append(last - column, '\t');
    }
    return text;
  }

  const std::string& source_;
  Package package_;
  pugi::xml_document book_;
  pugi::xml_document links_;
  bool starts_in_1904_ = false;
  std::vector<std::string> strings_;
  std::vector<Shown> styles_;
};

}  // namespace

Sheet read_sheet(std::string_view bytes, const std::string& sheet, const std::string& source) {
  return Workbook(bytes, source).sheet(sheet);
}

}  // namespace krig::detail
