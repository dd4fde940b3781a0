// The rule of docs/architecture.md: a folder of src/ includes only those above it in that page's table.

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace {

// Each line that starts with `prefix`, from there to the character `end`.
std::vector<std::string> entries(const std::filesystem::path& file, const std::string& prefix, char end) {
  std::vector<std::string> found;
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with(prefix))
      found.push_back(line.substr(prefix.size(), line.find(end, prefix.size()) - prefix.size()));
  }
  return found;
}

std::string part(const std::filesystem::path& path, int index) {
  return std::distance(path.begin(), path.end()) > index + 1 ? std::next(path.begin(), index)->string() : "";
}

TEST(Sources, IncludeOnlyFoldersAboveThem) {
  const std::vector<std::string> order = entries("docs/architecture.md", "| `src/", '/');
  const auto rank = [&](const std::string& folder) {
    return std::ranges::find(order, folder) - order.begin();
  };
  int includes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator("src")) {
    const std::filesystem::path path = file.path().lexically_relative("src");
    const std::string own = part(path, 0);
    if (own.empty() || !file.is_regular_file()) continue;
    ASSERT_LT(rank(own), std::ssize(order)) << own << " is not in the table";
    for (const std::string& header : entries(file, "#include \"", '"')) {
      const std::string other = part(header, 0);
      if (other.empty() || other == "krig") continue;
      ++includes;
      EXPECT_LE(rank(other), rank(own)) << path << " includes " << header;
      if (own != "methods" || other != "methods" || part(header, 1).empty()) continue;
      EXPECT_TRUE(
          part(header, 1) == part(path, 1) ||
          ((part(path, 1) == "laplace" || part(path, 1) == "variational") && part(header, 1) == "cholesky"))
          << path << " includes another method's " << header;
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
