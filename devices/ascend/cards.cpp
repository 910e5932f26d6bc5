#include "sporeling/devices/ascend/cards.h"

#include <pthread.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>

#include "sporeling/core/shutdown.h"
#include "sporeling/devices/ascend/card.h"
#include "sporeling/devices/ascend/kernels.h"

namespace sporeling::ascend {
namespace {

struct Process {
  std::mutex mutex;
  bool started = false;
  /// False if another library in this process started ACL, and so must end it.
  bool owns_acl = false;
  std::vector<std::unique_ptr<Card>> cards;
};

Process& process() {
  static auto* const instance = new Process;
  return *instance;
}

/// Runs a step of the shutdown, when there is no caller left to throw to.
void reporting_errors(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    std::fprintf(stderr, "Sporeling, while shutting down: %s\n", error.what());
  }
}

void close_cards() {
  if (Card::out_of_service() != nullptr) return;
  const std::scoped_lock lock(process().mutex);
  for (const auto& card : process().cards) {
    if (!card) continue;
    reporting_errors([&] { card->drain(); });
    reporting_errors([&] { card->close(); });
  }
  Card::take_out_of_service("Sporeling has shut down");
  if (process().owns_acl) reporting_errors([] { acl::finalize.checked(); });
}

// ACL forbids a fork while a copy from the host is pending, and any call in the child.
void before_fork() {
  process().mutex.lock();
  if (Card::out_of_service() != nullptr) return;
  for (const auto& card : process().cards) {
    if (card) card->finish_uploads();
  }
}

void in_parent() { process().mutex.unlock(); }

void in_child() {
  Card::take_out_of_service(
      "this process is a fork of the one that opened it. Start it by 'spawn', or keep its tensors "
      "on the CPU");
  process().mutex.unlock();
}

void start() {
  // The fallback needs the CPU's kernels. Its fork handlers must also be older than ours.
  cpu_device();
  acl::load();
  const acl::Status status = acl::init(nullptr);
  if (status == acl::kRepeatInitialize) {
    acl::take_message();
  } else {
    acl::check(acl::init, status);
    process().owns_acl = true;
  }
  Kernels::register_all();
  pthread_atfork(before_fork, in_parent, in_child);
  detail::at_shutdown(close_cards);
  process().started = true;
}

/// From the first of these environment variables that has a value.
std::optional<int> number_in(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* text = std::getenv(variable);
    if (text == nullptr || *text == '\0') continue;
    int number = -1;
    const char* end = text + std::strlen(text);
    if (std::from_chars(text, end, number).ptr == end && number >= 0) return number;
    fail<ValueError>("Ascend", variable, " must be the number of a card, but got '", text, "'");
  }
  return std::nullopt;
}

int own_index(int count) {
  // A launcher may show each process its own card alone, which is then number 0.
  if (count <= 1) return 0;
  const int rank =
      number_in({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}).value_or(0);
  // Joining a job sets DEVICE_ID to that rank, also if there are more ranks than cards.
  const int named = number_in({"DEVICE_ID"}).value_or(rank);
  return named == rank ? rank % count : named;
}

}  // namespace

void set_deterministic(bool deterministic) { Card::deterministic = deterministic; }

int card_count() {
  Card::require_in_service();
  const std::scoped_lock lock(process().mutex);
  if (!process().started) start();
  auto& cards = process().cards;
  if (cards.empty()) {
    uint32_t count = 0;
    acl::get_device_count.checked(&count);
    cards.resize(count);
  }
  return static_cast<int>(cards.size());
}

Device& open_device(int index) {
  const int count = card_count();
  if (index < 0) index = own_index(count);
  const std::scoped_lock lock(process().mutex);
  auto& cards = process().cards;
  if (index >= count) {
    fail<Error>("Ascend", "the index must be below the number of visible cards, ", count,
                ", but got ", index, ". Set SPORELING_DEVICE=CPU to run this program on the CPU");
  }
  if (!cards[index]) cards[index] = std::make_unique<Card>(index);
  return *cards[index];
}

}  // namespace sporeling::ascend
