// HCCL: making and ending communicators.
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "hccl/group.h"

namespace acl_double::hccl {
namespace {

constexpr size_t kRootInfoBytes = 4108;
constexpr std::string_view kRootMark = "root-";

void open_group(const std::string& name, uint32_t size, uint32_t rank, Handle* communicator) {
  require(communicator != nullptr, Rule::kArguments, kPointer, "the result pointer is NULL");
  require(rank < size, Rule::kNone, kParameter, "the rank is not below the number of ranks");
  auto group = std::make_unique<Group>(name, size, rank);
  groups()[*communicator = new_handle()] = std::move(group);
}

// The physical card of each rank. Every value in the file is a string.
std::vector<std::string> read_table(const char* path) {
  const auto valid = [](bool condition, const char* message) {
    require(condition, Rule::kNone, kParameter, message);
  };
  try {
    const auto table = nlohmann::json::parse(std::ifstream(path));
    valid(table.at("status") == "completed", "the rank table's status is not 'completed'");
    valid(table.at("version") == "1.0", "the rank table's version is not '1.0'");
    const auto& servers = table.at("server_list");
    valid(table.at("server_count") == std::to_string(servers.size()),
          "server_count is not the length of server_list");
    std::vector<std::string> cards;
    for (const auto& server : servers) {
      valid(server.at("server_id").is_string(), "server_id is no string");
      const size_t first = cards.size();
      cards.resize(first + server.at("device").size());
      for (const auto& device : server.at("device")) {
        valid(servers.size() == 1 || device.contains("device_ip"), "several hosts need device_ip");
        const size_t rank = std::strtoul(device.at("rank_id").get<std::string>().c_str(), {}, 10);
        valid(rank >= first && rank < cards.size() && cards[rank].empty(),
              "the ranks must count from 0, each once, and host by host");
        cards[rank] = device.at("device_id").get<std::string>();
      }
    }
    return cards;
  } catch (const nlohmann::json::exception& error) {
    refuse(Rule::kNone, kParameter, std::string("bad rank table: ") + error.what());
  }
}

}  // namespace

extern "C" {

int HcclGetRootInfo(char* root_info) {
  return call(__func__, Needs::kContext, [&] {
    require(root_info != nullptr, Rule::kArguments, kPointer, "the root info is NULL");
    std::random_device random;
    const std::string name =
        std::string(kRootMark) + std::to_string(random()) + "-" + std::to_string(random());
    // At the very end, so that a caller who passes on too few bytes fails.
    std::memset(root_info, 0, kRootInfoBytes);
    name.copy(root_info + kRootInfoBytes - name.size(), name.size());
  });
}

int HcclCommInitRootInfo(uint32_t size, const char* root_info, uint32_t rank,
                         Handle* communicator) {
  return call(__func__, Needs::kContext, [&] {
    require(root_info != nullptr, Rule::kArguments, kPointer, "the root info is NULL");
    const std::string bytes(root_info, kRootInfoBytes);
    const size_t start = bytes.find(kRootMark);
    require(start != std::string::npos, Rule::kArguments, kParameter,
            "the root info is not from HcclGetRootInfo");
    open_group(bytes.substr(start), size, rank, communicator);
  });
}

int HcclCommInitClusterInfo(const char* path, uint32_t rank, Handle* communicator) {
  return call(__func__, Needs::kContext, [&] {
    require(path != nullptr, Rule::kArguments, kPointer, "the path is NULL");
    static bool has_started = false;
    require(!has_started, Rule::kLifecycle, kParameter, "a process starts by rank table once");
    const std::vector<std::string> cards = read_table(path);
    require(rank >= cards.size() || cards[rank] == physical_card(), Rule::kNone, kParameter,
            "the rank table has this rank on another card");
    const size_t name = std::filesystem::hash_value(std::filesystem::canonical(path));
    open_group("table-" + std::to_string(name), cards.size(), rank, communicator);
    has_started = true;
  });
}

int HcclGetRankSize(Handle communicator, uint32_t* size) {
  return call(__func__, Needs::kContext, [&] { result(size) = find_group(communicator).size(); });
}

// The double's reductions always repeat.
int HcclSetConfig(int option, int32_t value) {
  return call(__func__, Needs::kInit, [&] {
    require(option == 0 && (value == 0 || value == 1), Rule::kArguments, kParameter,
            "unknown option or value");
  });
}

int HcclCommDestroy(Handle communicator) {
  std::unique_ptr<Group> ending;
  return call(__func__, Needs::kContext, [&] {
    find_group(communicator).release();
    ending = std::move(groups().extract(communicator).mapped());
  });
}

}  // extern "C"
}  // namespace acl_double::hccl
