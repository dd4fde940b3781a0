#pragma once

#include <map>
#include <set>
#include <string>

namespace krig::detail {

// The entry for a parameter's name, or for the list that it belongs to; null if there is none. The keys that
// match are added to `used`.
template <class T>
const T* entry_for(const std::map<std::string, T>& entries, const std::string& name,
                   std::set<std::string>& used) {
  const T* best = nullptr;
  for (const std::string& key : {name.substr(0, name.find('[')), name + "[0]", name}) {
    if (const auto found = entries.find(key); found != entries.end()) {
      used.insert(key);
      best = &found->second;
    }
  }
  return best;
}

}  // namespace krig::detail
