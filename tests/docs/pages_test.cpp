// The manual's C++ samples are compiled, and its links lead somewhere.

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace {

namespace fs = std::filesystem;

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string without_spaces(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
  return text;
}

std::vector<fs::path> pages() {
  std::vector<fs::path> all{"README.md", "CONTRIBUTING.md"};
  for (const auto& entry : fs::directory_iterator("docs")) {
    if (entry.path().extension() == ".md") all.push_back(entry.path());
  }
  return all;
}

// What stands between each `open` and the next `close`.
std::vector<std::string> between(const std::string& text, const std::string& open, const std::string& close) {
  std::vector<std::string> found;
  for (std::size_t at = text.find(open); at != std::string::npos; at = text.find(open, at)) {
    at += open.size();
    found.push_back(text.substr(at, text.find(close, at) - at));
  }
  return found;
}

std::vector<std::string> anchors_of(const fs::path& page) {
  std::vector<std::string> anchors = between(contents(page), "# ", "\n");
  for (std::string& anchor : anchors) {
    std::erase_if(anchor, [](unsigned char c) {
      return c < 128 && std::isalnum(c) == 0 && c != ' ' && c != '-' && c != '_';
    });
    for (char& c : anchor) c = c == ' ' ? '-' : static_cast<char>(std::tolower(c));
  }
  return anchors;
}

TEST(Manual, EachSampleStandsInAnExampleOrATest) {
  std::string compiled;
  for (const char* folder : {"examples", "tests"}) {
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.path().extension() == ".cpp" || entry.path().extension() == ".cu")
        compiled += without_spaces(contents(entry.path()));
    }
  }
  for (const fs::path& page : pages()) {
    for (const std::string& sample : between(contents(page), "```cpp\n", "```")) {
      EXPECT_NE(compiled.find(without_spaces(sample)), std::string::npos) << page << ":\n" << sample;
    }
  }
}

TEST(Manual, LinksLeadSomewhere) {
  for (const fs::path& page : pages()) {
    for (const std::string& link : between(contents(page), "](", ")")) {
      if (link.starts_with("http") || link.find(' ') != std::string::npos) continue;
      const std::size_t hash = link.find('#');
      const fs::path target = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
      EXPECT_TRUE(fs::exists(target)) << page << ": " << link;
      if (hash != std::string::npos)
        EXPECT_GT(std::ranges::count(anchors_of(target), link.substr(hash + 1)), 0) << page << ": " << link;
    }
  }
}

}  // namespace
