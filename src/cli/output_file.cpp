#include "cli/output_file.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "cli/console.hpp"
#include "cli/interrupt.hpp"
#include "cli/ranks.hpp"
#include "io/table/table.hpp"

namespace krig::cli {
namespace {

// By its content, or by its name if it is too broken to read.
bool holds_table(const std::filesystem::path& path) {
  std::error_code absent;
  if (!is_regular_file(path, absent) || is_empty(path, absent)) return false;
  std::string start(5, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  if (start == "\x89KRIG" || start == "<?xml" || start == "<svg ") return false;
  constexpr std::array extensions{".csv", ".tsv", ".txt", ".dat", ".npy", ".xlsx", ".gz"};
  if (std::ranges::count(extensions, detail::words_key(path.extension().string())) > 0) return true;
  try {
    const detail::Table table = detail::Table::read(path);
    return table.rows() > 0 && table.columns() > 1;
  } catch (const FileError&) {
    return false;
  }
}

}  // namespace

OutputFile::OutputFile(std::string path, const std::string& input) : path_(std::move(path)) {
  std::error_code absent;
  const bool is_input = std::filesystem::is_regular_file(path_, absent) &&
                        std::filesystem::equivalent(path_, input == "-" ? "/dev/stdin" : input, absent);
  if (is_input || holds_table(path_)) {
    throw FileError("the output would replace " + (is_input ? "" : std::string("the table ")) +
                    detail::quote(is_input && input != "-" ? input : path_) + "; give -o another name");
  }
  detail::check_writable(path_);
}

void OutputFile::lock() {
  if (lock_ || !is_first_rank()) return;
  if (const std::string& problem = lock_.emplace(path_).problem(); !problem.empty())
    print_warnings({problem + "; run only one command on it at a time"});
}

void OutputFile::write(const std::function<std::string()>& content, const std::function<void()>& report) {
  if (!is_first_rank()) return;
  const std::string bytes = content();
  lock();
  finish_despite_interrupts();
  detail::write_atomically(path_, bytes, report);
}

}  // namespace krig::cli
