#include "sporeling/devices/cpu/elementwise/chain.h"

#include <cmath>

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/basics.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kTile = 512;
constexpr int64_t kLongestPeriod = int64_t{1} << 15;
constexpr int64_t kCachedElements = int64_t{1} << 17;
constexpr int64_t kShortestRun = 16;
/// Keeps the tiles from all competing for the same sets of the cache.
constexpr int64_t kStagger = 576;
/// A thread's room begins with a tile for each operand, and one for a value before its conversion.
constexpr int64_t kSpare = op::kMaxOperands + 1;

int64_t number_count(const op::Chain& op, TensorSpan inputs) {
  int64_t count = 1;
  for (const op::Chain::Link& link : op.links) {
    count += std::ranges::count_if(
        link.operands, [&](size_t i) { return i < inputs.size() && inputs[i].numel() == 1; });
  }
  return count;
}

void chain(const op::Chain& op, KernelCall& call) { ChainJob(op, call.inputs, call).run(); }

}  // namespace

ChainJob::ChainJob(const op::Chain& op, TensorSpan inputs, KernelCall& call)
    : op_(op),
      count_(element_count(op::Chain::kName, op.shape)),
      tile_(std::min(count_, kTile)),
      tile_bytes_(round_up(tile_ * item_size(DType::Float64), 64) +
                  (tile_ == kTile ? kStagger : 0)),
      numbers_(tile_bytes_ * number_count(op, inputs)) {
  SmallVector<size_t, 16> reads_left(inputs.size(), 0);
  for (const op::Chain::Link& link : op.links) {
    for (const size_t operand : link.operands) {
      if (operand < inputs.size()) ++reads_left[operand];
    }
  }
  Spent spent;
  SmallVector<Place, 16> places;
  for (const Tensor& x : inputs) places.push_back(place_of(x));
  first_input_ = {Place::Kind::Whole, inputs[0].dtype(), inputs[0].data()};
  std::byte* number = numbers_.data();
  steps_.reserve(op.links.size());
  for (const op::Chain::Link& link : op.links) {
    Step& step = steps_.emplace_back(&mapping_of(*link.op, link.types.compute));
    for (const size_t operand : link.operands) {
      Place place = places[operand];
      if (operand < inputs.size() && inputs[operand].numel() == 1) {
        const DType dtype = step.mapping->dtypes[step.operands.size() + 1];
        convert_elements(number, dtype, place.data, place.dtype, 1);
        fill_elements(number, number, dtype, tile_);
        place = {Place::Kind::Periodic, dtype, std::exchange(number, number + tile_bytes_), 1};
      }
      step.operands.push_back(place);
      if (operand < inputs.size() && --reads_left[operand] == 0 && is_expiring(inputs[operand]) &&
          lies_as_outputs(inputs[operand])) {
        const Tensor* x = &inputs[operand];
        spent.insert(std::ranges::upper_bound(spent, x) - spent.begin(), x);
      }
    }
    const DType dtype = link.types.result;
    step.result =
        link.buffer ? Place{Place::Kind::Buffer, dtype, nullptr, static_cast<int64_t>(*link.buffer)}
                    : Place{Place::Kind::Whole, dtype, output(dtype, spent, call).data(), count_};
    places.push_back(step.result);
    cost_ += 1.0 / static_cast<double>(step.mapping->grain);
  }
  for (const Place& place : places) {
    if (place.kind != Place::Kind::Whole || place.length != count_) continue;
    if (count_ > kCachedElements && std::ranges::count(streams_, place.data, &Place::data) == 0) {
      streams_.push_back(place);
      if (&place < places.data() + inputs.size()) input_streams_ = streams_.size();
    }
    if (item_size(place.dtype) == item_size(first_input_.dtype) &&
        place.data != first_input_.data) {
      companions_.push_back(place.data - first_input_.data);
    }
  }
  epilogue_ = find_epilogue(inputs.size());
}

void ChainJob::run() const {
  const auto grain = static_cast<int64_t>(1 / (cost_ * kTile)) + 1;
  parallel_for(divide_up(count_, kTile), grain, [&](int64_t begin, int64_t end) {
    std::byte* room = thread_room();
    for (int64_t first = begin * kTile; first < end * kTile; first += kTile) {
      stream_tile(steps_.back(), first, std::min(kTile, count_ - first), room);
    }
  });
}

void ChainJob::run_into(std::byte* to, int64_t first, int64_t count) const {
  std::byte* room = thread_room();
  Step last = steps_.back();
  last.result = {Place::Kind::Window, last.result.dtype, to, first};
  for (int64_t done = 0; done < count; done += kTile) {
    stream_tile(last, first + done, std::min(kTile, count - done), room);
  }
}

void ChainJob::run_on(const void* start, int64_t length, int64_t rows, int64_t stride) const {
  if (stride == length) length *= std::exchange(rows, 1);
  std::byte* room = thread_room();
  int64_t first =
      (static_cast<const std::byte*>(start) - first_input_.data) / item_size(first_input_.dtype);
  for (int64_t row = 0; row < rows; ++row, first += stride) run_range(first, first + length, room);
}

bool ChainJob::lies_as_outputs(const Tensor& x) const {
  if (x.numel() != count_ || x.rank() != std::ssize(op_.order)) return false;
  int64_t stride = 1;
  for (size_t i = op_.order.size(); i-- > 0; stride *= op_.shape[op_.order[i]]) {
    if (x.size(op_.order[i]) > 1 && x.strides()[op_.order[i]] != stride) return false;
  }
  return true;
}

