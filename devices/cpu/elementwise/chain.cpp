#include "sporeling/ops/chain.h"

#include "sporeling/devices/cpu/elementwise/mappings.h"
#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/ops/basics.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kTile = 512;
constexpr int64_t kLongestPeriod = int64_t{1} << 15;
constexpr int64_t kShortestRun = 16;

/// Where the tiles of a value are.
struct Place {
  enum class Kind : uint8_t {
    Whole,
    Periodic,  ///< Element i is at `i % length`, and a tile more follows the first period.
    Runs,      ///< Element i is at `i / length`.
    Buffer,    ///< Number `length` of the thread's own.
  };
  Kind kind;
  DType dtype;
  std::byte* data = nullptr;
  int64_t length = 0;
};

class Job {
 public:
  Job(const op::Chain& op, KernelCall& call)
      : op_(op),
        count_(element_count(op::Chain::kName, op.shape)),
        tile_(std::min(count_, kTile)),
        tile_bytes_(round_up(tile_ * item_size(DType::Float64), 64)),
        numbers_(tile_bytes_ * number_count(call.inputs)) {
    SmallVector<Place, 16> places;
    for (const Tensor& x : call.inputs) places.push_back(place_of(x));
    std::byte* number = numbers_.data();
    steps_.reserve(op.links.size());
    for (const op::Chain::Link& link : op.links) {
      Step& step = steps_.emplace_back(&mapping_of(*link.op, link.types.compute));
      for (const size_t operand : link.operands) {
        Place place = places[operand];
        if (operand < call.inputs.size() && call.inputs[operand].numel() == 1) {
          const DType dtype = step.mapping->dtypes[step.operands.size() + 1];
          convert_elements(number, dtype, place.data, place.dtype, 1);
          fill_elements(number, number, dtype, tile_);
          place = {Place::Kind::Periodic, dtype, std::exchange(number, number + tile_bytes_), 1};
        }
        step.operands.push_back(place);
      }
      const DType dtype = link.types.result;
      step.result = link.buffer ? Place{Place::Kind::Buffer, dtype, nullptr,
                                        static_cast<int64_t>(*link.buffer)}
                                : Place{Place::Kind::Whole, dtype, output(call, link).data()};
      places.push_back(step.result);
      cost_ += 1.0 / static_cast<double>(step.mapping->grain);
    }
  }

  void run() const {
    const auto grain = static_cast<int64_t>(1 / (cost_ * kTile)) + 1;
    parallel_for(divide_up(count_, kTile), grain, [&](int64_t begin, int64_t end) {
      const Scratch<std::byte> room(tile_bytes_ *
                                    (static_cast<int64_t>(op_.buffer_count) + kSpare));
      for (int64_t first = begin * kTile; first < end * kTile; first += kTile) {
        for (const Step& step : steps_) {
          run(step, first, std::min(kTile, count_ - first), room.data());
        }
      }
    });
  }

 private:
  struct Step {
    const Mapping* mapping;
    SmallVector<Place, op::kMaxOperands> operands;
    Place result{};
  };

  /// The room begins with a tile for each operand, and one for a value before its conversion.
  static constexpr int64_t kSpare = op::kMaxOperands + 1;

  int64_t number_count(TensorSpan inputs) const {
    int64_t count = 1;
    for (const op::Chain::Link& link : op_.links) {
      count += std::ranges::count_if(
          link.operands, [&](size_t i) { return i < inputs.size() && inputs[i].numel() == 1; });
    }
    return count;
  }

  bool lies_as_outputs(const Tensor& x) const {
    if (x.numel() != count_ || x.rank() != std::ssize(op_.order)) return false;
    int64_t stride = 1;
    for (size_t i = op_.order.size(); i-- > 0; stride *= op_.shape[op_.order[i]]) {
      if (x.size(op_.order[i]) > 1 && x.strides()[op_.order[i]] != stride) return false;
    }
    return true;
  }

