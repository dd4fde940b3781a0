#include "io/files.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "io/scratch.hpp"

namespace krig::detail {
namespace {

namespace fs = std::filesystem;

TEST(AtomicWrite, KeepsPermissionsAndFollowsLinks) {
  const test::Scratch files;
  const auto mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(files.write("real", "old"), mode);
  fs::create_symlink("real", files / "link");
  fs::create_symlink("future", files / "dangling");
  write_atomically(files / "link", "new");
  write_atomically(files / "dangling", "made");
  EXPECT_EQ(files.read("real"), "new");
  EXPECT_EQ(files.read("future"), "made");
  EXPECT_TRUE(fs::is_symlink(files / "link"));
  EXPECT_EQ(fs::status(files / "real").permissions(), mode);
  EXPECT_EQ(std::distance(fs::directory_iterator(files.folder()), {}), 4);
}

TEST(AtomicWrite, NamesTheReason) {
  const test::Scratch files;
  fs::create_symlink("loop", files / "loop");
  const auto reason = [](const fs::path& path) {
    return test::file_error_of([&] { write_atomically(path, "x"); });
  };
  EXPECT_THAT(reason(files.folder()), testing::HasSubstr("Is a directory"));
  EXPECT_THAT(reason(files / "absent/file"), testing::HasSubstr("No such file"));
  EXPECT_THAT(reason(files / "loop"), testing::HasSubstr("symbolic links"));
}

// Past the limit on a file's size, the system kills the writer in the middle of its work.
TEST(AtomicWriteDeathTest, AKillLeavesTheOldFileWhole) {
  const test::Scratch files;
  const std::string path = files.write("model", "old");
  const auto write_past_limit = [&] {
    const rlimit size{4096, 4096};
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_FSIZE, &size);
    ::setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGXFSZ, SIG_DFL);
    write_atomically(path, std::string(10000, 'x'));
  };
  EXPECT_EXIT(write_past_limit(), testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_EQ(files.read("model"), "old");
}

}  // namespace
}  // namespace krig::detail