ChainJob::Place ChainJob::place_of(const Tensor& x) {
  if (x.numel() == 1 || lies_as_outputs(x))
    return {Place::Kind::Whole, x.dtype(), x.data(), x.numel()};
  const Dims spread = broadcast_strides(x.shape(), x.strides(), op_.shape);
  Shape whole;
  Dims strides;
  for (const int64_t axis : op_.order) {
    whole.push_back(op_.shape[axis]);
    strides.push_back(whole.back() > 1 ? spread[axis] : 0);
  }
  const auto packed = [&](Place::Kind kind, const Shape& part, int64_t length) {
    copies_.push_back(contiguous(x.alias(part, strides, x.offset())));
    return Place{kind, x.dtype(), copies_.back().data(), length};
  };
  Shape part = whole;
  int64_t period = count_;
  for (size_t i = 0; i < part.size() && strides[i] == 0; ++i) period /= std::exchange(part[i], 1);
  if (period < count_ && period <= kLongestPeriod) {
    part[0] = divide_up(tile_, period) + 1;
    return packed(Place::Kind::Periodic, part, period);
  }
  part = whole;
  int64_t run = 1;
  for (size_t i = part.size(); i > 0 && strides[i - 1] == 0; --i) {
    run *= std::exchange(part[i - 1], 1);
  }
  return run >= kShortestRun ? packed(Place::Kind::Runs, part, run)
                             : packed(Place::Kind::Whole, whole, count_);
}

Tensor ChainJob::output(DType dtype, Spent& spent, KernelCall& call) const {
  const auto* found = std::ranges::find(spent, dtype, &Tensor::dtype);
  if (found == spent.end()) return call.allocate(op_.order);
  const Tensor& x = **found;
  spent.erase(found - spent.begin());
  return output_over(x, call);
}

std::optional<Epilogue> ChainJob::find_epilogue(size_t input_count) const {
  const DType dtype = first_input_.dtype;
  if (!is_floating(dtype) || is_half(dtype) || steps_.back().result.data != first_input_.data) {
    return std::nullopt;
  }
  const auto is_number = [&](const Place& x) {
    return x.kind == Place::Kind::Periodic && x.length == 1;
  };
  const auto number = [&](const Place& x) { return Scalar::load(x.data, dtype).as<double>(); };
  Epilogue epilogue;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const op::Chain::Link& link = op_.links[i];
    const auto& operands = steps_[i].operands;
    const size_t running = i == 0 ? 0 : input_count + i - 1;
    const auto is_plain = [&](const Place& x) { return x.dtype == dtype; };
    if (link.types.compute != dtype || !std::ranges::all_of(operands, is_plain) ||
        std::ranges::count(link.operands, running) != 1 ||
        epilogue.limit != Epilogue::Limit::None || (!link.buffer && i + 1 < steps_.size())) {
      return std::nullopt;
    }
    if (link.op == &op::kAdd && i == 0) {
      const Place& other = operands[link.operands[0] == running ? 1 : 0];
      if (other.kind != Place::Kind::Whole) return std::nullopt;
      epilogue.addend = other.data - first_input_.data;
    } else if (link.op == &op::kRelu) {
      epilogue.limit = Epilogue::Limit::Relu;
    } else if (link.op == &op::kClamp && is_number(operands[1]) && is_number(operands[2])) {
      epilogue = {epilogue.addend, Epilogue::Limit::Clamp, number(operands[1]),
                  number(operands[2])};
      if (std::isunordered(epilogue.low, epilogue.high)) return std::nullopt;
    } else {
      return std::nullopt;
    }
  }
  return epilogue;
}

std::byte* ChainJob::thread_room() const {
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  thread_local std::vector<Line> lines;
  const size_t count = tile_bytes_ / sizeof(Line) * (op_.buffer_count + kSpare);
  if (lines.size() < count) lines.resize(count);
  return reinterpret_cast<std::byte*>(lines.data());
}

std::byte* ChainJob::address(const Place& place, int64_t first, std::byte* room) const {
  if (place.kind == Place::Kind::Buffer) return room + ((kSpare + place.length) * tile_bytes_);
  if (place.kind == Place::Kind::Periodic) first = place.length > 1 ? first % place.length : 0;
  if (place.kind == Place::Kind::Window) first -= place.length;
  return place.data + (first * item_size(place.dtype));
}

void ChainJob::spread_runs(std::byte* to, const Place& place, int64_t first, int64_t count) {
  const int64_t size = item_size(place.dtype);
  for (int64_t done = 0; done < count;) {
    const int64_t run = (first + done) / place.length;
    const int64_t length = std::min(((run + 1) * place.length) - first, count) - done;
    fill_elements(to + (done * size), place.data + (run * size), place.dtype, length);
    done += length;
  }
}

void ChainJob::stream_tile(const Step& last, int64_t first, int64_t count, std::byte* room) const {
  const size_t streams = last.result.kind == Place::Kind::Window ? input_streams_ : streams_.size();
  // The steps take turns at fetching later tiles, while they compute from the cache.
  for (size_t i = 0, fetched = 0; i < steps_.size(); ++i) {
    for (; fetched * steps_.size() < (i + 1) * streams; ++fetched) {
      const int64_t bytes = kTile * item_size(streams_[fetched].dtype);
      const std::byte* tile = address(streams_[fetched], first + (2 * kTile), room);
      for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(tile + at, 0, 2);
    }
    run_tile(i + 1 < steps_.size() ? steps_[i] : last, first, count, room);
  }
}

void ChainJob::run_range(int64_t begin, int64_t end, std::byte* room) const {
  for (int64_t first = begin; first < end; first += kTile) {
    for (const Step& step : steps_) run_tile(step, first, std::min(kTile, end - first), room);
  }
}

void ChainJob::run_tile(const Step& step, int64_t first, int64_t count, std::byte* room) const {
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

const Kernels kKernels([] { add_kernel<op::Chain, chain>(); });

}  // namespace sporeling::cpu
