#include "cli/output_file.hpp"

#include <fstream>

#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "cli/interrupt.hpp"
#include "cli/ranks.hpp"
#include "krig/errors.hpp"
#include "table/text.hpp"

namespace krig::cli {
namespace {

// Only what krig itself writes, since a table may have any name and any form.
bool may_be_replaced(const std::filesystem::path& path) {
  std::error_code absent;
  if (!is_regular_file(path, absent) || is_empty(path, absent)) return true;
  const std::string extension = detail::words_key(path.extension().string());
  if (extension == ".krig" || extension == ".svg") return true;
  std::string start(1024, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start.starts_with("\x89KRIG") || (start.starts_with('<') && start.find("<svg") != std::string::npos);
}

}  // namespace

OutputFile::OutputFile(std::string path, const std::string& input) : path_(std::move(path)) {
  std::error_code absent;
  const bool is_input = std::filesystem::is_regular_file(path_, absent) &&
                        std::filesystem::equivalent(path_, input == "-" ? "/dev/stdin" : input, absent);
  if (is_input) {
    throw FileError("the output would replace " + detail::quote(input != "-" ? input : path_) +
                    "; give -o another name");
  }
  if (!may_be_replaced(path_)) {
    throw FileError("the output would replace the table or other file " + detail::quote(path_) +
                    ", which is no model or picture; delete it, or give -o another name");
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

std::string require_svg(const std::string& path) {
  const std::filesystem::path extension = std::filesystem::path(path).extension();
  if (extension == ".png" || extension == ".pdf" || extension == ".jpg")
    throw UsageError("plot writes SVG; give it a name that ends in .svg");
  return path;
}

}  // namespace krig::cli
