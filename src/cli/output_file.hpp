#pragma once

// The file that -o names.

#include <functional>
#include <optional>
#include <string>

#include "io/files.hpp"

namespace krig::cli {

class OutputFile {
 public:
  // Throws FileError if it cannot be written, or would replace `input` or a file that is no model or picture.
  OutputFile(std::string path, const std::string& input);

  // Waits until no other krig is writing it, and keeps them waiting. Call it before reading the old content.
  void lock();
  // `report` runs before the old file is replaced, so that a command that fails has changed nothing.
  void write(const std::function<std::string()>& content, const std::function<void()>& report);

 private:
  std::string path_;
  std::optional<detail::FileLock> lock_;
};

// Returns the name of a picture. Throws UsageError if it promises another format than SVG.
std::string require_svg(const std::string& path);

}  // namespace krig::cli
