#include "sporeling/programs/replay/replay.h"

#include <map>
#include <ranges>
#include <set>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/elementwise.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/lookup.h"
#include "sporeling/programs/draws.h"
#include "sporeling/programs/replay/grouping.h"
#include "sporeling/programs/replay/passes.h"

namespace sporeling::replay {
namespace {

using Source = Program::Value::Source;
using Step = Program::Step;

/// Whether the values decide if the later steps are right.
bool is_check(const Step& step) {
  return step.guard.defined() || attributes_if<op::Nonzero>(step) != nullptr ||
         attributes_if<op::MergeRows>(step) != nullptr;
}

bool is_effect(const Usage& usage, const Step& step) {
  return is_draw(step) || writes_older(usage, step);
}

}  // namespace

class Replay::Run {
 public:
  explicit Run(Replay& replay)
      : replay_(replay),
        program_(replay.program_),
        live_(program_.values.size()),
        reads_left_(replay.reads_) {}

  /// Does all that has no effect, and returns whether the rest may follow.
  bool prepare(TensorSpan given) try {
    if ((tape_ != nullptr) != replay_.is_differentiated_ || !take_older(given)) return false;
    for (const size_t written : replay_.written_) {
      for (const size_t read : replay_.read_early_) {
        if (&live_[written].storage() == &live_[read].storage()) return false;
      }
    }
    for (const size_t x : replay_.copied_constants_) live_[x] = clone(program_.values[x].given);
    if (replay_.stable_end_ > 0) take_stable();
    for (size_t i = replay_.stable_end_; i < replay_.harmless_end_; ++i) {
      if (!run_planned(i)) return false;
    }
    return true;
  } catch (const Error&) {
    // The code itself will raise it, in its turn and with its own line.
    return false;
  }

  Tensors finish() {
    for (size_t i = replay_.harmless_end_; i < program_.steps.size(); ++i) run_planned(i);
    Tensors outputs = take(program_.outputs);
    memory_.finish();
    return outputs;
  }

 private:
  bool take_older(TensorSpan given) {
    return std::ranges::all_of(replay_.older_, [&](const Older& older) {
      const Program::Value& value = program_.values[older.number];
      const Tensor& x = live_[older.number] = older.position ? given[*older.position] : value.given;
      return x.shape() == value.spec.shape && x.dtype() == value.spec.dtype &&
             x.strides() == value.strides && &x.device() == older.device &&
             autograd::is_tracked(x) == value.is_tracked &&
             (older.position || x.impl()->replacements == value.replacements);
    });
  }

  void take_stable() {
    std::unique_lock lock(replay_.lock_);
    std::shared_ptr<const Kept> kept = replay_.kept_;
    lock.unlock();
    const auto is_unchanged = [&](size_t number, const std::pair<Tensor, uint64_t>& was) {
      const Tensor& x = live_[number];
      return x.is_same(was.first) && x.storage().version == was.second && !x.storage().is_exposed();
    };
    if (!kept || !std::ranges::equal(replay_.stable_sources_, kept->sources, is_unchanged)) {
      kept = compute_stable();
      std::shared_ptr<const Kept> old = kept;
      lock.lock();
      replay_.kept_.swap(old);
      lock.unlock();
    }
    for (const auto& [number, x] : kept->values) live_[number] = x;
  }

  std::shared_ptr<const Kept> compute_stable() {
    auto kept = std::make_shared<Kept>();
    for (const size_t x : replay_.stable_sources_) {
      kept->sources.emplace_back(live_[x], live_[x].storage().version);
    }
    const auto steps = std::span(program_.steps).first(replay_.stable_end_);
    for (const Step& step : steps) {
      for (const size_t x : step.inputs) ++reads_left_[x];
    }
    for (const Step& step : steps) {
      if (!run(step)) throw Error("a size has changed");
    }
    for (const Step& step : steps) {
      for (const size_t y : step.outputs) {
        if (reads_left_[y] > 0) kept->values.emplace_back(y, live_[y]);
      }
    }
    return kept;
  }

  Tensors take(const Program::Numbers& numbers) {
    Tensors tensors;
    for (const size_t number : numbers) {
      Tensor& x = live_[number];
      if (!x.defined()) {
        tensors.push_back(program_.values[number].given);
      } else {
        tensors.push_back(--reads_left_[number] > 0 ? x : std::move(x));
      }
    }
    return tensors;
  }

