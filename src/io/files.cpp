#include "io/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

namespace krig::detail {
namespace {

namespace fs = std::filesystem;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }
  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  // Network file systems may report a full disk only here.
  bool close() { return ::close(release()) == 0; }

 private:
  int number_;
};

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

std::string read_all(int file, const fs::path& path, const std::function<void(std::string_view)>& check) {
  std::string bytes;
  std::string block(1 << 16, '\0');
  while (const ssize_t count = ::read(file, block.data(), block.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw file_error("read", path, errno);
    bytes.append(block, 0, count);
    check(bytes);
  }
  return bytes;
}

// Where a chain of links ends, whether or not a file is there yet.
fs::path follow_links(const fs::path& path) {
  fs::path end = path;
  for (int depth = 0; depth < 40; ++depth) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(end, not_a_link);
    if (not_a_link) return end;
    end = end.parent_path() / next;
  }
  throw file_error("write", path, ELOOP);
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Sets `name`; returns -1 with errno set on failure.
int create_temporary(const fs::path& folder, mode_t mode, fs::path& name) {
  static std::atomic<unsigned> serial = 0;
  while (true) {
    name = folder / (".krig-" + std::to_string(::getpid()) + "-" + std::to_string(serial++) + ".tmp");
    const int file = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file >= 0 || errno != EEXIST) return file;
  }
}

bool copy_permissions(int file, const struct stat& old) {
  // Only root may give a file away, and some file systems have neither owners nor modes.
  [[maybe_unused]] const bool owned =
      ::fchown(file, old.st_uid, old.st_gid) == 0 || ::fchown(file, -1, old.st_gid) == 0;
  return ::fchmod(file, old.st_mode & 07777) == 0 || errno == EPERM || errno == ENOTSUP;
}

}  // namespace

FileError file_error(std::string_view action, const fs::path& path, int error_number) {
  return FileError("cannot " + std::string(action) + " '" + path.string() +
                   "': " + std::generic_category().message(error_number));
}

std::string read_file(const fs::path& path, const std::function<void(std::string_view)>& check) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) throw file_error("read", path, errno);
  return read_all(file.get(), path, check);
}

std::string read_standard_input(const std::function<void(std::string_view)>& check) {
  return read_all(STDIN_FILENO, "-", check);
}

// A writer replaces the file, so the one that was waited for may no longer be at the path.
FileLock::FileLock(const fs::path& path) {
  while (true) {
    struct stat named {};
    struct stat held {};
    if (::stat(path.c_str(), &named) != 0 || !S_ISREG(named.st_mode)) return;
    // Network file systems lock only what is open for writing.
    Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (!file.is_open() || ::flock(file.get(), LOCK_EX) != 0) {
      if (errno == EINTR || errno == ENOENT) continue;
      problem_ = file_error("lock", path, errno).what();
      return;
    }
    if (::fstat(file.get(), &held) == 0 && ::stat(path.c_str(), &named) == 0 && held.st_dev == named.st_dev &&
        held.st_ino == named.st_ino) {
      descriptor_ = file.release();
      return;
    }
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void check_writable(const fs::path& path) {
  if (path.empty()) throw file_error("write", path, ENOENT);
  struct stat old {};
  if (::stat(path.c_str(), &old) == 0) {
    if (S_ISDIR(old.st_mode)) throw file_error("write", path, EISDIR);
    if (::access(path.c_str(), W_OK) != 0) throw file_error("write", path, errno);
    if (!S_ISREG(old.st_mode)) return;
  }
  if (::access((folder_of(follow_links(path)) / "").c_str(), W_OK | X_OK) != 0) {
    throw file_error("write", path, errno);
  }
}

void write_atomically(const fs::path& path, std::string_view bytes,
                      const std::function<void()>& before_replacing) {
  check_writable(path);
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file.is_open() || !write_all(file.get(), bytes) || !file.close())
      throw file_error("write", path, errno);
    return before_replacing();
  }

  const fs::path target = follow_links(path);
  fs::path temporary;
  Descriptor file(create_temporary(folder_of(target), exists ? 0600 : 0666, temporary));
  if (!file.is_open()) throw file_error("write", path, errno);
  try {
    if (!write_all(file.get(), bytes) || (exists && !copy_permissions(file.get(), old)) ||
        ::fsync(file.get()) != 0 || !file.close()) {
      throw file_error("write", path, errno);
    }
    before_replacing();
    if (::rename(temporary.c_str(), target.c_str()) != 0) throw file_error("write", path, errno);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
  // Makes the new name durable. Should this fail, a crash leaves the old file or the new one, whole.
  const Descriptor folder(::open(folder_of(target).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) ::fsync(folder.get());
}

}  // namespace krig::detail
