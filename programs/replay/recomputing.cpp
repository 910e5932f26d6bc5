#include <map>

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/batch_statistics.h"
#include "sporeling/ops/math.h"
#include "sporeling/programs/replay/grouping.h"
#include "sporeling/programs/replay/passes.h"

namespace sporeling::replay {
namespace {

using Step = Program::Step;

/// A smaller value stays in the cache, where reading it costs less than any arithmetic.
constexpr int64_t kLeastElements = 1 << 14;
constexpr size_t kMostSteps = 4;

bool is_cheap(const Step& step) {
  const std::array<const detail::OpDef*, 6> cheap = {&op::kAdd, &op::kSub,    &op::kMul,
                                                     &op::kNeg, &op::kSquare, &op::kNormalize};
  return std::ranges::find(cheap, step.op) != cheap.end();
}

class Recomputing {
 public:
  Recomputing(Program& program, size_t first)
      : program_(program),
        usage_(program),
        groups_(take_groups(program, usage_, first)),
        facts_(program.values.size()) {
    size_t writes = 0;
    for (size_t position = 0; position < groups_.size(); ++position) {
      older_writes_.push_back(writes);
      writes += writes_older(usage_, groups_[position][0]) ? 1 : 0;
      for (const Step& step : groups_[position]) {
        for (const size_t x : step.inputs) {
          Program::Numbers& readers = facts_[x].readers;
          if (readers.empty() || readers.back() != position) readers.push_back(position);
        }
        for (const size_t y : step.outputs) facts_[y] = {.maker = &step, .group = position};
      }
    }
  }

  void rewrite() {
    for (size_t position = 0; position < groups_.size(); ++position) {
      std::map<size_t, size_t> copies;
      for (Step step : groups_[position]) {
        for (size_t& x : step.inputs) {
          if (!facts_[x].recipe.empty() && facts_[x].group != position) x = recompute(x, copies);
        }
        if (is_chainable(program_, step)) decide(step.outputs[0]);
        program_.steps.push_back(std::move(step));
      }
    }
  }

 private:
  struct Facts {
    const Step* maker = nullptr;
    size_t group = 0;
    /// Groups, in order.
    Program::Numbers readers;
    /// The values that a later group computes again in order to get this one, which is the last.
    Program::Numbers recipe;
  };

  int64_t size_of(size_t x) const { return element_count("replay", program_.values[x].spec.shape); }

  void decide(size_t y) {
    Facts& facts = facts_[y];
    if (facts.readers.empty() || facts.readers.back() == facts.group || usage_.is_output(y) ||
        size_of(y) < kLeastElements) {
      return;
    }
    Program::Numbers recipe;
    Program::Numbers sources;
    if (!plan(y, y, recipe, sources, kMostSteps)) return;
    // A stored value is written once, and read by each later group.
    int64_t saved = 1;
    for (const size_t reader : facts.readers) {
      if (reader == facts.group) continue;
      const Step& model = groups_[reader][0];
      if (!is_chainable(program_, model) || !are_alike(program_, y, model.outputs[0])) return;
      saved += 1 - std::ranges::count_if(
                       sources, [&](size_t x) { return !facts_[x].readers.contains(reader); });
    }
    if (saved > 0) facts.recipe = std::move(recipe);
  }

  /// Adds the values by which `x` follows from those that outlive `y` anyway. The large ones among
  /// the latter are the `sources`.
  bool plan(size_t y, size_t x, Program::Numbers& recipe, Program::Numbers& sources,
            size_t depth) const {
    if (recipe.contains(x) || sources.contains(x)) return true;
    if (usage_.is_written(x)) return false;
    const Facts& facts = facts_[x];
    const size_t last = facts_[y].readers.back();
    // The first group that read it bounds how early the first of the steps stood.
    if (usage_.is_older(x) && older_writes_[facts.readers[0]] != older_writes_[last]) return false;
    if (x != y && facts.recipe.empty()) {
      if (size_of(x) <= size_of(y) / 8) return true;
      if (facts.maker == nullptr || facts.readers.back() >= last) {
        sources.push_back(x);
        return true;
      }
    }
    const auto follows = [&](size_t input) { return plan(y, input, recipe, sources, depth - 1); };
    if (depth == 0 || !is_cheap(*facts.maker) || !are_alike(program_, x, y) ||
        !std::ranges::all_of(facts.maker->inputs, follows)) {
      return false;
    }
    recipe.push_back(x);
    return recipe.size() <= kMostSteps;
  }

  size_t recompute(size_t y, std::map<size_t, size_t>& copies) {
    for (const size_t x : facts_[y].recipe) {
      if (!copies.try_emplace(x, program_.values.size()).second) continue;
      Step step = *facts_[x].maker;
      for (size_t& input : step.inputs) {
        if (copies.contains(input)) input = copies[input];
      }
      step.outputs = {program_.values.size()};
      program_.values.push_back(Program::Value(program_.values[x]));
      program_.steps.push_back(std::move(step));
    }
    return copies[y];
  }

  Program& program_;
  Usage usage_;
  std::vector<Group> groups_;
  std::vector<Facts> facts_;
  /// How many come before each group.
  std::vector<size_t> older_writes_;
};

}  // namespace

void recompute_cheap_values(Program& program, size_t first) {
  const auto is_large = [](const Program::Value& value) {
    return element_count("replay", value.spec.shape) >= kLeastElements;
  };
  if (std::ranges::none_of(program.values, is_large)) return;
  Recomputing(program, first).rewrite();
  drop_dead_steps(program, first);
}

}  // namespace sporeling::replay
