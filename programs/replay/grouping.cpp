#include "sporeling/programs/replay/grouping.h"

#include <list>

namespace sporeling::replay {
namespace {

using Step = Program::Step;

/// Holds elementwise steps back until another step needs a result of theirs.
class Grouping {
 public:
  Grouping(const Program& program, const Usage& usage)
      : program_(program), usage_(usage), group_of_(program.values.size()) {}

  void add(Step step) {
    if (is_chainable(program_, step)) return hold(std::move(step));
    make_way_for(step);
    done_.emplace_back().push_back(std::move(step));
  }

  std::vector<Group> finish() {
    while (!held_.empty()) emit(&held_.front());
    return std::move(done_);
  }

 private:
  void hold(Step step) {
    Group* own = nullptr;
    for (const size_t x : step.inputs) {
      Group* other = group_of_[x];
      if (other == nullptr || other == own) continue;
      if (!are_alike(program_, x, step.outputs[0])) {
        emit(other);
      } else if (own == nullptr) {
        own = other;
      } else {
        if (own->size() < other->size()) std::swap(own, other);
        for (Step& moved : *other) {
          group_of_[moved.outputs[0]] = own;
          own->push_back(std::move(moved));
        }
        forget(other);
      }
    }
    if (own == nullptr) own = &held_.emplace_back();
    group_of_[step.outputs[0]] = own;
    own->push_back(std::move(step));
  }

  void make_way_for(const Step& step) {
    for (const size_t x : step.inputs) {
      if (group_of_[x] != nullptr) emit(group_of_[x]);
    }
    const bool is_barrier = step.guard.defined() || writes_older(usage_, step);
    if (!is_barrier && targets_of(step).empty()) return;
    for (auto next = held_.begin(); next != held_.end();) {
      Group& group = *next++;
      const auto is_disturbed = [&](const Step& held) { return disturbs(usage_, step, held); };
      if (is_barrier || std::ranges::any_of(group, is_disturbed)) emit(&group);
    }
  }

  void forget(const Group* group) {
    held_.remove_if([group](const Group& other) { return &other == group; });
  }

  void emit(Group* group) {
    for (const Step& held : *group) group_of_[held.outputs[0]] = nullptr;
    done_.push_back(std::move(*group));
    forget(group);
  }

  const Program& program_;
  const Usage& usage_;
  /// None of them needs a result of another.
  std::list<Group> held_;
  std::vector<Group*> group_of_;
  std::vector<Group> done_;
};

}  // namespace

bool is_chainable(const Program& program, const Step& step) {
  return step.op->kind == OpKind::Elementwise && step.op->kernel(DeviceKind::Cpu).run != nullptr &&
         program.values[step.outputs[0]].is_on_cpu &&
         !program.values[step.outputs[0]].spec.shape.contains(0);
}

bool are_alike(const Program& program, size_t a, size_t b) {
  const Shape& shape = program.values[a].spec.shape;
  return shape == program.values[b].spec.shape &&
         program.values[a].strides.size() == shape.size() &&
         same_strides(shape, program.values[a].strides, program.values[b].strides);
}

bool writes_older(const Usage& usage, const Step& step) {
  return step.op->name == "SpareSource" ||
         std::ranges::any_of(targets_of(step), [&](size_t x) { return usage.is_older(x); });
}

bool disturbs(const Usage& usage, const Step& writer, const Step& reader) {
  const auto is_overwritten = [&](size_t x) {
    return std::ranges::any_of(
        targets_of(writer), [&](size_t target) { return usage.owner(target) == usage.owner(x); });
  };
  return writes_older(usage, writer) || std::ranges::any_of(reader.inputs, is_overwritten);
}

std::vector<Group> take_groups(Program& program, const Usage& usage, size_t first) {
  Grouping grouping(program, usage);
  for (Step& step : std::span(program.steps).subspan(first)) grouping.add(std::move(step));
  program.steps.resize(first);
  return grouping.finish();
}

}  // namespace sporeling::replay