  Place place_of(const Tensor& x) {
    if (x.numel() == 1 || lies_as_outputs(x)) return {Place::Kind::Whole, x.dtype(), x.data()};
    const Tensor nested = permute(broadcast_to(x, op_.shape), op_.order);
    const auto repeats = [&](int64_t axis) {
      return nested.strides()[axis] == 0 || nested.size(axis) == 1;
    };
    const auto packed = [&](Place::Kind kind, const Tensor& part, int64_t length) {
      copies_.push_back(contiguous(part));
      return Place{kind, x.dtype(), copies_.back().data(), length};
    };
    Tensor part = nested;
    for (int64_t axis = 0; axis < nested.rank() && repeats(axis); ++axis) part = select(part, 0, 0);
    if (const int64_t period = part.numel(); period < count_ && period <= kLongestPeriod) {
      Shape shape = part.shape();
      shape.insert(0, divide_up(tile_, period) + 1);
      return packed(Place::Kind::Periodic, broadcast_to(part, shape), period);
    }
    part = nested;
    while (part.rank() > 0 && repeats(part.rank() - 1)) part = select(part, -1, 0);
    const int64_t run = count_ / part.numel();
    return run >= kShortestRun ? packed(Place::Kind::Runs, part, run)
                               : packed(Place::Kind::Whole, nested, 0);
  }

  Tensor output(KernelCall& call, const op::Chain::Link& link) const {
    // No later link would read the tile that the last one overwrites.
    for (const Tensor& x : &link == &op_.links.back() ? call.inputs : TensorSpan()) {
      if (x.dtype() == link.types.result && x.is_sole_owner() && !x.impl()->base &&
          lies_as_outputs(x)) {
        detail::prepare_write(x);
        return call.add_output(x);
      }
    }
    return call.allocate(op_.order);
  }

  std::byte* address(const Place& place, int64_t first, std::byte* room) const {
    if (place.kind == Place::Kind::Buffer) return room + ((kSpare + place.length) * tile_bytes_);
    if (place.kind == Place::Kind::Periodic) first = place.length > 1 ? first % place.length : 0;
    return place.data + (first * item_size(place.dtype));
  }

  static void spread_runs(std::byte* to, const Place& place, int64_t first, int64_t count) {
    const int64_t size = item_size(place.dtype);
    for (int64_t done = 0; done < count;) {
      const int64_t run = (first + done) / place.length;
      const int64_t length = std::min(((run + 1) * place.length) - first, count) - done;
      fill_elements(to + (done * size), place.data + (run * size), place.dtype, length);
      done += length;
    }
  }

  void run(const Step& step, int64_t first, int64_t count, std::byte* room) const {
    const auto& dtypes = step.mapping->dtypes;
    std::array<const void*, op::kMaxOperands> operands{};
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const Place& place = step.operands[i];
      std::byte* own = room + ((static_cast<int64_t>(i) + 1) * tile_bytes_);
      const bool converts = place.dtype != dtypes[i + 1];
      if (place.kind == Place::Kind::Runs) {
        operands[i] = converts ? room : own;
        spread_runs(converts ? room : own, place, first, count);
      } else {
        operands[i] = address(place, first, room);
      }
      if (converts) {
        convert_elements(own, dtypes[i + 1], operands[i], place.dtype, count);
        operands[i] = own;
      }
    }
    std::byte* result = address(step.result, first, room);
    const bool converts = step.result.dtype != dtypes[0];
    step.mapping->loop(converts ? room : result, operands.data(), count);
    if (converts) convert_elements(result, step.result.dtype, room, dtypes[0], count);
  }

  const op::Chain& op_;
  int64_t count_;
  int64_t tile_;
  int64_t tile_bytes_;
  /// A tile for each use of a single number, in the dtype of its loop.
  Scratch<std::byte> numbers_;
  Tensors copies_;
  std::vector<Step> steps_;
  /// Of one element, in threads' worth of work.
  double cost_ = 0;
};

void chain(const op::Chain& op, KernelCall& call) { Job(op, call).run(); }

}  // namespace

const Kernels kKernels([] { add_kernel<op::Chain, chain>(); });

}  // namespace sporeling::cpu
