#include "sporeling/devices/cpu/machinery/control_groups.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

namespace sporeling::cpu {
namespace {

using std::filesystem::path;

/// `mountinfo` writes a space or a backslash as a backslash and three octal digits.
std::string unescaped(std::string text) {
  for (size_t i = 0; (i = text.find('\\', i)) != std::string::npos; ++i) {
    text.replace(i, 4, 1,
                 static_cast<char>(std::strtol(text.substr(i + 1, 3).c_str(), nullptr, 8)));
  }
  return text;
}

/// This process's group in a mounted hierarchy, or an empty path.
path own_group(const path& root, const std::string& type, const std::string& options) {
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, group)) {
    const std::string first = "," + controllers.substr(0, controllers.find(',')) + ",";
    const bool mounted = ("," + options + ",").find(first) != std::string::npos;
    if (type == "cgroup2" ? controllers.empty() : mounted) return group;
  }
  return {};
}

/// A group without a limit has no such file, or "max" or -1 in it.
void tighten(GroupLimits& limits, const path& group) {
  const auto read = [&](const char* name, uint64_t& limit) {
    if (uint64_t bytes = 0; std::ifstream(group / name) >> bytes) limit = std::min(limit, bytes);
  };
  read("memory.max", limits.memory);
  read("memory.swap.max", limits.swap);
  read("memory.limit_in_bytes", limits.memory);
  read("memory.memsw.limit_in_bytes", limits.memory_and_swap);

  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) {
    limits.cores = std::min<uint64_t>(limits.cores, ((quota - 1) / period) + 1);
  }
}

}  // namespace

GroupLimits read_group_limits(const path& root) {
  GroupLimits limits;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string top;
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> top >> mount_point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (type != "cgroup" && type != "cgroup2") continue;

    // A container's mount shows only the groups from `top` down.
    const path below = own_group(root, type, options).lexically_relative(unescaped(top));
    if (below.empty() || *below.begin() == "..") continue;
    path group = root / path(unescaped(mount_point)).relative_path();
    tighten(limits, group);
    for (const path& name : below) tighten(limits, group /= name);
  }
  return limits;
}

}  // namespace sporeling::cpu
