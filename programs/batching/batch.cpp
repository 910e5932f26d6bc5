#include "sporeling/programs/batching/batch.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/random.h"
#include "sporeling/programs/batching/rules.h"
#include "sporeling/programs/usage.h"

namespace sporeling::batching {
namespace {

using Step = Program::Step;

/// More slices are taken in turns, so that memory does not grow with their number.
constexpr int64_t kMostLiveBytes = int64_t{1} << 26;
constexpr size_t kNone = SIZE_MAX;

/// What is known of a Program before it runs. A value and its views are one memory, so a tensor of
/// zeros has the first axis from the start if a slice's values are later written to part of it.
struct Plan {
  struct Memory {
    bool varies = false;
    bool is_needed = false;
    size_t last_step = 0;
  };

  Plan(const Program& given, TensorSpan slices)
      : program(given),
        usage(program),
        memories(program.values.size()),
        argument_of(memories.size(), kNone) {
    for (size_t number = 0; number < memories.size(); ++number) {
      const auto is_it = [&](const Tensor& x) { return x.is_same(program.values[number].given); };
      if (const auto found = std::ranges::find_if(slices, is_it); found != slices.end()) {
        argument_of[number] = found - slices.begin();
        memory(number).varies = true;
      }
    }
    while (spread_variation()) {
    }
    find_needed_steps();
  }

  Memory& memory(size_t number) { return memories[usage.owner(number)]; }
  const Memory& memory(size_t number) const { return memories[usage.owner(number)]; }
  bool varies(const Step& step) const {
    return std::ranges::any_of(step.inputs, [&](size_t x) { return memory(x).varies; });
  }

  /// Returns whether a write has made older memory vary, which earlier steps must then learn.
  bool spread_variation() {
    bool reaches_back = false;
    for (const Step& step : program.steps) {
      if (!varies(step) && attributes_if<op::Random>(step) == nullptr) continue;
      for (const size_t y : step.outputs) memory(y).varies = true;
      for (const size_t target : targets_of(step)) {
        reaches_back |= !std::exchange(memory(target).varies, true);
      }
    }
    return reaches_back;
  }

  void find_needed_steps() {
    for (const size_t y : program.outputs) memory(y).is_needed = true;
    const auto is_needed = [&](size_t number) { return memory(number).is_needed; };
    for (size_t i = program.steps.size(); i-- > 0;) {
      const Step& step = program.steps[i];
      if (!(step.guard.defined() && varies(step)) &&
          std::ranges::none_of(step.outputs, is_needed) &&
          std::ranges::none_of(targets_of(step), is_needed)) {
        continue;
      }
      steps.push_back(&step);
      for (const size_t x : step.inputs) {
        if (!std::exchange(memory(x).is_needed, true)) memory(x).last_step = i;
      }
    }
    std::ranges::reverse(steps);
  }

  /// The most that one slice holds at a time, besides its inputs and outputs.
  int64_t peak_bytes() const {
    std::vector<int64_t> freed(program.steps.size());
    int64_t live = 0;
    int64_t peak = 1;
    for (const Step* step : steps) {
      const size_t position = step - program.steps.data();
      for (const size_t y : step->outputs) {
        if (usage.owner(y) != y || !memory(y).varies || usage.is_output(y)) continue;
        const TensorSpec& spec = program.values[y].spec;
        const int64_t bytes = element_count("vmap", spec.shape) * item_size(spec.dtype);
        live += bytes;
        freed[std::max(memory(y).last_step, position)] += bytes;
      }
      peak = std::max(peak, live);
      live -= freed[position];
    }
    return peak;
  }

  const Program& program;
  Usage usage;
  std::vector<Memory> memories;
  std::vector<size_t> argument_of;
  std::vector<const Step*> steps;
};

/// One run, over the `count` slices from `first`. Whatever goes wrong in it is an Error.
class Run {
 public:
  Run(const Plan& plan, TensorSpan wholes, int64_t first, int64_t count)
      : plan_(plan),
        wholes_(wholes),
        first_(first),
        count_(count),
        live_(plan.memories.size()),
        reads_left_(live_.size()) {
    for (const Step* step : plan.steps) {
      for (const size_t x : step->inputs) ++reads_left_[x];
    }
    for (const size_t y : plan.program.outputs) ++reads_left_[y];
  }

  Tensors outputs() {
    for (const Step* step : plan_.steps) run(*step);
    Tensors results;
    for (const size_t y : plan_.program.outputs) {
      results.push_back(plan_.memory(y).varies ? take(y) : repeated(take(y), count_));
    }
    return results;
  }

 private:
  static void require(bool holds) {
    if (!holds) fail<Error>("vmap", "the slices must run alike");
  }

  Shape whole_shape(size_t number) const {
    Shape shape = plan_.program.values[number].spec.shape;
    shape.insert(0, count_);
    return shape;
  }

