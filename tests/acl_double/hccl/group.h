// One process's end of a simulated HCCL group. The ranks meet on Unix sockets without a file.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/machine.h"

namespace acl_double::hccl {

// HcclResult
inline constexpr int kParameter = 1;
inline constexpr int kPointer = 2;
inline constexpr int kInternal = 4;
inline constexpr int kUnsupported = 5;
inline constexpr int kTimeout = 9;
inline constexpr int kRemote = 21;

class Group {
 public:
  // Waits for the other ranks that go by `name`, and refuses two on one card.
  Group(const std::string& name, uint32_t size, uint32_t rank);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  // Must run outside the machine's lock.
  ~Group();

  [[nodiscard]] uint32_t size() const { return links_.size(); }
  [[nodiscard]] uint32_t rank() const { return rank_; }

  // Queues a collective. When it runs, `finish` gets the `sent` bytes of every rank.
  using Finish = std::function<void(const std::vector<std::string>&)>;
  void queue(Handle stream, Task task, const std::string& call, std::string_view sent,
             Finish finish);
  void require_usable() const;
  // Gives back what it holds of the card.
  void release();

 private:
  struct Link {
    int socket = -1;
    bool is_closed = false;
    std::deque<std::string> inbox;
    std::thread reader;
  };

  void connect(const std::string& name);
  void read(Link& link);
  std::vector<std::string> share(const std::string& mine);
  // A card runs its stream while the host does something else. So when another rank waits for a
  // collective that is queued here, the stream advances to it.
  void keep_up();
  void hang_up();

  uint32_t rank_;
  Handle context_ = thread_context();
  // Stands for the library's own streams and buffers, so that a group left open is a leak.
  Handle own_stream_ = nullptr;
  std::vector<Link> links_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_ending_ = false;
  // The stream of each collective that has yet to start, and its place there.
  std::deque<std::pair<Handle, int64_t>> queued_;
  std::thread pacer_;
};

// The number that the current card has on its host.
std::string physical_card();
std::map<Handle, std::unique_ptr<Group>>& groups();
Group& find_group(Handle handle);

}  // namespace acl_double::hccl
