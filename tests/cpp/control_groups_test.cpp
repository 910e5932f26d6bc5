#include "sporeling/devices/cpu/machinery/control_groups.h"

#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <map>

namespace {

using sporeling::cpu::GroupLimits;

GroupLimits limits_in(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = "fake_root";
  remove_all(root);
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  return sporeling::cpu::read_group_limits(root);
}

TEST_CASE("the tightest of a version 2 group and its ancestors counts") {
  const GroupLimits limits = limits_in({
      {"proc/self/cgroup", "0::/batch/job:7/step"},
      {"proc/self/mountinfo",
       "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
       "30 21 0:26 / /sys/fs/cgroup rw shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate"},
      {"sys/fs/cgroup/batch/cpu.max", "250000 100000"},
      {"sys/fs/cgroup/batch/memory.max", "9000000000"},
      {"sys/fs/cgroup/batch/job:7/cpu.max", "800000 100000"},
      {"sys/fs/cgroup/batch/job:7/memory.max", "5000000000"},
      {"sys/fs/cgroup/batch/job:7/step/cpu.max", "max 100000"},
      {"sys/fs/cgroup/batch/job:7/step/memory.max", "max"},
      {"sys/fs/cgroup/batch/job:7/step/memory.swap.max", "0"},
      {"sys/fs/cgroup/batch/neighbour/memory.max", "4096"},
  });
  CHECK(limits.cores == 3);
  CHECK(limits.memory == 5'000'000'000);
  CHECK(limits.swap == 0);
}

TEST_CASE("each version 1 controller has a group and a mount of its own") {
  const GroupLimits limits = limits_in({
      {"proc/self/cgroup", "5:cpuset:/other\n4:memory:/user/job\n3:cpu,cpuacct:/slow/job\n0::/"},
      {"proc/self/mountinfo",
       "30 21 0:26 / /groups/unified rw - cgroup2 none rw\n"
       "31 21 0:27 / /groups/cpu,cpuacct rw - cgroup cgroup rw,cpuacct,cpu\n"
       "32 21 0:28 / /groups/my\\040memory rw - cgroup cgroup rw,memory"},
      {"groups/cpu,cpuacct/slow/cpu.cfs_quota_us", "20000"},
      {"groups/cpu,cpuacct/slow/cpu.cfs_period_us", "10000"},
      {"groups/cpu,cpuacct/slow/job/cpu.cfs_quota_us", "-1"},
      {"groups/cpu,cpuacct/slow/job/cpu.cfs_period_us", "100000"},
      {"groups/my memory/memory.limit_in_bytes", "9223372036854771712"},
      {"groups/my memory/user/job/memory.limit_in_bytes", "3000"},
      {"groups/my memory/user/memory.memsw.limit_in_bytes", "4000"},
      {"groups/my memory/slow/memory.limit_in_bytes", "1"},
  });
  CHECK(limits.cores == 2);
  CHECK(limits.memory == 3000);
  CHECK(limits.memory_and_swap == 4000);
}

TEST_CASE("a container's mount starts at its own group") {
  const GroupLimits limits = limits_in({
      {"proc/self/cgroup", "0::/pods/a\\x2db"},
      {"proc/self/mountinfo",
       "30 21 0:26 /pods/a\\134x2db /sys/fs/cgroup ro - cgroup2 cgroup2 rw\n"
       "31 21 0:26 /pods/c /watched ro - cgroup2 cgroup2 rw"},
      {"sys/fs/cgroup/cpu.max", "5000 100000"},
      {"watched/memory.max", "4096"},
  });
  CHECK(limits.cores == 1);
  CHECK(limits.memory == GroupLimits::kNone);
}

TEST_CASE("without control groups nothing is limited") {
  const GroupLimits limits = limits_in({});
  CHECK(limits.cores == GroupLimits::kNone);
  CHECK(limits.memory == GroupLimits::kNone);
}

}  // namespace