  bool run_planned(size_t position) {
    memory_.begin_step(position);
    return run(program_.steps[position]);
  }

  /// Returns whether the Program still holds.
  bool run(const Step& step) {
    const Tensors inputs = take(step.inputs);
    if (step.guard.defined()) return bytes_of(inputs[0]) == bytes_of(step.guard);
    const detail::Scoped<autograd::Tape*> as_watched(mode_.tape,
                                                     step.is_recorded ? tape_ : nullptr);
    Tensors outputs = outputs_of(step, inputs);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const size_t y = step.outputs[i];
      if (outputs[i].shape() != program_.values[y].spec.shape) return false;
      if (reads_left_[y] > 0) live_[y] = std::move(outputs[i]);
    }
    return true;
  }

  Tensors outputs_of(const Step& step, TensorSpan inputs) {
    if (step.op->kind == OpKind::Elementwise) {
      return detail::apply(*step.op, step.attributes.get(), inputs, donor(step, inputs));
    }
    Tensors outputs;
    const auto afresh = [&](const void* attributes, RandomStream& stream) {
      const auto [entry, is_first] = streams_.try_emplace(stream.index);
      if (is_first) entry->second = default_generator().next();
      stream = entry->second;
      outputs = detail::apply(*step.op, attributes, inputs);
    };
    if (with_stream(step, afresh)) return outputs;
    if (Tensor same = inputs.empty() ? Tensor() : handed_on(step, inputs[0], tape_);
        same.defined()) {
      return {std::move(same)};
    }
    return detail::apply(*step.op, step.attributes.get(), inputs);
  }

  /// An input whose memory can hold the result.
  const Tensor* donor(const Step& step, TensorSpan inputs) const {
    const Program::Value& result = program_.values[step.outputs[0]];
    if (tape_ != nullptr || !result.is_on_cpu) return nullptr;
    const auto found = std::ranges::find_if(inputs, [&](const Tensor& x) {
      return x.is_sole_owner() && !x.impl()->base && x.dtype() == result.spec.dtype &&
             x.shape() == result.spec.shape && x.strides() == result.strides;
    });
    return found != inputs.end() ? &*found : nullptr;
  }

  Replay& replay_;
  const Program& program_;
  detail::Mode& mode_ = detail::mode();
  autograd::Tape* tape_ = mode_.tape;
  MemoryPlan::Run memory_{replay_.memory_};
  std::vector<Tensor> live_;
  std::vector<size_t> reads_left_;
  /// By the index that the stream had under the watch.
  std::map<uint64_t, RandomStream> streams_;
};

Replay::Replay(Program program, TensorSpan arguments, RandomStream before)
    : program_(std::move(program)) {
  check_draws(before);
  find_older();
  std::set<const detail::TensorImpl*> distinct;
  for (const Tensor& x : arguments) {
    if (!distinct.insert(x.impl().get()).second) throw ValueError("it is given one tensor twice");
    if (!follow(x)) ++given_count_;
  }
  if (!is_differentiated_) {
    read_through_aliases(program_);
    split_batch_norms(program_);
    std::vector<bool> sources;
    for (const Program::Value& value : program_.values) {
      sources.push_back(value.source != Source::Result);
    }
    for (const Older& older : older_) {
      if (older.position) sources[older.number] = false;
    }
    set_stable_steps_first(std::move(sources));
  }
  set_guards_before_effects();
  if (!is_differentiated_) {
    drop_dead_steps(program_, stable_end_);
    recompute_cheap_values(program_, stable_end_);
    fuse(program_, stable_end_);
  }

  const Usage usage(program_);
  const auto has_effect = [&](const Step& step) { return is_effect(usage, step); };
  harmless_end_ = std::ranges::find_if(program_.steps, has_effect) - program_.steps.begin();
  reads_ = usage.reads;
  for (const Step& step : std::span(program_.steps).first(stable_end_)) {
    for (const size_t x : step.inputs) --reads_[x];
  }
  for (size_t x = 0; x < program_.values.size(); ++x) {
    const Program::Value& value = program_.values[x];
    if (value.source == Source::Captured && usage.is_written(x)) written_.push_back(x);
    if (value.source == Source::Constant && (usage.is_written(x) || usage.is_output(x))) {
      copied_constants_.push_back(x);
    }
  }
}