  Tensor take(size_t number) {
    Tensor& x = live_[number];
    if (!x.defined()) {
      const Program::Value& value = plan_.program.values[number];
      if (const size_t argument = plan_.argument_of[number]; argument != kNone) {
        const detail::Scoped<autograd::Tape*> recording(detail::mode().tape, tape_);
        x = narrow(wholes_[argument], 0, first_, count_);
      } else {
        x = plan_.memory(number).varies ? repeated(value.given, count_) : value.given;
        if (plan_.usage.is_written(number)) x = clone(x);
      }
    }
    return --reads_left_[number] > 0 ? x : std::move(x);
  }

  void run(const Step& step) {
    const detail::Scoped<autograd::Tape*> as_watched(detail::mode().tape,
                                                     step.is_recorded ? tape_ : nullptr);
    Calls calls{.op = *step.op, .attributes = step.attributes.get(), .count = count_};
    for (const size_t x : step.inputs) {
      calls.inputs.push_back(take(x));
      calls.varies.push_back(plan_.memory(x).varies);
    }
    if (step.guard.defined()) {
      const std::vector<std::byte> one = bytes_of(step.guard);
      const std::vector<std::byte> all = bytes_of(calls.inputs[0]);
      // Each slice equals the one before it.
      return require(std::ranges::equal(one, std::span(all).first(one.size())) &&
                     std::equal(all.begin() + std::ssize(one), all.end(), all.begin()));
    }
    calls.shape = whole_shape(step.outputs.empty() ? step.inputs[0] : step.outputs[0]);
    const bool is_batched = plan_.varies(step) || attributes_if<op::Empty>(step) != nullptr;
    Tensors results = outputs_of(step, calls);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const size_t y = step.outputs[i];
      if (plan_.memory(y).varies) {
        if (!is_batched) results[i] = clone(repeated(results[i], count_));
        require(results[i].shape() == whole_shape(y));
      }
      if (step.op->kind == OpKind::View) keep_sharing(step, calls.inputs[0], results[i]);
      if (reads_left_[y] > 0) live_[y] = std::move(results[i]);
    }
  }

  Tensors outputs_of(const Step& step, Calls& calls) const {
    if (const auto* empty = attributes_if<op::Empty>(step)) {
      if (!plan_.memory(step.outputs[0]).varies) return calls.on({});
      Dims order = {0};
      for (const int64_t axis : empty->order) order.push_back(axis + 1);
      return detail::apply(op::Empty{calls.shape, order, empty->dtype, empty->device}, {});
    }
    const Tensor& x = calls.inputs[0];
    if (Tensor same = handed_on(step, x, tape_); same.defined()) return {std::move(same)};
    if (const auto* given = attributes_if<op::Random>(step)) {
      require(x.is_contiguous());
      op::Random draw = *given;
      draw.stream.seed += static_cast<uint64_t>(first_) * 0x9E3779B97F4A7C15;
      return detail::apply(draw, calls.inputs);
    }
    return plan_.varies(step) ? run_at_once(calls) : calls.on(calls.inputs);
  }

  /// With other strides, a reshape may be a view where it was a copy, or the reverse.
  void keep_sharing(const Step& step, const Tensor& x, Tensor& y) const {
    if (x.is_literal() || step.shares == (&y.storage() == &x.storage())) return;
    if (!plan_.usage.is_written(step.inputs[0]) && !plan_.usage.is_written(step.outputs[0])) return;
    require(!step.shares);
    y = detail::row_major_copy(y);
  }

  const Plan& plan_;
  TensorSpan wholes_;
  int64_t first_;
  int64_t count_;
  autograd::Tape* tape_ = detail::mode().tape;
  std::vector<Tensor> live_;
  std::vector<size_t> reads_left_;
};

}  // namespace

std::optional<Tensors> run_over(const Program& program, TensorSpan slices, TensorSpan wholes) try {
  // The steps hold the casts that were made.
  const Autocast as_watched(std::nullopt);
  const Plan plan(program, slices);
  const int64_t count = wholes[0].size(0);
  const int64_t most = std::max<int64_t>(kMostLiveBytes / plan.peak_bytes(), 1);
  std::vector<Tensors> columns(program.outputs.size());
  for (int64_t first = 0; first < count; first += most) {
    Tensors parts = Run(plan, wholes, first, std::min(most, count - first)).outputs();
    for (size_t i = 0; i < parts.size(); ++i) columns[i].push_back(std::move(parts[i]));
    detail::host_hooks.check_interrupt();
  }
  Tensors results;
  for (Tensors& parts : columns) {
    const bool is_ready = parts.size() == 1 && parts[0].is_sole_owner();
    results.push_back(is_ready ? std::move(parts[0]) : concat(parts));
    parts.clear();
  }
  return results;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace sporeling::batching
