#pragma once

#include "sporeling/devices/cpu/elementwise/mappings.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/simd/machinery/epilogue.h"
#include "sporeling/ops/chain.h"

namespace sporeling::cpu {

/// One call of a chain, with its outputs allocated and its operands made ready.
///
/// A kernel that is given one as its `tail` writes the chain's first input. It runs the tail on
/// each element of that once the element is final, in parts or all at once.
class ChainJob {
 public:
  ChainJob(const op::Chain& op, TensorSpan inputs, KernelCall& call);

  /// All of it, on as many threads as pay.
  void run() const;
  /// On this thread, for `count` elements from `first` on. The last link's go to `to` instead.
  void run_into(std::byte* to, int64_t first, int64_t count) const;
  /// On this thread, for `rows` runs of `length` elements of the first input, `stride` apart.
  void run_on(const void* start, int64_t length, int64_t rows = 1, int64_t stride = 0) const;
  /// How many bytes after the first input the chain's other large values lie, so that a kernel can
  /// fetch them while it computes.
  std::span<const int64_t> companions() const { return {companions_.data(), companions_.size()}; }
  /// The whole chain in a form that a kernel may apply in place of running it. Null if it has none.
  const Epilogue* as_epilogue() const { return epilogue_ ? &*epilogue_ : nullptr; }

 private:
  /// Where the tiles of a value are.
  struct Place {
    enum class Kind : uint8_t {
      Whole,
      Periodic,  ///< Element i is at `i % length`, and a tile more follows the first period.
      Runs,      ///< Element i is at `i / length`.
      Buffer,    ///< Number `length` of the thread's own.
      Window,    ///< Element i is at `i - length`.
    };
    Kind kind;
    DType dtype;
    std::byte* data = nullptr;
    int64_t length = 0;
  };
  struct Step {
    const Mapping* mapping;
    SmallVector<Place, op::kMaxOperands> operands;
    Place result{};
  };

  /// The inputs that no later link reads, and whose memory could hold an output, in their order.
  using Spent = SmallVector<const Tensor*, 8>;

  bool lies_as_outputs(const Tensor& x) const;
  Place place_of(const Tensor& x);
  Tensor output(DType dtype, Spent& spent, KernelCall& call) const;
  std::optional<Epilogue> find_epilogue(size_t input_count) const;
  std::byte* thread_room() const;
  std::byte* address(const Place& place, int64_t first, std::byte* room) const;
  static void spread_runs(std::byte* to, const Place& place, int64_t first, int64_t count);
  /// As `run_range`, where the operands come from memory. `last` stands for the last step.
  void stream_tile(const Step& last, int64_t first, int64_t count, std::byte* room) const;
  void run_range(int64_t begin, int64_t end, std::byte* room) const;
  void run_tile(const Step& step, int64_t first, int64_t count, std::byte* room) const;

  const op::Chain& op_;
  int64_t count_;
  int64_t tile_;
  int64_t tile_bytes_;
  /// A tile for each use of a single number, in the dtype of its loop.
  Scratch<std::byte> numbers_;
  Tensors copies_;
  Place first_input_{};
  SmallVector<int64_t, 16> companions_;
  /// The values that are too large to be in the cache.
  SmallVector<Place, 8> streams_;
  /// How many of those are inputs, which come first.
  size_t input_streams_ = 0;
  std::vector<Step> steps_;
  std::optional<Epilogue> epilogue_;
  /// Of one element, in threads' worth of work.
  double cost_ = 0;
};

/// For a kernel that has its whole result at once.
inline void run_whole(const ChainJob* tail) {
  if (tail != nullptr) tail->run();
}

}  // namespace sporeling::cpu