std::optional<Tensors> Replay::run(TensorSpan given) {
  // The steps hold the casts that were made.
  const Autocast as_watched(std::nullopt);
  Run run(*this);
  return run.prepare(given) ? std::optional(run.finish()) : std::nullopt;
}

void Replay::check_draws(RandomStream before) const {
  uint64_t next = before.index;
  bool is_in_order = true;
  for (const Step& step : program_.steps) {
    with_stream(step, [&](const void* /*attributes*/, const RandomStream& stream) {
      is_in_order &=
          stream.seed == before.seed && before.index <= stream.index && stream.index <= next;
      next += stream.index == next ? 1 : 0;
    });
  }
  const RandomStream after = default_generator().state();
  if (!is_in_order || after.seed != before.seed || after.index != next) {
    throw ValueError("it draws with a seed or a generator of its own");
  }
}

void Replay::find_older() {
  for (size_t number = 0; number < program_.values.size(); ++number) {
    const Program::Value& value = program_.values[number];
    if (value.source != Source::Captured) continue;
    if (value.given.impl()->replacements != value.replacements) {
      throw ValueError("it gives a tensor new memory, as set_data does");
    }
    held_.emplace(value.given.impl().get(), older_.size());
    older_.emplace_back(number, std::nullopt, &value.given.device());
  }
}

bool Replay::follow(const Tensor& weight) {
  const auto found = held_.extract(weight.impl().get());
  if (!found) return false;
  Older& older = older_[found.mapped()];
  older.position = given_count_++;
  program_.values[older.number].given = {};
  return true;
}

template <class Predicate>
size_t Replay::bring_forward(size_t position, const Predicate& is_early) {
  const auto first = program_.steps.begin() + static_cast<ptrdiff_t>(position);
  const auto end = std::stable_partition(first, program_.steps.end(), is_early);
  std::set<size_t> older(read_early_.begin(), read_early_.end());
  for (const Step& step : std::span(first, end)) {
    for (const size_t x : step.inputs) {
      if (program_.values[x].source == Source::Captured) older.insert(x);
    }
  }
  read_early_.assign(older.begin(), older.end());
  return end - program_.steps.begin();
}

void Replay::set_stable_steps_first(std::vector<bool> sources) {
  fold_batch_norms(program_, sources);
  const Usage usage(program_);
  std::vector<bool> stable = derived_only_from(program_, usage, std::move(sources));
  // What a caller gets is made anew, with all that follows from it.
  for (const Step& step : program_.steps) {
    const bool is_kept =
        std::ranges::all_of(step.inputs, [&](size_t x) { return stable[x]; }) &&
        std::ranges::none_of(step.outputs, [&](size_t y) { return usage.is_output(y); }) &&
        !is_effect(usage, step);
    for (const size_t y : step.outputs) stable[y] = stable[y] && is_kept;
  }
  stable_end_ = bring_forward(
      0, [&](const Step& step) { return !step.outputs.empty() && stable[step.outputs[0]]; });
  stable_sources_ = read_early_;
}

void Replay::set_guards_before_effects() {
  const Usage usage(program_);
  const auto has_effect = [&](const Step& step) { return is_effect(usage, step); };
  const size_t first = std::ranges::find_if(program_.steps, has_effect) - program_.steps.begin();
  // What is there by then may be read ahead of the effects, unless it is ever written.
  std::vector<bool> is_known(program_.values.size(), true);
  for (const Step& step : std::span(program_.steps).subspan(first)) {
    const auto is_ready = [&](size_t x) { return is_known[x] && !usage.is_written(x); };
    const bool may_move = !has_effect(step) && std::ranges::all_of(step.inputs, is_ready);
    if (is_check(step) && !may_move) throw ValueError("it reads a value after a write or a draw");
    for (const size_t y : step.outputs) is_known[y] = may_move;
  }
  std::vector<bool> is_needed(program_.values.size());
  const auto is_early = [&](const Step& step) {
    return is_check(step) ||
           std::ranges::any_of(step.outputs, [&](size_t y) { return is_needed[y]; });
  };
  for (const Step& step : std::span(program_.steps).subspan(first) | std::views::reverse) {
    if (!is_early(step)) continue;
    for (const size_t x : step.inputs) is_needed[x] = true;
  }
  bring_forward(first, is_early);
}

}  // namespace sporeling::replay
