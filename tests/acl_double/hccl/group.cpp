#include "hccl/group.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <set>
#include <sstream>

namespace acl_double::hccl {
namespace {

using std::chrono::steady_clock;

std::chrono::seconds limit(const char* variable, int otherwise) {
  const char* given = std::getenv(variable);
  return std::chrono::seconds(given != nullptr ? std::stoi(given) : otherwise);
}

// Calls `use` with the abstract address of one rank of a group.
template <class Use>
int at_address(const std::string& name, uint32_t rank, const Use& use) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string text = "hccl-double-" + name + "-" + std::to_string(rank);
  text.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return use(reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

bool receive_all(int socket, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(socket, static_cast<char*>(data) + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

void send_all(int socket, const void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        send(socket, static_cast<const char*>(data) + done, size - done, MSG_NOSIGNAL);
    require(count >= 0 || errno == EINTR, Rule::kNone, kRemote, "another rank has gone");
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace

std::string physical_card() {
  const int index = current_context().device;
  const char* visible = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  if (visible == nullptr) return std::to_string(index);
  std::istringstream list(visible);
  std::string card;
  for (int i = 0; i <= index; ++i) std::getline(list, card, ',');
  return card;
}

Group::Group(const std::string& name, uint32_t size, uint32_t rank) : rank_(rank), links_(size) {
  try {
    connect(name);
    for (Link& link : links_) {
      if (link.socket >= 0) link.reader = std::thread([this, &link] { read(link); });
    }
    const std::vector<std::string> cards = share(physical_card());
    require(std::set(cards.begin(), cards.end()).size() == size, Rule::kArguments, kParameter,
            "two ranks of a group are on one card");
  } catch (const Error&) {
    hang_up();
    throw;
  }
  own_stream_ = create_stream(context_);
  pacer_ = std::thread([this] { keep_up(); });
}

Group::~Group() { hang_up(); }

void Group::connect(const std::string& name) {
  const auto deadline = steady_clock::now() + limit("HCCL_CONNECT_TIMEOUT", 120);
  const auto require_time = [&] {
    require(steady_clock::now() < deadline, Rule::kNone, kTimeout, "not all ranks have come");
  };
  const auto open = [] { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); };
  const int door = open();
  const auto closer = [](const int* descriptor) { close(*descriptor); };
  const std::unique_ptr<const int, decltype(closer)> closing(&door);
  const int bound = at_address(name, rank_, [&](auto... where) { return bind(door, where...); });
  require(bound == 0 && listen(door, SOMAXCONN) == 0, Rule::kArguments, kParameter,
          "another process has this rank");

  for (uint32_t lower = 0; lower < rank_; ++lower) {
    const int link = links_[lower].socket = open();
    while (at_address(name, lower, [&](auto... where) { return ::connect(link, where...); }) != 0) {
      require_time();
      usleep(5000);
    }
    const std::array<uint32_t, 2> greeting = {rank_, size()};
    send_all(link, greeting.data(), sizeof greeting);
  }
  for (uint32_t joined = rank_ + 1; joined < size(); ++joined) {
    pollfd knock{door, POLLIN, 0};
    while (poll(&knock, 1, 100) <= 0) require_time();
    const int link = accept4(door, nullptr, nullptr, SOCK_CLOEXEC);
    std::array<uint32_t, 2> greeting{};
    const bool fits = receive_all(link, greeting.data(), sizeof greeting) && greeting[1] == size();
    if (!fits) close(link);
    require(fits, Rule::kArguments, kParameter, "the ranks differ in the size of the group");
    links_.at(greeting[0]).socket = link;
  }
}

void Group::read(Link& link) {
  for (bool is_open = true; is_open;) {
    uint64_t length = 0;
    is_open = receive_all(link.socket, &length, sizeof length);
    std::string message(length, '\0');
    is_open = is_open && receive_all(link.socket, message.data(), length);
    const std::scoped_lock lock(mutex_);
    if (is_open) link.inbox.push_back(std::move(message));
    link.is_closed = !is_open;
    changed_.notify_all();
  }
}

std::vector<std::string> Group::share(const std::string& mine) {
  const uint64_t length = mine.size();
  for (const Link& link : links_) {
    if (link.socket < 0) continue;
    send_all(link.socket, &length, sizeof length);
    send_all(link.socket, mine.data(), length);
  }
  std::vector<std::string> everyones;
  std::unique_lock lock(mutex_);
  for (Link& link : links_) {
    if (link.socket < 0) link.inbox.push_back(mine);
    const bool in_time = changed_.wait_for(lock, limit("HCCL_EXEC_TIMEOUT", 1836),
                                           [&] { return !link.inbox.empty() || link.is_closed; });
    require(in_time, Rule::kNone, kTimeout, "another rank has not made this call");
    require(!link.inbox.empty(), Rule::kNone, kRemote, "another rank has gone");
    everyones.push_back(std::move(link.inbox.front()));
    link.inbox.pop_front();
  }
  return everyones;
}

void Group::queue(Handle stream_handle, Task task, const std::string& call, std::string_view sent,
                  Finish finish) {
  Stream& stream = find_stream(stream_handle);
  task.run = [this, heading = call + "\n", sent, finish = std::move(finish)] {
    {
      const std::scoped_lock lock(mutex_);
      queued_.pop_front();
    }
    std::vector<std::string> everyones = share(heading + std::string(sent));
    for (std::string& theirs : everyones) {
      if (!theirs.starts_with(heading)) {
        refuse(Rule::kArguments, kParameter,
               "another rank made the call " + theirs.substr(0, theirs.find('\n')));
      }
      theirs.erase(0, heading.size());
    }
    finish(everyones);
  };
  enqueue(stream, std::move(task));
  const std::scoped_lock lock(mutex_);
  queued_.emplace_back(stream.handle, stream.queued());
  changed_.notify_all();
}

void Group::keep_up() {
  const auto is_awaited = [this] {
    return !queued_.empty() &&
           std::ranges::any_of(links_, [](const Link& link) { return !link.inbox.empty(); });
  };
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_ending_ || is_awaited(); });
    if (is_ending_) return;
    const auto [stream, position] = queued_.front();
    lock.unlock();
    guarded("HCCL", [&] { drain(stream, position); });
    lock.lock();
  }
}

void Group::require_usable() const {
  require(thread_context() == context_, Rule::kContext, kParameter,
          "the communicator belongs to another card");
}

void Group::release() {
  const std::scoped_lock lock(mutex_);
  require(queued_.empty(), Rule::kPendingWork, kParameter, "a collective is still queued");
  machine().streams.erase(own_stream_);
}

void Group::hang_up() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
    changed_.notify_all();
  }
  if (pacer_.joinable()) pacer_.join();
  for (Link& link : links_) {
    if (link.socket < 0) continue;
    shutdown(link.socket, SHUT_RDWR);
    if (link.reader.joinable()) link.reader.join();
    close(link.socket);
  }
}

std::map<Handle, std::unique_ptr<Group>>& groups() {
  static auto* const open = new std::map<Handle, std::unique_ptr<Group>>;
  return *open;
}

Group& find_group(Handle handle) {
  require(handle != nullptr, Rule::kArguments, kPointer, "the communicator is NULL");
  const auto found = groups().find(handle);
  require(found != groups().end(), Rule::kOwnership, kParameter,
          "the communicator was destroyed or never created");
  found->second->require_usable();
  return *found->second;
}

}  // namespace acl_double::hccl
