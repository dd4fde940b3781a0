#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "krig/errors.hpp"

namespace krig::detail {

// "cannot ACTION 'PATH': " and the system's reason for the error number.
FileError file_error(std::string_view action, const std::filesystem::path& path, int error_number);

// All the bytes of a file. `check` sees what has been read so far, and may throw to end the reading.
std::string read_file(const std::filesystem::path& path, const std::function<void(std::string_view)>& check);
std::string read_standard_input(const std::function<void(std::string_view)>& check);

// Waits for, and then holds, an advisory lock on the regular file at a path, if there is one.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // Empty unless the system refused the lock.
  const std::string& problem() const { return problem_; }

 private:
  int descriptor_ = -1;
  std::string problem_;
};

// Throws the FileError that write_atomically would for a missing or read-only folder.
void check_writable(const std::filesystem::path& path);

// After a failure or a crash the old file is whole. A link is followed, and permissions are kept.
// What is not a regular file, such as a pipe, is written in place. `before_replacing` runs once the bytes are
// safe, and may throw to keep the old file.
void write_atomically(
    const std::filesystem::path& path, std::string_view bytes,
    const std::function<void()>& before_replacing = [] {});

}  // namespace krig::detail
